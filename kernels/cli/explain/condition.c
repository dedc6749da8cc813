#include "kernels/cli/explain/condition.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

static const char *const size_names[SIZES] = {"seq_k", "seq_q",      "seq_k - seq_q", "heads / kv_heads",
                                              "batch", "heads",      "kv_heads",      "dim",
                                              "dim_v", "dim - dim_v"};

// Plainer words for some clauses.
static const struct {
    struct clause clause;
    const char *text;
} size_phrases[] = {
    {{SIZE_EXTRA_KEYS, IS_UNEQUAL, 0}, "seq_q differs from seq_k"},
    {{SIZE_EXTRA_KEYS, IS_EQUAL, 0}, "seq_q equals seq_k"},
    {{SIZE_EXTRA_KEYS, IS_ABOVE, 0}, "seq_q is less than seq_k"},
    {{SIZE_EXTRA_KEYS, IS_BELOW, 0}, "seq_q is more than seq_k"},
    {{SIZE_EXTRA_KEYS, IS_ABOVE, -1}, "seq_q is at most seq_k"},
    {{SIZE_EXTRA_KEYS, IS_BELOW, 1}, "seq_q is at least seq_k"},
    {{SIZE_GROUP, IS_ABOVE, 1}, "query heads share a KV head"},
    {{SIZE_EXTRA_DIM, IS_UNEQUAL, 0}, "dim_v differs from dim"},
    {{SIZE_RAGGED, IS_UNEQUAL, 0}, "the sequences differ in length"},
    {{SIZE_RAGGED, IS_EQUAL, 0}, "the sequences have one length"},
};

static const struct {
    const char *key, *with, *without;
} key_phrases[] = {
    {"causal", "the mask is causal", "the mask is not causal"},
    {"left", "the window has a left side", "the window has no left side"},
    {"right", "the window has a right side", "the window has no right side"},
    {"lens_q", "the queries are packed (varlen)", "the queries are not packed"},
    {"lens_k", "the keys' lengths are in a tensor", "the keys' lengths are not in a tensor"},
    {"layout", "the tensors are not contiguous", "the tensors are contiguous"},
    {"scale", "softmax_scale is given", "softmax_scale is not given"},
    {"cache", "k and v are a cache", "k and v are no cache"},
    {"page", "the cache is paged", "there are no pages"},
    {"append", "keys are appended", "no keys are appended"},
    {"q_gain", "q is scaled (q_gain)", "q has its usual size"},
};

double quantity_in(const struct observation *seen, int sequence, int quantity) {
    if (quantity < SIZES)
        return size_in(&seen->shape, sequence, quantity);
    // Several other words imply this one.
    if (str_equal(case_key_name(quantity - SIZES), "cache"))
        return (seen->shape.problem.features & KERF_ATTN_CACHE) != 0;
    return case_key_value(&seen->words, quantity - SIZES);
}

void case_set_quantity(struct attn_case *c, int quantity, double value) {
    if (quantity < SIZES)
        case_set_size(c, quantity, (int)value);
    else
        case_set_key(c, quantity - SIZES, value);
}

bool clause_accepts(struct clause clause, double value) {
    int exponent;
    switch (clause.relation) {
    case IS_ABOVE:
        return value > clause.number;
    case IS_BELOW:
        return value < clause.number;
    case IS_EQUAL:
        return value == clause.number;
    case IS_UNEQUAL:
        return value != clause.number;
    case IS_MULTIPLE:
        return fmod(value, clause.number) == 0;
    case IS_NO_MULTIPLE:
        return fmod(value, clause.number) != 0;
    case IS_ONE_PAST:
        return fmod(value, clause.number) == 1;
    case IS_NO_POWER:
        return frexp(value, &exponent) != 0.5 || value < clause.number;
    }
    BUG("an unknown relation");
}

bool condition_holds(const struct condition *condition, const struct observation *seen) {
    for (int sequence = 0; sequence < seen->shape.batch; sequence++) {
        const struct clause *clause = condition->clauses, *end = clause + condition->count;
        while (clause < end && clause_accepts(*clause, quantity_in(seen, sequence, clause->quantity)))
            clause++;
        if (clause == end)
            return true;
        if (clause->quantity > SIZE_EXTRA_KEYS) // the same for every sequence
            return false;
    }
    return false;
}

bool any_condition_holds(const condition_vec *conditions, const struct observation *seen) {
    for (size_t i = 0; i < conditions->len; i++)
        if (condition_holds(&conditions->items[i], seen))
            return true;
    return false;
}

static void describe_comparison(const char *name, struct clause clause, struct strbuf *out) {
    static const char *const verbs[] = {"is more than",
                                        "is less than",
                                        "is",
                                        "is not",
                                        "is a multiple of",
                                        "is not a multiple of",
                                        "is one more than a multiple of"};
    if (clause.relation == IS_NO_POWER && clause.number > 0)
        strbuf_addf(out, "%s is below %g or not a power of two", name, clause.number);
    else if (clause.relation == IS_NO_POWER)
        strbuf_addf(out, "%s is not a power of two", name);
    else if (clause.number == 2 && (clause.relation == IS_MULTIPLE || clause.relation == IS_NO_MULTIPLE))
        strbuf_addf(out, "%s is %s", name, clause.relation == IS_MULTIPLE ? "even" : "odd");
    else
        strbuf_addf(out, "%s %s %g", name, verbs[clause.relation], clause.number);
}

static void describe_presence(size_t key, bool is_present, struct strbuf *out) {
    const char *name = case_key_name(key);
    for (size_t i = 0; i < COUNT_OF(key_phrases); i++) {
        if (str_equal(name, key_phrases[i].key)) {
            strbuf_add_str(out, is_present ? key_phrases[i].with : key_phrases[i].without);
            return;
        }
    }
    if (case_key_kind(key) == KEY_CHOICE)
        strbuf_addf(out, "%s is %s%s", name, is_present ? "not " : "",
                    case_key_choice(key, (int)case_key_default(key)));
    else
        strbuf_addf(out, "%s is %sset", name, is_present ? "" : "not ");
}

static void describe_clause(struct clause clause, struct strbuf *out) {
    for (size_t i = 0; i < COUNT_OF(size_phrases); i++) {
        struct clause known = size_phrases[i].clause;
        if (known.quantity == clause.quantity && known.relation == clause.relation &&
            known.number == clause.number) {
            strbuf_add_str(out, size_phrases[i].text);
            return;
        }
    }
    if (clause.quantity < SIZES) {
        describe_comparison(size_names[clause.quantity], clause, out);
        return;
    }
    size_t key = clause.quantity - SIZES;
    bool is_equality = clause.relation == IS_EQUAL || clause.relation == IS_UNEQUAL;
    if (is_equality && clause.number == case_key_default(key))
        describe_presence(key, clause.relation == IS_UNEQUAL, out);
    else if (case_key_kind(key) == KEY_CHOICE)
        strbuf_addf(out, "%s is %s", case_key_name(key), case_key_choice(key, (int)clause.number));
    else
        describe_comparison(case_key_name(key), clause, out);
}

void condition_describe(const struct condition *condition, struct strbuf *out) {
    for (int i = 0; i < condition->count; i++) {
        strbuf_add_str(out, !i ? "" : i + 1 < condition->count ? ", " : " and ");
        describe_clause(condition->clauses[i], out);
    }
}
