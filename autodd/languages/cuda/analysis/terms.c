#include "autodd/languages/cuda/analysis/terms.h"

#include "common/base/alloc.h"

enum { MAX_DEPTH = 200 };

struct parser {
    const struct unit *unit;
    term_vec terms;
    uint32_t node, t, end;
    int depth;
    bool is_in_type;
};

static uint32_t add(struct parser *p, struct term term) {
    uint32_t index = (uint32_t)p->terms.len;
    term.span.end = p->t;
    term.node = p->node;
    term.is_in_type = p->is_in_type;
    term.has_effect |= word_assigns(p->unit->at[term.sign].word) || word_steps(p->unit->at[term.sign].word);
    for (size_t i = 0; i < COUNT_OF(term.operands) && term.operands[i]; i++) {
        p->terms.items[term.operands[i]].parent = index;
        term.has_effect |= p->terms.items[term.operands[i]].has_effect;
    }
    vec_push(&p->terms, term);
    return index;
}

static uint32_t read_binary(struct parser *p, enum precedence loosest);

// Adds the terms of a list to `items`, unless that is NULL. Whatever ends one parts it from the next.
static void read_list(struct parser *p, struct span range, bool is_in_type, index_vec *items) {
    struct parser inner = {
        p->unit, p->terms, p->node, range.first, range.end, p->depth, p->is_in_type || is_in_type};
    for (; inner.t < inner.end; inner.t++) {
        if (word_is_one_of(p->unit->at[inner.t].word, ",;:"))
            continue;
        uint32_t item = read_binary(&inner, BINDS_ASSIGNMENT);
        if (items)
            vec_push(items, item);
    }
    p->terms = inner.terms;
}

static uint32_t read_operand(struct parser *p) {
    const struct unit *unit = p->unit;
    struct term term = {TERM_OPERAND, NO_OPERATOR, .span.first = p->t};
    index_vec items = {0};
    while (p->t < p->end &&
           (p->t == term.span.first || binary_precedence(&unit->tokens, p->t) == NO_OPERATOR)) {
        uint32_t open = p->t, close = unit->at[open].partner;
        term.has_effect |= word_steps(unit->at[open].word);
        p->t = close > open && close < p->end ? close + 1 : open + 1;
        if (p->t > open + 1 && unit->owner[open] == p->node && p->depth < MAX_DEPTH)
            read_list(p, (struct span){open + 1, close}, unit->at[open].word == '<', &items);
    }
    if (unit->at[term.span.first].word == '(' && unit->at[term.span.first].partner == p->t - 1 &&
        items.len == 1 && p->terms.items[items.items[0]].span.end == p->t - 1) {
        term.kind = TERM_PARENTHESES;
        term.operands[0] = items.items[0];
    }
    for (size_t i = 0; i < items.len; i++) {
        p->terms.items[items.items[i]].parent = (uint32_t)p->terms.len;
        term.has_effect |= p->terms.items[items.items[i]].has_effect;
    }
    vec_release(&items);
    return add(p, term);
}

static uint32_t read_unary(struct parser *p) {
    uint32_t sign = p->t, past = token_skip(&p->unit->tokens, sign);
    if (past >= p->end || p->depth >= MAX_DEPTH || !is_prefix_operator(&p->unit->tokens, sign))
        return read_operand(p);
    p->t = past;
    uint32_t operand = read_binary(p, BINDS_PREFIX);
    return add(p, (struct term){TERM_PREFIX, BINDS_PREFIX, {sign, 0}, sign, .operands = {operand}});
}

static uint32_t read_binary(struct parser *p, enum precedence loosest) {
    const struct tokens *tokens = &p->unit->tokens;
    p->depth++;
    uint32_t first = p->t, left = read_unary(p);
    while (p->t < p->end && p->depth < MAX_DEPTH && tokens->at[p->t].word != ':') {
        struct term term = {
            TERM_BINARY, binary_precedence(tokens, p->t), {first, 0}, p->t, .operands = {left}};
        if (term.precedence < loosest || term.precedence == NO_OPERATOR ||
            skip_operator(tokens, p->t) >= p->end)
            break;
        p->t = skip_operator(tokens, p->t);
        term.operands[1] = read_binary(p, term.precedence + (term.precedence != BINDS_ASSIGNMENT));
        if (tokens->at[term.sign].word == '?' && p->t + 1 < p->end && tokens->at[p->t].word == ':') {
            p->t++;
            term.kind = TERM_CHOICE;
            term.operands[2] = read_binary(p, BINDS_ASSIGNMENT);
        }
        left = add(p, term);
    }
    p->depth--;
    return left;
}

struct span condition_of(const struct unit *unit, uint32_t control) {
    const struct node *node = &unit->nodes[control];
    uint32_t word = unit->at[node->first].word, first = node->parameters + 1,
             close = unit->at[node->parameters].partner;
    if (node->kind != NODE_CONTROL || !node->parameters ||
        (word != KW_IF && word != KW_WHILE && word != KW_FOR))
        return (struct span){0};
    first = word == KW_FOR ? token_find(&unit->tokens, first, close, ';') + 1 : first;
    uint32_t end = first < close ? token_find(&unit->tokens, first, close, ';') : first;
    bool is_plain = first < end && (end == close) == (word != KW_FOR) && unit->owner[first] == control &&
                    token_find(&unit->tokens, first, end, '=') == end &&
                    token_find(&unit->tokens, first, end, ',') == end;
    return is_plain ? (struct span){first, end} : (struct span){0};
}

// The tokens of a node that are expressions, parted by commas or semicolons.
static struct span expressions_of(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n], *child = node + 1;
    uint32_t end = node->end - (unit->at[node->end - 1].word == ';');
    if (node->kind == NODE_EXPRESSION || node->kind == NODE_INITIALIZER || node->kind == NODE_RETURN)
        return (struct span){node->first + (node->kind == NODE_RETURN), end};
    if (node->kind == NODE_CONTROL && node->parameters) {
        bool declares =
            node->after > n + 1 && child->flags & NODE_EMBEDDED && child->first == node->parameters + 1;
        return (struct span){declares ? child->end : node->parameters + 1,
                             unit->at[node->parameters].partner};
    }
    bool has_value =
        node->value &&
        (node->kind == NODE_VARIABLE || node->kind == NODE_PARAMETER || node->kind == NODE_ENUMERATOR ||
         (node->kind == NODE_TEMPLATE_PARAMETER && !(node->flags & NODE_IS_TYPE)));
    if (!has_value)
        return (struct span){end, end};
    return unit->at[node->value].partner ? (struct span){node->value + 1, unit->at[node->value].partner}
                                         : (struct span){node->value + 1, end};
}

// Bounds, template arguments, and the arguments of attributes and assertions.
static void read_types(struct parser *p, uint32_t end) {
    const struct unit *unit = p->unit;
    const struct node *node = &unit->nodes[p->node];
    for (uint32_t t = node->head ? node->head : node->first; t < end && t != node->body;) {
        uint32_t past = token_skip(&unit->tokens, t), before = unit->at[t - 1].word;
        bool holds_constants = word_is_one_of(unit->at[t].word, "<[") ||
                               word_class(before) == WORD_ATTRIBUTE || before == KW_STATIC_ASSERT;
        if (unit->owner[t] == p->node && past > t + 1 && holds_constants)
            read_list(p, (struct span){t + 1, past - 1}, true, NULL);
        t = past;
    }
}

term_vec terms_read(const struct unit *unit) {
    struct parser parser = {.unit = unit};
    vec_push(&parser.terms, (struct term){0});
    for (parser.node = 1; parser.node < unit->outline.count; parser.node++) {
        struct span expressions = expressions_of(unit, parser.node);
        read_types(&parser, expressions.first);
        read_list(&parser, expressions, false, NULL);
    }
    return parser.terms;
}
