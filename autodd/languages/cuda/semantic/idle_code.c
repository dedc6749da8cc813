// For programs that are run: removes statements that do nothing, or that nothing gets to.
#include "autodd/languages/cuda/analysis/terms.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/effects.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"

static bool is_empty(const struct pass_context *c, const struct node *node) {
    return c->at[node->first].word == ';' || (node->kind == NODE_BLOCK && node->end == node->first + 2);
}

static bool is_idle_control(const struct pass_context *c, uint32_t n) {
    struct span condition = condition_of(c->unit, n);
    FOR_CHILDREN (child, c->nodes, n)
        if (c->nodes[child].flags & NODE_IS_BRANCH && !is_empty(c, &c->nodes[child]))
            return false;
    return condition.end && !has_effects(c, condition) &&
           (c->at[c->nodes[n].first].word == KW_IF || c->nodes[n + 1].kind == NODE_VARIABLE);
}

static bool is_macro_use(const struct pass_context *c, const struct node *statement) {
    return c->at[statement->end - 1].word != ';' ||
           (c->at[statement->first].kind == TOKEN_NAME && statement->end == statement->first + 2 &&
            !names_declaration_of(c->unit, statement->first));
}

static bool is_idle(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t word = c->at[node->first].word;
    if (node->flags & (NODE_EMBEDDED | NODE_IN_LIST))
        return false;
    if (is_empty(c, node) || word == KW_STATIC_ASSERT)
        return true;
    bool adds_zero = node->kind == NODE_EXPRESSION && c->at[node->end - 3].word == KW_ADD_TO &&
                     token_is(c->tokens, node->end - 2, "0");
    if (adds_zero)
        return true;
    if (node->kind == NODE_CONTROL)
        return is_idle_control(c, n);
    if (node->kind == NODE_VARIABLE || node->kind == NODE_GROUP || node->kind == NODE_ALIAS ||
        node->kind == NODE_CLASS)
        return node_around(c->unit, n, NODE_FUNCTION) && c->nodes[node->parent].kind != NODE_CLASS &&
               !declares_something_used(c, n) && !has_effects(c, (struct span){node->first, node->end});
    return node->kind == NODE_EXPRESSION && word != KW_BREAK && word != KW_CONTINUE && word != KW_GOTO &&
           !word_is_asm(word) && !is_macro_use(c, node) &&
           !has_effects(c, (struct span){node->first, node->end});
}

static bool jumps(const struct pass_context *c, const struct node *node) {
    uint32_t word = c->at[node->first].word;
    return !(node->flags & NODE_IS_BRANCH) && (word == KW_RETURN || word == KW_BREAK || word == KW_CONTINUE);
}

// A loop whose first round ends by leaving it, and which has no other way out.
static void draft_lone_round(struct pass_context *c, uint32_t jump) {
    const struct node *node = &c->nodes[jump], *body = &c->nodes[node->parent],
                      *loop = &c->nodes[body->parent];
    if (body->kind == NODE_BLOCK && node->end + 1 == body->end && c->at[node->first].word == KW_RETURN &&
        c->at[loop->first].word == KW_FOR && body->first == loop->parameters + 4)
        draft_delete(c, loop->first, body->first);
}

static bool ends_function(const struct pass_context *c, const struct node *node) {
    return c->at[node->first].word == KW_RETURN && node->end == node->first + 2 &&
           c->nodes[node->parent].kind == NODE_FUNCTION && node->end + 1 == c->nodes[node->parent].end;
}

static void emit(struct pass_context *c, uint32_t anchor, uint64_t variant) {
    draft_set_exact(c, true);
    draft_emit(c, anchor, variant, prior_of_deletion(c, 0.9f));
}

void propose_idle_code(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (c->runs && (is_idle(c, n) || ends_function(c, node))) {
            draft_delete_node(c, n);
            emit(c, node->first, 0);
        } else if (c->runs && jumps(c, node)) {
            draft_delete(c, node->end, end_of_sequel(c->unit, n));
            emit(c, node->first, 1);
            draft_lone_round(c, n);
            emit(c, node->first, 2);
        }
    }
}
