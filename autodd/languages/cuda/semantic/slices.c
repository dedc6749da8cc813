// For programs that are run: removes an effect of a function, or puts a constant in a variable's place, with
// all the statements that served only that. Nothing is left to read a variable that is no longer set.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/stand_ins.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/alloc.h"

// Each slice reads the whole function.
enum { MAX_SLICES = 100, MAX_TOKENS_READ = 1000000 };

enum role {
    ROLE_NONE,   // a part of a statement
    ROLE_HOLDER, // a block or a control statement, which stays if anything inside does
    ROLE_EFFECT, // stays
    ROLE_STORE,  // declares or sets a local variable, and stays if that is read
    ROLE_ORDER,  // a barrier or a jump, which stays with the loop around it
};

struct step {
    enum role role;
    uint32_t next_store; // a declaration leads the list of the stores to its variable
    bool stays;
};

struct slicer {
    struct pass_context *c;
    struct step *steps; // for each node
    uint32_t function;
    uint32_t dropped; // the effect or the variable that goes
    index_vec queue, constants;
    uint32_t dead_weight; // of what goes in any case
    bool shares;          // a __shared__ variable stays
};

static bool declared_with(const struct pass_context *c, const struct node *variable, const char *word) {
    for (uint32_t t = variable->first; t < variable->name; t++)
        if (token_is(c->tokens, t, word))
            return true;
    return false;
}

// The local variable that an expression statement sets, or 0. A store through a pointer is an effect.
static uint32_t variable_set_by(const struct pass_context *c, const struct node *statement) {
    bool is_prefixed = word_steps(c->at[statement->first].word);
    uint32_t name = statement->first + is_prefixed, n = local_variable_at(c->unit, name), t = name + 1;
    const struct node *variable = &c->nodes[n];
    for (uint32_t bound = variable->name + 1;
         token_opens(c->tokens, t, '[') && token_opens(c->tokens, bound, '[');
         bound = token_skip(c->tokens, bound))
        t = token_skip(c->tokens, t);
    uint32_t word = c->at[t].word;
    bool sets = is_prefixed ? word == ';' : word_assigns(word) || word_steps(word);
    return n && sets && !declared_with(c, variable, "&") && !declared_with(c, variable, "static") ? n : 0;
}

static enum role role_of(struct slicer *s, uint32_t n) {
    const struct pass_context *c = s->c;
    const struct node *node = &c->nodes[n];
    uint32_t word = c->at[node->first].word, variable;
    if (s->steps[node->parent].role != ROLE_HOLDER || node->flags & NODE_EMBEDDED ||
        node->kind == NODE_PARAMETER || node->kind == NODE_LABEL || node->kind == NODE_DIRECTIVE ||
        node->first < c->nodes[s->function].body)
        return ROLE_NONE;
    if (node->kind == NODE_BLOCK || node->kind == NODE_CONTROL)
        return ROLE_HOLDER;
    if (node_is_frozen(c->unit, n))
        return ROLE_EFFECT;
    if (node->kind == NODE_VARIABLE)
        return ROLE_STORE;
    if (node->kind != NODE_EXPRESSION)
        return ROLE_EFFECT;
    if (word == KW_BREAK || word == KW_CONTINUE || is_barrier(c->tokens, node->first))
        return ROLE_ORDER;
    if (!(variable = variable_set_by(c, node)) || s->steps[variable].role != ROLE_STORE)
        return ROLE_EFFECT;
    s->steps[n].next_store = s->steps[variable].next_store;
    s->steps[variable].next_store = n;
    return ROLE_STORE;
}

static void keep(struct slicer *s, uint32_t n) {
    for (; n != s->function && !s->steps[n].stays; n = s->c->nodes[n].parent) {
        s->steps[n].stays = true;
        vec_push(&s->queue, n);
    }
}

static void keep_what_is_read(struct slicer *s, uint32_t n) {
    const struct pass_context *c = s->c;
    const struct node *node = &c->nodes[n];
    for (uint32_t t = node->first; t < node->end; t++) {
        uint32_t owner = c->unit->owner[t], variable = local_variable_at(c->unit, t);
        if (owner != n && s->steps[owner].role && c->nodes[owner].first == t) {
            t = c->nodes[owner].end - 1;
        } else if (variable && variable == s->dropped) {
            vec_push(&s->constants, t);
        } else if (s->steps[variable].role == ROLE_STORE && !s->steps[variable].stays) {
            s->shares |= declared_with(c, &c->nodes[variable], "__shared__");
            for (uint32_t store = variable; store; store = s->steps[store].next_store)
                keep(s, store);
        }
    }
}

static void keep_all_needed(struct slicer *s) {
    while (s->queue.len)
        keep_what_is_read(s, vec_pop(&s->queue));
}

static uint32_t loop_around(const struct slicer *s, uint32_t n) {
    const struct node *nodes = s->c->nodes;
    do
        n = nodes[n].parent;
    while (n != s->function && (nodes[n].kind != NODE_CONTROL || s->c->at[nodes[n].first].word == KW_IF));
    return n;
}

// Drafts the removal of what is not needed without the node `dropped`, and returns its weight.
static uint32_t draft_slice(struct slicer *s, uint32_t dropped) {
    struct pass_context *c = s->c;
    uint32_t first = s->function + 1, after = c->nodes[s->function].after, weight = 0;
    s->dropped = dropped;
    s->constants.len = 0;
    s->shares = false;
    for (uint32_t n = first; n < after; n++)
        s->steps[n].stays = false;
    for (uint32_t n = first; n < after; n++)
        if (s->steps[n].role == ROLE_EFFECT && n != dropped)
            keep(s, n);
    keep_all_needed(s);
    for (uint32_t n = first; n < after; n++) {
        bool is_needless = is_barrier(c->tokens, c->nodes[n].first) && !s->shares && dropped;
        if (s->steps[n].role == ROLE_ORDER && !is_needless && s->steps[loop_around(s, n)].stays)
            keep(s, n);
    }
    keep_all_needed(s);
    for (uint32_t n = first; n < after; n++) {
        if (!s->steps[n].role || s->steps[n].stays)
            continue;
        draft_delete_node(c, n);
        weight += unit_weight(c->unit, c->nodes[n].first, c->nodes[n].end);
        n = c->nodes[n].after - 1;
    }
    return weight;
}

// The constant must keep an index in bounds, and a number clear of any absolute tolerance.
static const char *constant_for(const struct pass_context *c, const struct node *variable) {
    if (word_class(c->at[variable->type].word) != WORD_TYPE || declared_with(c, variable, "*"))
        return NULL;
    if (declared_with(c, variable, "float") || declared_with(c, variable, "double"))
        return "64.f";
    return declared_with(c, variable, "bool") ? "1" : "0";
}

static void propose_without(struct slicer *s, uint32_t n, const char *constant) {
    struct pass_context *c = s->c;
    const struct node *node = &c->nodes[n];
    // Other passes make the edits that take nothing along.
    if (draft_slice(s, n) <= s->dead_weight + unit_weight(c->unit, node->first, node->end)) {
        draft_discard(c);
        return;
    }
    for (size_t i = 0; i < s->constants.len; i++)
        draft_stand_in(c, s->constants.items[i], true, constant);
    // With half as much left to take along, it is a new edit.
    uint64_t size = 0;
    for (size_t left = c->draft.len; left; left /= 2)
        size++;
    draft_emit(c, node->first, size, constant ? 0.35f : 0.6f);
}

static void slice_function(struct slicer *s, uint32_t function) {
    struct pass_context *c = s->c;
    s->function = function;
    s->steps[function] = (struct step){.role = ROLE_HOLDER, .stays = true};
    for (uint32_t n = function + 1; n < c->nodes[function].after; n++)
        s->steps[n].role = role_of(s, n);
    s->dead_weight = draft_slice(s, 0);
    draft_set_exact(c, true);
    draft_emit(c, c->nodes[function].body, s->dead_weight, 0.9f);
    uint32_t most = MAX_TOKENS_READ / (c->nodes[function].end - c->nodes[function].first) + 1;
    most = most < MAX_SLICES ? most : MAX_SLICES;
    // The end of a function depends on the most.
    for (uint32_t n = c->nodes[function].after, slices = 0; --n > function && slices < most;) {
        const struct node *node = &c->nodes[n];
        const char *constant =
            s->steps[n].role == ROLE_STORE && node->kind == NODE_VARIABLE ? constant_for(c, node) : NULL;
        if (constant || (s->steps[n].role == ROLE_EFFECT && node->kind == NODE_EXPRESSION)) {
            propose_without(s, n, constant);
            slices++;
        }
    }
}

void propose_slices(struct pass_context *c) {
    if (!c->runs)
        return;
    struct slicer slicer = {.c = c, .steps = xcalloc(c->unit->outline.count, sizeof *slicer.steps)};
    FOR_NODES (n, c) {
        if (c->nodes[n].kind != NODE_FUNCTION || !c->nodes[n].body)
            continue;
        slice_function(&slicer, n);
        n = c->nodes[n].after - 1;
    }
    vec_release(&slicer.queue);
    vec_release(&slicer.constants);
    free(slicer.steps);
}
