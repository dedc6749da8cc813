#include "autodd/languages/cuda/analysis/evaluate.h"

#include "common/base/alloc.h"

static const struct integer unknown;

// What would wrap around stays unknown.
static struct integer typed(enum integer_type type, int64_t value) {
    bool is_unsigned = type == AS_UNSIGNED || type == AS_UNSIGNED_LONG;
    if (type == AS_BOOL)
        return (struct integer){type, value != 0};
    return value < (is_unsigned ? 0 : -INT32_MAX) || value > (type == AS_INT ? INT32_MAX : UINT32_MAX)
               ? unknown
               : (struct integer){type, value};
}

static struct integer literal_at(const struct unit *unit, uint32_t t) {
    const char *text = unit->text + unit->at[t].start, *stop = unit->text + token_stop(&unit->tokens, t);
    char *suffix;
    int64_t value = strtoll(text, &suffix, 0);
    size_t len = suffix < stop ? (size_t)(stop - suffix) : 0;
    if (strspn(suffix, "uUlL") < len)
        return unknown;
    bool is_unsigned = memchr(suffix, 'u', len) || memchr(suffix, 'U', len);
    return typed((len > is_unsigned ? AS_LONG : AS_INT) + is_unsigned, value);
}

// Of the built-in type that these tokens spell.
static enum integer_type type_spelt(const struct unit *unit, uint32_t first, uint32_t end) {
    bool is_long = false, is_unsigned = false;
    if (end == first + 1 && unit->at[first].word == KW_BOOL)
        return AS_BOOL;
    for (uint32_t t = first; t < end; t++) {
        uint32_t word = unit->at[t].word;
        is_long |= word == KW_LONG;
        is_unsigned |= word == KW_UNSIGNED;
        if (word != KW_LONG && word != KW_UNSIGNED && word != KW_INT)
            return NOT_KNOWN;
    }
    return first < end ? (is_long ? AS_LONG : AS_INT) + is_unsigned : NOT_KNOWN;
}

static struct integer converted(struct integer integer, enum integer_type type) {
    return integer.type && type ? typed(type, integer.value) : unknown;
}

// As an int, since it is mostly a factor of a size.
static struct integer size_of_type(uint32_t word) {
    int size = word == KW_CHAR || word == KW_BOOL                          ? 1
               : word == KW_SHORT                                          ? 2
               : word == KW_LONG || word == KW_DOUBLE                      ? 8
               : word == KW_INT || word == KW_FLOAT || word == KW_UNSIGNED ? 4
                                                                           : 0;
    return size ? typed(AS_INT, size) : unknown;
}

static struct integer of_operand(const struct unit *unit, struct span span, const struct integer *by_node) {
    const struct token *first = &unit->at[span.first];
    if (first->word == KW_SIZEOF && first[1].partner == span.end - 1)
        return size_of_type(unit->at[span.end - 2].word);
    if (span.end != span.first + 1)
        return unknown;
    if (first->word == KW_TRUE || first->word == KW_FALSE)
        return typed(AS_BOOL, first->word == KW_TRUE);
    return first->kind == TOKEN_NUMBER ? literal_at(unit, span.first)
                                       : by_node[names_declaration_of(unit, span.first)];
}

static struct integer of_prefix(const struct unit *unit, uint32_t sign, struct integer operand) {
    uint32_t word = unit->at[sign].word;
    if (word == '(')
        return converted(operand, type_spelt(unit, sign + 1, unit->at[sign].partner));
    if (!operand.type || !word_is_one_of(word, "!-+~"))
        return unknown;
    return word == '!' ? typed(AS_BOOL, !operand.value)
                       : typed(operand.type > AS_INT ? operand.type : AS_INT, word == '-'   ? -operand.value
                                                                              : word == '~' ? ~operand.value
                                                                                            : operand.value);
}

static struct integer of_known(const struct term *term, uint32_t word, struct integer left,
                               struct integer right) {
    enum integer_type type = left.type > AS_INT ? left.type : AS_INT;
    int64_t a = left.value, b = right.value;
    if (term->precedence == BINDS_SHIFT)
        return a < 0 || b < 0 || b > 31 ? unknown : typed(type, word == KW_SHIFT ? a << b : a >> b);
    type = right.type > type ? right.type : type;
    if (!typed(type, a).type || !typed(type, b).type)
        return unknown;
    switch (word) {
    case '+':
    case '-':
        return typed(type, word == '+' ? a + b : a - b);
    case '*':
        return __builtin_mul_overflow(a, b, &a) ? unknown : typed(type, a);
    case '/':
    case '%':
        return b ? typed(type, word == '/' ? a / b : a % b) : unknown;
    case '&':
    case '|':
    case '^':
        return typed(type, word == '&' ? a & b : word == '|' ? a | b : a ^ b);
    case '<':
    case KW_AT_LEAST:
        return typed(AS_BOOL, (a < b) == (word == '<'));
    case '>':
    case KW_AT_MOST:
        return typed(AS_BOOL, (a > b) == (word == '>'));
    case KW_EQUAL:
    case KW_UNEQUAL:
        return typed(AS_BOOL, (a == b) == (word == KW_EQUAL));
    case KW_AND:
    case KW_OR:
        return typed(AS_BOOL, word == KW_AND ? a && b : a || b);
    default:
        return unknown;
    }
}

// One operand may settle it.
static struct integer of_binary(const struct term *term, uint32_t word, struct integer left,
                                struct integer right) {
    struct integer known = left.type ? left : right;
    if (left.type && right.type)
        return of_known(term, word, left, right);
    if (!known.type || term->has_effect)
        return unknown;
    if (word == KW_AND || word == KW_OR)
        return (known.value != 0) == (word == KW_OR) ? converted(known, AS_BOOL) : unknown;
    bool is_zero = ((word == '*' || word == '&') && !known.value) || (word == '%' && integer_is(right, 1)) ||
                   ((word == '%' || term->precedence == BINDS_SHIFT) && integer_is(left, 0));
    return is_zero ? typed(AS_INT, 0) : unknown;
}

static bool is_value_of_constant(const struct unit *unit, const struct term *term) {
    const struct node *node = &unit->nodes[term->node];
    return node->kind == NODE_VARIABLE && node->value + 1 == term->span.first &&
           node->type_end == node->name && node->name + 1 == node->value && !node->header && !term->parent &&
           unit->at[node->value].word == '=' &&
           (node_has_word(unit, term->node, KW_CONSTEXPR) || node_has_word(unit, term->node, KW_CONST));
}

struct integer *terms_evaluate(const struct unit *unit, const term_vec *terms) {
    struct integer *values = xcalloc(terms->len, sizeof *values),
                   *by_node = xcalloc(unit->outline.count, sizeof *by_node);
    for (size_t i = 1; i < terms->len; i++) {
        const struct term *term = &terms->items[i];
        struct integer first = values[term->operands[0]];
        if (term->kind == TERM_OPERAND)
            values[i] = of_operand(unit, term->span, by_node);
        else if (term->kind == TERM_PARENTHESES)
            values[i] = first;
        else if (term->kind == TERM_PREFIX)
            values[i] = of_prefix(unit, term->sign, first);
        else if (term->kind == TERM_BINARY)
            values[i] = of_binary(term, unit->at[term->sign].word, first, values[term->operands[1]]);
        else if (first.type)
            values[i] = values[term->operands[first.value ? 1 : 2]];
        const struct node *node = &unit->nodes[term->node];
        if (values[i].type && is_value_of_constant(unit, term))
            by_node[term->node] = converted(values[i], type_spelt(unit, node->type, node->type_end));
    }
    free(by_node);
    return values;
}
