#include "autodd/passes/analysis/pull.h"

#include "common/base/alloc.h"

// Weight flows forward, from a declaration to later uses, within one sweep. What has only earlier uses, such as
// a definition after its callers, reaches them in the next.
enum { SWEEPS = 3 };

struct share {
    float forward, backward, next_backward; // for each use
    uint32_t uses_left;
};

struct sweep {
    const struct unit *unit;
    struct share *shares; // for each symbol
    double *before;
    uint32_t done; // tokens
};

static void advance(struct sweep *sweep, uint32_t end) {
    const struct unit *unit = sweep->unit;
    for (uint32_t t = sweep->done; t < end; t++) {
        uint32_t symbol = unit->names.symbol_of[t];
        struct share *share = &sweep->shares[symbol];
        bool is_use = symbol && share->uses_left && (unit->nodes[unit->owner[t]].name != t || !names_declared_by(unit, unit->owner[t]));
        share->uses_left -= is_use;
        sweep->before[t + 1] = sweep->before[t] + (is_use ? share->forward + share->backward : 0);
    }
    sweep->done = end > sweep->done ? end : sweep->done;
}

// False if the declaration has no uses to take its weight.
static bool share_out(struct sweep *sweep, uint32_t n, double weight) {
    const struct names *names = &sweep->unit->names;
    uint32_t symbols[3], later = 0, all = 0;
    names_covering(names, names_declared_by(sweep->unit, n), symbols);
    for (int i = 0; i < 3; i++) {
        later += sweep->shares[symbols[i]].uses_left;
        all += names->symbols.items[symbols[i]].use_count;
    }
    if (!later && !names_is_used_outside(sweep->unit, n))
        return false;
    for (int i = 0; i < 3; i++) {
        struct share *share = &sweep->shares[symbols[i]];
        *(later ? &share->forward : &share->next_backward) += (float)(weight / (later ? later : all));
    }
    return true;
}

// Returns the weight that was shared out from the node and its members.
static double visit(struct sweep *sweep, uint32_t n) {
    const struct unit *unit = sweep->unit;
    const struct node *node = &unit->nodes[n];
    double shared = 0;
    if (node->kind == NODE_FILE || node->kind == NODE_NAMESPACE || node->kind == NODE_CLASS)
        FOR_CHILDREN(child, unit->nodes, n)
            shared += unit->nodes[child].flags & NODE_IN_LIST ? 0 : visit(sweep, child);
    advance(sweep, node->end);
    double weight = unit_weight(unit, node->first, node->end) + sweep->before[node->end] - sweep->before[node->first];
    // A field goes with its class, whoever names it.
    bool is_field = node->kind == NODE_VARIABLE && unit->nodes[node->parent].kind == NODE_CLASS;
    return node->name && node->kind != NODE_NAMESPACE && !is_field && share_out(sweep, n, weight - shared) ? weight : shared;
}

double *pull_before_each_token(const struct unit *unit) {
    size_t symbols = unit->names.symbols.len;
    struct sweep sweep = {unit, xcalloc(symbols, sizeof *sweep.shares), xcalloc(unit->tokens.end + 1, sizeof *sweep.before), 0};
    for (int round = 0; round < SWEEPS; round++) {
        for (size_t i = 0; i < symbols; i++)
            sweep.shares[i] = (struct share){.backward = sweep.shares[i].next_backward, .uses_left = unit->names.symbols.items[i].use_count};
        sweep.done = 0;
        visit(&sweep, 0);
    }
    free(sweep.shares);
    return sweep.before;
}
