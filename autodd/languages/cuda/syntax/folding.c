// Works out what constants settle: integer arithmetic, operands that change nothing, branches, and loops of
// one round.
#include <inttypes.h>

#include "autodd/languages/cuda/analysis/evaluate.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/branches.h"
#include "common/base/alloc.h"

#define PRIOR 0.9f
// A compiler that knows more may leave out the faulting access.
#define HOT_PRIOR 0.6f

struct folder {
    struct pass_context *c;
    term_vec terms;
    struct integer *values;
    bool *is_gone;       // for each term: an edit that was offered takes it along
    uint32_t *term_from; // for each token: the outermost term that starts there
};

static const char *literal_of(struct pass_context *c, struct integer integer) {
    static const char *const suffixes[] = {
        [AS_INT] = "", [AS_UNSIGNED] = "u", [AS_LONG] = "l", [AS_UNSIGNED_LONG] = "ul"};
    if (integer.type == AS_BOOL)
        return integer.value ? "1" : "0";
    return text_format(c, "%" PRId64 "%s", integer.value, suffixes[integer.type]);
}

static bool emit(struct pass_context *c, struct span span, uint64_t variant) {
    float prior = range_is_hot(c, span.first, span.end) ? HOT_PRIOR : PRIOR;
    draft_set_exact(c, true);
    float as_deletion = prior_of_deletion(c, prior);
    return draft_emit(c, span.first, mix_numbers(unit_origin(c->unit, span.end - 1), variant),
                      c->runs ? prior : as_deletion);
}

static bool changes_nothing(const struct term *term, uint32_t word, struct integer operand, bool is_right) {
    if (word == KW_AND || word == KW_OR)
        return operand.type && (operand.value != 0) == (word == KW_AND);
    if (word == '*' || word == '/')
        return integer_is(operand, 1) && (is_right || word == '*');
    return integer_is(operand, 0) &&
           (word_is_one_of(word, "+|^") || (is_right && (word == '-' || term->precedence == BINDS_SHIFT)));
}

static bool needs_parentheses(const struct folder *f, uint32_t index) {
    const struct term *term = &f->terms.items[index], *parent = &f->terms.items[term->parent];
    enum precedence inner = f->terms.items[term->operands[0]].precedence;
    if (word_class(f->c->at[term->span.first - 1 - (term->span.first > 1)].word) ==
        WORD_ATTRIBUTE) // which may need two pairs
        return true;
    if (term->is_in_type)
        return inner < BINDS_SUM || parent->kind > TERM_PARENTHESES;
    if (parent->kind <= TERM_PARENTHESES)
        return false;
    // Few readers know the precedence of the others.
    bool is_plain =
        inner >= BINDS_PREFIX || parent->precedence <= BINDS_ASSIGNMENT ||
        (inner >= BINDS_SUM && (parent->precedence >= BINDS_SUM || parent->precedence == BINDS_ORDER ||
                                parent->precedence == BINDS_EQUALITY));
    return !is_plain ||
           inner < parent->precedence + (parent->kind == TERM_CHOICE || parent->operands[1] == index);
}

// The operand that means what the whole term does, or 0.
static uint32_t operand_for(const struct folder *f, uint32_t index) {
    const struct term *term = &f->terms.items[index];
    struct integer first = f->values[term->operands[0]];
    if (term->kind == TERM_CHOICE)
        return first.type ? term->operands[first.value ? 1 : 2] : 0;
    if (term->kind == TERM_PARENTHESES)
        return needs_parentheses(f, index) ? 0 : term->operands[0];
    for (int side = 0; term->kind == TERM_BINARY && side < 2; side++)
        if (changes_nothing(term, f->c->at[term->sign].word, f->values[term->operands[side]], side))
            return term->operands[!side];
    return 0;
}

// As in `x + 1 - 3` and `x * 2 * 8`.
static bool draft_joined_constants(const struct folder *f, const struct term *outer) {
    struct pass_context *c = f->c;
    const struct term *inner = &f->terms.items[outer->operands[0]];
    if (outer->kind != TERM_BINARY || inner->kind != TERM_BINARY)
        return false;
    struct integer first = f->values[inner->operands[1]], second = f->values[outer->operands[1]];
    uint32_t before = c->at[inner->sign].word, after = c->at[outer->sign].word;
    bool adds = inner->precedence == BINDS_SUM && outer->precedence == BINDS_SUM;
    bool multiplies = before == after && word_is_one_of(before, "*/");
    bool cancels = before == '*' && after == '/' && second.value && first.value % second.value == 0;
    if (!first.type || !second.type || !(adds || multiplies || cancels) || llabs(first.value) > INT32_MAX)
        return false;
    int64_t value = adds ? (before == '-' ? -1 : 1) * first.value + (after == '-' ? -1 : 1) * second.value
                    : multiplies ? first.value * second.value
                                 : first.value / second.value;
    struct integer joined = {first.type > second.type ? first.type : second.type,
                             adds ? llabs(value) : value};
    joined.type = joined.type > AS_INT ? joined.type : AS_INT;
    draft_replace(c, inner->sign, outer->span.end,
                  text_format(c, "%c %s",
                              !adds       ? (int)before
                              : value < 0 ? '-'
                                          : '+',
                              literal_of(c, joined)));
    return true;
}

// `(&x)->y` is `x.y`, and `(p + i)[j]` is `p[i + j]`.
static bool draft_direct_access(const struct folder *f, const struct term *term) {
    struct pass_context *c = f->c;
    uint32_t open = term->span.first, close = c->at[open].partner;
    if (term->kind != TERM_OPERAND || !token_opens(c->tokens, open, '(') || close + 1 >= term->span.end)
        return false;
    const struct term *inner = &f->terms.items[f->term_from[open + 1]];
    if (inner->span.end != close)
        return false;
    if (inner->kind == TERM_PREFIX && c->at[inner->sign].word == '&' && c->at[close + 1].word == KW_ARROW) {
        draft_delete(c, open, open + 2);
        draft_replace(c, close, close + 2, ".");
    } else if (inner->kind == TERM_OPERAND &&
               (word_is_one_of(c->at[close + 1].word, ".[") || c->at[close + 1].word == KW_ARROW)) {
        draft_keep_only(c, (struct span){open, close + 1}, inner->span);
    } else if (inner->kind == TERM_BINARY && c->at[inner->sign].word == '+' &&
               f->terms.items[inner->operands[0]].kind == TERM_OPERAND && c->at[close + 1].word == '[' &&
               f->terms.items[f->term_from[close + 2]].precedence >= BINDS_SUM) {
        draft_delete(c, open, open + 1);
        draft_replace(c, inner->sign, inner->sign + 1, "[");
        draft_replace(c, close, close + 2, " + ");
    }
    return c->draft.len;
}

// `&a[0]` is `a`, unless that is a container.
static bool draft_first_address(const struct folder *f, const struct term *term) {
    struct pass_context *c = f->c;
    uint32_t name = term->sign + 1;
    const struct node *array = &c->nodes[names_declaration_of(c->unit, name)];
    if (term->kind != TERM_PREFIX || c->at[term->sign].word != '&' || term->span.end != name + 4 ||
        !token_is(c->tokens, name + 2, "0") || !array->name ||
        (c->at[array->name + 1].word != '[' && c->at[array->name - 1].word != '*'))
        return false;
    draft_keep_only(c, term->span, (struct span){name, name + 1});
    return true;
}

static void fold_term(struct folder *f, uint32_t index) {
    struct pass_context *c = f->c;
    const struct term *term = &f->terms.items[index];
    uint32_t kept;
    if (f->values[index].type) { // a lone name is for inline-values
        if (term->span.end > term->span.first + 1)
            draft_replace(c, term->span.first, term->span.end, literal_of(c, f->values[index]));
        f->is_gone[index] = c->draft.len && emit(c, term->span, 0);
    } else if ((kept = operand_for(f, index))) {
        draft_keep_only(c, term->span, f->terms.items[kept].span);
        for (size_t i = 0, was_offered = emit(c, term->span, 1); was_offered && i < COUNT_OF(term->operands);
             i++)
            f->is_gone[term->operands[i]] = term->operands[i] && term->operands[i] != kept;
    } else if (draft_joined_constants(f, term) || draft_direct_access(f, term) ||
               draft_first_address(f, term)) {
        emit(c, term->span, 3);
    }
}

static struct integer value_of(const struct folder *f, struct span span) {
    uint32_t index = f->term_from[span.first];
    return f->values[f->terms.items[index].span.end == span.end ? index : 0];
}

// Whether `for (int i = A; i < B; i += C)` has one round, and then what A is.
static struct integer only_round_of(const struct folder *f, uint32_t loop, struct span condition) {
    const struct pass_context *c = f->c;
    const struct node *counter = &c->nodes[counter_of(c->unit, loop)];
    const struct term *test = &f->terms.items[f->term_from[condition.first]],
                      *step = &f->terms.items[f->term_from[condition.end + 1]];
    struct integer start = value_of(f, (struct span){counter->value + 1, condition.first - 1}),
                   bound = f->values[test->operands[1]], stride = f->values[step->operands[1]];
    bool steps = step->span.end == step->span.first + 2 && (c->at[step->span.first].word == KW_INCREMENT ||
                                                            c->at[step->span.first + 1].word == KW_INCREMENT);
    stride = steps                                 ? (struct integer){AS_INT, 1}
             : c->at[step->sign].word == KW_ADD_TO ? stride
                                                   : (struct integer){0};
    bool is_single = counter->name && test->sign == condition.first + 1 && c->at[test->sign].word == '<' &&
                     c->at[condition.first].word == c->at[counter->name].word && bound.type && stride.type &&
                     start.value < bound.value && start.value + stride.value >= bound.value;
    return is_single ? start : (struct integer){0};
}

static void fold_control(struct folder *f, uint32_t n) {
    struct pass_context *c = f->c;
    struct span condition = condition_of(c->unit, n);
    if (!condition.end)
        return;
    struct integer value = value_of(f, condition), start = only_round_of(f, n, condition);
    if (value.type)
        draft_known_condition(c, n, value.value);
    else if (start.type)
        draft_single_round(c, n, literal_of(c, start));
    if (c->draft.len && emit(c, condition, 2))
        f->is_gone[f->term_from[condition.first]] = true;
}

static void fold(struct pass_context *c) {
    struct folder f = {c, terms_read(c->unit), .term_from = xcalloc(c->tokens->end + 2, sizeof *f.term_from)};
    f.values = terms_evaluate(c->unit, &f.terms);
    f.is_gone = xcalloc(f.terms.len, sizeof *f.is_gone);
    for (uint32_t i = 1; i < f.terms.len; i++)
        f.term_from[f.terms.items[i].span.first] = i;
    FOR_NODES (n, c)
        fold_control(&f, n);
    for (uint32_t i = (uint32_t)f.terms.len; --i;)
        if (!(f.is_gone[i] |= f.is_gone[f.terms.items[i].parent]))
            fold_term(&f, i);
    free(f.is_gone);
    free(f.values);
    free(f.term_from);
    vec_release(&f.terms);
}

void propose_folding(struct pass_context *c) {
    if (c->runs)
        fold(c);
}

void propose_arithmetic(struct pass_context *c) {
    if (!c->runs)
        fold(c);
}
