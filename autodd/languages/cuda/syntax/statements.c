// Removes statements, and replaces a statement by a part of it.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/semantic/with_uses.h"
#include "autodd/languages/cuda/syntax/branches.h"

static bool is_statement(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    enum node_kind around = c->nodes[node->parent].kind;
    if (node->flags & NODE_IN_LIST)
        return around == NODE_GROUP && !node_is_item(c->unit, node->parent);
    if (around == NODE_CLASS)
        return node->kind != NODE_LABEL && !node_is_item(c->unit, n);
    return c->at[node->first].kind != TOKEN_DIRECTIVE && !(node->flags & NODE_EMBEDDED) &&
           (around == NODE_FUNCTION || around == NODE_LAMBDA || around == NODE_BLOCK ||
            around == NODE_CONTROL);
}

// If a statement is all that there is in its body, emptying the body is the same edit.
static bool fills_a_body(const struct pass_context *c, const struct node *node) {
    const struct node *parent = &c->nodes[node->parent];
    return parent->kind != NODE_BLOCK && parent->body + 1 == node->first &&
           c->at[parent->body].partner == node->end;
}

void propose_statements(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (!is_statement(c, n) || fills_a_body(c, node))
            continue;
        if (declares_something_used(c, n)) {
            float compiles = draft_delete_with_uses(c, n);
            if (compiles > 0)
                draft_emit_with_uses(c, node->first, compiles < 0.5f ? compiles : 0.5f + compiles / 2);
        } else {
            draft_delete_node(c, n);
            draft_emit(c, node->first, node->flags & NODE_IN_LIST ? 2 : 0,
                       prior_of_deletion(c, holds_deduced_result(c, n) ? 0.12f
                                            : node->flags & NODE_IS_BRANCH || node->kind == NODE_RETURN
                                                ? 0.5f
                                                : 0.95f));
        }
    }
}

static struct span extent(const struct node *node) {
    return (struct span){node->first, node->end};
}

// A block's braces can go when it is one of several statements, or holds just one.
static struct span unbraced(const struct pass_context *c, uint32_t n, bool is_branch) {
    const struct node *node = &c->nodes[n];
    bool holds_one = node->after > n + 1 && c->nodes[n + 1].after == node->after;
    return node->kind == NODE_BLOCK && (!is_branch || holds_one)
               ? (struct span){node->first + 1, node->end - 1}
               : extent(node);
}

// Whether a local might clash with another of its function, if it lost its scope.
static bool has_namesake_nearby(const struct pass_context *c, uint32_t n) {
    enum { MAX_NODES_SEARCHED = 1000 };
    uint32_t function = node_around(c->unit, n, NODE_FUNCTION);
    for (uint32_t other = function; other < c->nodes[function].after; other++)
        if (other > function + MAX_NODES_SEARCHED ||
            (other != n && c->at[c->nodes[other].name].word == c->at[c->nodes[n].name].word))
            return true;
    return false;
}

// For the jumps that would lose their loop. In a kernel, little is left to do after it.
static void draft_jumps_as_returns(struct pass_context *c, uint32_t loop) {
    enum { MAX_NODES_SEARCHED = 200 };
    if (c->at[c->nodes[node_around(c->unit, loop, NODE_FUNCTION)].type].word != KW_VOID)
        return;
    for (uint32_t n = loop + 1; n < c->nodes[loop].after && n < loop + MAX_NODES_SEARCHED; n++) {
        uint32_t first = c->nodes[n].first, word = c->at[first].word;
        if (word == KW_BREAK || word == KW_CONTINUE)
            draft_replace(c, first, first + 1, "return");
        else if (c->nodes[n].kind == NODE_CONTROL && word != KW_IF)
            n = c->nodes[n].after - 1;
    }
}

// Neither can do without its switch.
static void draft_no_cases_or_breaks(struct pass_context *c, uint32_t control) {
    uint32_t loop_end = 0;
    for (uint32_t n = control + 1; n < c->nodes[control].after; n++) {
        const struct node *node = &c->nodes[n];
        uint32_t word = c->at[node->first].word;
        if (word == KW_SWITCH)
            n = node->after - 1;
        else if (node->kind == NODE_CONTROL && word != KW_IF && n >= loop_end)
            loop_end = node->after;
        else if (node->kind == NODE_LABEL ? word == KW_CASE || word == KW_DEFAULT
                                          : word == KW_BREAK && n >= loop_end)
            draft_delete_node(c, n);
    }
}

static void propose_branch(struct pass_context *c, uint32_t control, uint32_t branch) {
    const struct node *node = &c->nodes[control], *counter = &c->nodes[control + 1];
    bool is_branch = node->flags & NODE_IS_BRANCH;
    if (c->runs && c->at[node->first].word != KW_IF)
        draft_jumps_as_returns(c, control);
    else if (c->at[node->first].word == KW_SWITCH)
        draft_no_cases_or_breaks(c, control);
    if (!(counter->flags & NODE_EMBEDDED) || !declares_something_used(c, control + 1) || !counter->name) {
        draft_keep_only(c, extent(node), unbraced(c, branch, is_branch));
    } else {
        // The loop's variable stays, as a statement.
        uint32_t end = counter->value && c->at[counter->value].word == ':'
                           ? counter->value
                           : counter->end - (c->at[counter->end - 1].word == ';');
        struct span body = unbraced(c, branch, false);
        is_branch |= c->runs && has_namesake_nearby(c, control + 1);
        draft_replace(c, node->first, counter->first, is_branch ? "{" : "");
        draft_replace(c, end, body.first, "; ");
        draft_replace(c, body.end, node->end, is_branch ? "}" : "");
    }
    // With one round, the counter is a constant, and much else with it.
    c->released += c->runs && counter_of(c->unit, control) ? 2 * (c->nodes[branch].first - node->first) : 0;
    draft_emit(c, c->nodes[branch].first, 0, c->hot_before || c->runs ? 0.5f : prior_of_deletion(c, 0.7f));
}

static void propose_lambda_body(struct pass_context *c, uint32_t n) {
    uint32_t statement = c->nodes[n].parent;
    if (!is_statement(c, statement))
        return;
    draft_keep_only(c, extent(&c->nodes[statement]), (struct span){c->nodes[n].body, c->nodes[n].end});
    draft_emit(c, c->nodes[n].body, 0, 0.25f);
}

static bool must_be_block(const struct pass_context *c, const struct node *node) {
    const struct node *parent = &c->nodes[node->parent];
    return node->flags & NODE_EMBEDDED ||
           (node->flags & NODE_IS_BRANCH &&
            (parent->kind != NODE_CONTROL || c->at[parent->first].word == KW_TRY));
}

static void propose_without_handlers(struct pass_context *c, const struct node *function) {
    uint32_t keyword = (function->value ? function->value : function->body) - 1;
    if (c->at[keyword].word != KW_TRY)
        return;
    draft_delete(c, keyword, keyword + 1);
    draft_delete(c, token_skip(c->tokens, function->body), function->end);
    draft_emit(c, keyword, 0, prior_of_deletion(c, 0.98f));
}

// A call in a condition may be all that matters.
static void propose_condition(struct pass_context *c, const struct node *node) {
    uint32_t open = node->parameters, close = c->at[open].partner;
    if (c->at[node->first].word == KW_FOR || token_find(c->tokens, open + 1, close, '(') == close)
        return;
    draft_delete(c, node->first, open + 1);
    draft_replace(c, close, node->end, ";");
    draft_emit(c, open, 0, prior_of_deletion(c, 0.2f));
}

static bool hides_a_name(const struct pass_context *c, uint32_t block) {
    FOR_CHILDREN (n, c->nodes, block)
        if (c->nodes[n].kind == NODE_GROUP || (c->nodes[n].name && has_namesake_nearby(c, n)))
            return true;
    return false;
}

void propose_unwrap(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (node->flags & NODE_IS_BRANCH && c->nodes[node->parent].kind == NODE_CONTROL)
            propose_branch(c, node->parent, n);
        if (node->kind == NODE_CONTROL && node->parameters)
            propose_condition(c, node);
        if (node->kind == NODE_LAMBDA)
            propose_lambda_body(c, n);
        if (node->kind == NODE_FUNCTION && node->body)
            propose_without_handlers(c, node);
        if (node->kind == NODE_BLOCK && !must_be_block(c, node)) {
            draft_keep_only(c, extent(node), unbraced(c, n, node->flags & NODE_IS_BRANCH));
            draft_set_exact(c, c->runs && c->at[node->end].word != KW_ELSE && !hides_a_name(c, n));
        } else if (node->kind == NODE_VARIABLE && c->at[node->value].word == '=' &&
                   !(node->flags & NODE_IN_LIST) && is_statement(c, n) && !declares_something_used(c, n))
            draft_delete(c, node->first, node->value + 1);
        draft_emit(c, node->first, 1, node->kind == NODE_BLOCK ? 0.85f : 0.6f);
    }
}
