// A breadth-first search from the unused declarations orders the rest. Weight then flows back along that
// order, each declaration sharing its own among the uses that were met before it, so that no cycle traps any.
#include "autodd/languages/cuda/analysis/pull.h"

#include "common/base/alloc.h"

struct visit {
    uint32_t node;
    uint32_t uses_before;
};

struct flow {
    const struct unit *unit;
    VEC(struct visit) queue;
    size_t visited;
    bool *is_queued;     // for each node
    uint32_t *uses_seen; // for each symbol
    double *share;       // for each symbol: what each use carries
    double *pull;        // for each token
};

// A field, a constructor or an operator goes with its class, whoever names it.
static bool stands_alone(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n];
    enum node_kind around = unit->nodes[node->parent].kind;
    if (!n || node->kind == NODE_NAMESPACE || node->flags & (NODE_IN_LIST | NODE_EMBEDDED))
        return false;
    if (around != NODE_CLASS)
        return around == NODE_FILE || around == NODE_NAMESPACE;
    return node->kind != NODE_VARIABLE && !(node->flags & NODE_IS_OPERATOR) && names_declared_by(unit, n);
}

static void enqueue(struct flow *flow, uint32_t n) {
    if (flow->is_queued[n] || !stands_alone(flow->unit, n))
        return;
    flow->is_queued[n] = true;
    vec_push(&flow->queue, (struct visit){n, 0});
}

static void meet(struct flow *flow, uint32_t index) {
    const struct names *names = &flow->unit->names;
    const struct symbol *symbols = names->symbols.items;
    if (!index || flow->uses_seen[index]++)
        return;
    bool is_wildcard = symbol_is_wildcard(&symbols[index]);
    for (uint32_t symbol = is_wildcard ? names->first_of_word[symbols[index].word] : index; symbol;
         symbol = is_wildcard ? symbols[symbol].next_of_word : 0)
        if (!is_wildcard || wildcard_covers(symbols[index].scope, &symbols[symbol]))
            FOR_DECLARATIONS (n, names, symbol)
                enqueue(flow, n);
}

// The next token that belongs to `n` and not to a member that stands alone.
static uint32_t next_own_token(const struct unit *unit, uint32_t n, uint32_t t) {
    while (++t < unit->nodes[n].end) {
        uint32_t member = unit->owner[t];
        if (member == n || unit->nodes[member].first != t || !stands_alone(unit, member))
            break;
        t = unit->nodes[member].end - 1;
    }
    return t;
}

#define FOR_OWN_TOKENS(t, unit, n)                                                                           \
    for (uint32_t t = (unit)->nodes[n].first; (t) < (unit)->nodes[n].end; (t) = next_own_token(unit, n, t))

static void search(struct flow *flow) {
    const struct unit *unit = flow->unit;
    for (; flow->visited < flow->queue.len; flow->visited++) {
        struct visit *visit = &flow->queue.items[flow->visited];
        uint32_t n = visit->node, covering[3];
        names_covering(&unit->names, names_declared_by(unit, n), covering);
        for (int i = 0; i < 3; i++)
            visit->uses_before += flow->uses_seen[covering[i]];
        FOR_OWN_TOKENS (t, unit, n)
            if (t != unit->nodes[unit->owner[t]].name)
                meet(flow, unit->names.symbol_of[t]);
    }
}

static void pass_weight_back(struct flow *flow, struct visit visit) {
    const struct unit *unit = flow->unit;
    double weight = 0;
    FOR_OWN_TOKENS (t, unit, visit.node) {
        if (t != unit->nodes[unit->owner[t]].name)
            flow->pull[t] = flow->share[unit->names.symbol_of[t]];
        weight += 1 + flow->pull[t];
    }
    uint32_t covering[3];
    names_covering(&unit->names, names_declared_by(unit, visit.node), covering);
    for (int i = 0; i < 3 && visit.uses_before; i++)
        flow->share[covering[i]] += covering[i] ? weight / visit.uses_before : 0;
}

double *pull_before_each_token(const struct unit *unit) {
    size_t symbols = unit->names.symbols.len;
    struct flow flow = {.unit = unit,
                        .is_queued = xcalloc(unit->outline.count, 1),
                        .uses_seen = xcalloc(symbols, sizeof *flow.uses_seen),
                        .share = xcalloc(symbols, sizeof *flow.share),
                        .pull = xcalloc(unit->tokens.end + 1, sizeof *flow.pull)};
    // What is defined at the end of the file is the likeliest to be the user's own.
    for (int takes_leftovers = 0; takes_leftovers < 2; takes_leftovers++) {
        for (uint32_t n = unit->outline.count; --n;) {
            const struct node *node = &unit->nodes[n];
            if (!flow.is_queued[n] && stands_alone(unit, n) &&
                (takes_leftovers ||
                 (node->name && !node->header && !(node->flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR)) &&
                  unit->nodes[node->parent].kind != NODE_CLASS && !names_is_used_outside(unit, n))))
                enqueue(&flow, n);
            if (takes_leftovers)
                search(&flow);
        }
        search(&flow);
    }
    while (flow.queue.len)
        pass_weight_back(&flow, vec_pop(&flow.queue));
    double total = 0;
    for (uint32_t t = 0; t <= unit->tokens.end; t++) {
        double own = flow.pull[t];
        flow.pull[t] = total;
        total += own;
    }
    vec_release(&flow.queue);
    free(flow.is_queued);
    free(flow.uses_seen);
    free(flow.share);
    return flow.pull;
}
