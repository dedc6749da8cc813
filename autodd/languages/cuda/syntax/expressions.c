// Replaces an expression by one of its operands, or by a constant.
#include "autodd/languages/cuda/analysis/operators.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/runs.h"

// Splitting rescans a range at each level, so a bound on the levels keeps the pass linear.
enum { MAX_DEPTH = 40 };
enum role { ROLE_VALUE, ROLE_TARGET, ROLE_STATEMENT };

static void visit(struct pass_context *c, struct span range, enum role role, int depth);

static void propose_hoist(struct pass_context *c, struct span outer, struct span inner, float prior) {
    if (inner.first >= inner.end)
        return;
    draft_keep_only(c, outer, inner);
    draft_emit(c, inner.first,
               mix_numbers(unit_origin(c->unit, outer.first),
                           unit_origin(c->unit, outer.end - 1) ^ unit_origin(c->unit, inner.end - 1) << 1),
               prior_of_deletion(c, prior * 1.3f));
}

static void split_operands(const struct pass_context *c, struct span range, enum precedence lowest,
                           span_vec *operands) {
    for (uint32_t first = range.first, t = first; first < range.end;) {
        if (t < range.end && (t == first || binary_precedence(c->tokens, t) != lowest)) {
            t = token_skip(c->tokens, t);
            continue;
        }
        t = t < range.end ? t : range.end;
        vec_push(operands, (struct span){first, t});
        first = t = skip_operator(c->tokens, t);
    }
}

static void visit_operands(struct pass_context *c, struct span range, enum precedence lowest, enum role role,
                           int depth) {
    span_vec operands = {0};
    split_operands(c, range, lowest, &operands);
    propose_item_runs(c, &operands, 0.8f);
    for (size_t i = 0; i < operands.len; i++) {
        struct span operand = operands.items[i];
        uint32_t t = operand.end;
        bool is_target =
            lowest == BINDS_ASSIGNMENT && t < range.end && c->at[t].word != '?' && c->at[t].word != ':';
        if (operands.len <= LONG_LIST)
            propose_hoist(c, range, operand, is_target ? 0.1f : role == ROLE_STATEMENT ? 0.4f : 0.35f);
        if (i && t < range.end && lowest != BINDS_ASSIGNMENT)
            propose_deletion(c, operands.items[i - 1].end, t, 0.5f);
        visit(c, operand, is_target ? ROLE_TARGET : ROLE_VALUE, depth + 1);
    }
    vec_release(&operands);
}

// `range` is the operand that the group is part of, or empty for the group that initializes a variable.
static void visit_group(struct pass_context *c, struct span range, uint32_t open, int depth) {
    if (c->at[open].word == '<' || c->nodes[c->unit->owner[open]].kind == NODE_LAMBDA ||
        c->nodes[c->unit->owner[open]].body == open)
        return;
    span_vec items = {0};
    split_list(c->unit, open, &items);
    bool is_plain = open == range.first && c->at[open].word == '(';
    for (size_t i = 0; i < items.len; i++) {
        if (range.end && items.len <= LONG_LIST && c->at[open].word != KW_LAUNCH &&
            (c->at[open].word != '[' || items.items[i].end - items.items[i].first > 1))
            propose_hoist(c, range, items.items[i], is_plain ? 0.7f : c->at[open].word == '[' ? 0.1f : 0.25f);
        visit(c, items.items[i], is_plain ? ROLE_STATEMENT : ROLE_VALUE, depth + 1);
    }
    vec_release(&items);
}

static void visit_postfix(struct pass_context *c, struct span range, int depth) {
    uint32_t last = range.first;
    for (uint32_t t = range.first; t < range.end; t = token_skip(c->tokens, t)) {
        if (c->at[t].word == '.' || c->at[t].word == KW_ARROW || c->at[t].word == '[' ||
            operator_precedence(c->tokens, t) != NO_OPERATOR || word_steps(c->at[t].word))
            last = t;
        if (c->at[t].partner > t && c->at[t].partner < range.end)
            visit_group(c, range, t, depth);
    }
    if (range.end == range.first + 4 && last == range.first + 1 && token_is(c->tokens, last + 1, "0") &&
        c->at[range.first - 1].word != '&') {
        draft_insert_after(c, range.first - 1, " *");
        draft_delete(c, last, range.end);
        draft_emit(c, last, 3, 0.8f);
    }
    if (last > range.first)
        propose_hoist(c, range, (struct span){range.first, last}, 0.12f);
}

// A bound of 0 would take its loop away, and a divisor of 0 is an error.
static const char *constant_for(const struct pass_context *c, uint32_t first) {
    uint32_t before = c->at[first - 1].word;
    if (c->at[first].word == '{')
        return "{}";
    return before == '<' || before == KW_AT_MOST || before == '/' || before == '%' ? "2" : "0";
}

static void visit(struct pass_context *c, struct span range, enum role role, int depth) {
    if (range.end <= range.first + 1 || depth > MAX_DEPTH)
        return;
    if (role == ROLE_VALUE) {
        // The key leaves the end out: a smaller expression in the same place is as likely to matter.
        draft_replace(c, range.first, range.end, constant_for(c, range.first));
        draft_emit(c, range.first - 1, 1, prior_of_deletion(c, 0.5f));
    }
    enum precedence lowest = NO_OPERATOR;
    for (uint32_t t = token_skip(c->tokens, range.first); t < range.end; t = token_skip(c->tokens, t))
        lowest = binary_precedence(c->tokens, t) < lowest ? binary_precedence(c->tokens, t) : lowest;
    if (lowest != NO_OPERATOR) {
        visit_operands(c, range, lowest, role, depth);
    } else if (is_prefix_operator(c->tokens, range.first)) {
        struct span operand = {token_skip(c->tokens, range.first), range.end};
        propose_hoist(c, range, operand, 0.3f);
        visit(c, operand, ROLE_TARGET, depth + 1);
    } else {
        visit_postfix(c, range, depth);
    }
}

static void visit_condition(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t close = c->at[node->parameters].partner, t = node->parameters + 1;
    if (node->after > n + 1 && c->nodes[n + 1].flags & NODE_EMBEDDED && c->nodes[n + 1].first == t)
        t = c->nodes[n + 1].end;
    for (uint32_t end; t < close; t = end + 1) {
        end = token_find(c->tokens, t, close, ';');
        visit(c, (struct span){t, end}, ROLE_VALUE, 0);
        if (c->at[node->first].word == KW_FOR) {
            draft_delete(c, t, end);
            draft_emit(c, t, 2, 0.4f);
        }
    }
}

void propose_expressions(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        uint32_t end = node->end - (c->at[node->end - 1].word == ';'), word = c->at[node->first].word;
        uint32_t limit = node->name ? node->name : node->first;
        if (node->kind == NODE_EXPRESSION && !word_is_asm(word))
            visit(c, (struct span){node->first, end}, ROLE_STATEMENT, 0);
        else if (node->kind == NODE_RETURN)
            visit(c, (struct span){node->first + 1, end}, ROLE_VALUE, 0);
        else if (node->kind == NODE_CONTROL && node->parameters)
            visit_condition(c, n);
        else if (node->kind == NODE_VARIABLE && c->at[node->value].partner)
            visit_group(c, (struct span){0}, node->value, 0);
        else if (node->value && node->kind != NODE_FUNCTION && node->kind != NODE_CLASS &&
                 node->kind != NODE_ALIAS && !(node->flags & NODE_IS_TYPE))
            visit(c, (struct span){node->value + (c->at[node->value].word == '='), end},
                  c->at[node->value].word == '=' ? ROLE_VALUE : ROLE_TARGET, 0);
        // Array bounds.
        for (uint32_t t = limit + 1; node->kind == NODE_VARIABLE && token_opens(c->tokens, t, '[');
             t = token_skip(c->tokens, t))
            visit(c, (struct span){t + 1, c->at[t].partner}, ROLE_STATEMENT, 0);
    }
}
