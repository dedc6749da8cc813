#include "kernels/cli/subject/conventions.h"

#include <math.h>

#include "common/base/str.h"

static const char *const names[CONVENTIONS] = {"causal-corner", "layout", "lse", "empty-lse"};
const char *const convention_choices[CONVENTIONS][MAX_CONVENTION_CHOICES + 1] = {
    {"bottom-right", "top-left"}, {"bshd", "bhsd"}, {"natural", "log2", "none"}, {"-inf", "inf", "0", "any"}};

const char *convention_name(enum convention which) {
    return names[which];
}

bool conventions_set(struct conventions *conventions, const char *name, const char *choice,
                     struct error *error) {
    int which = str_index(names, CONVENTIONS, name);
    if (which < 0)
        return error_set(error, "there is no convention '%s'", name);
    struct strbuf known = {0};
    bool found = false;
    for (int i = 0; convention_choices[which][i]; i++) {
        strbuf_addf(&known, "%s%s", i ? ", " : "", convention_choices[which][i]);
        if (str_equal(choice, convention_choices[which][i])) {
            conventions->choices[which] = i;
            conventions->is_given[which] = found = true;
        }
    }
    if (!found)
        error_set(error, "--%s is one of %s, not '%s'", name, strbuf_text(&known), choice);
    strbuf_release(&known);
    return found;
}

void conventions_add_options(const struct conventions *conventions, struct strbuf *out) {
    for (int which = 0; which < CONVENTIONS; which++)
        if (conventions->is_given[which])
            strbuf_addf(out, " --%s %s", names[which],
                        convention_choices[which][conventions->choices[which]]);
}

struct attn_case conventions_adapt_case(const struct conventions *conventions, struct attn_case c) {
    // The kernel's own order of axes is the plain one, and the other a test of its strides. Packed rows have
    // one order only.
    bool is_packed = c.lens_q[0];
    if (conventions->choices[CONVENTION_LAYOUT] == AXES_BHSD && !is_packed && c.layout <= LAYOUT_BHSD)
        c.layout = c.layout == LAYOUT_BSHD ? LAYOUT_BHSD : LAYOUT_BSHD;
    if (conventions->choices[CONVENTION_LSE] == LSE_NONE && !c.backward)
        c.no_lse = true;
    return c;
}

static void adapt_lse(const struct conventions *conventions, struct expectation *lse) {
    static const double empty_values[] = {-INFINITY, INFINITY, 0, -INFINITY};
    int empty = conventions->choices[CONVENTION_EMPTY_LSE];
    double factor = conventions->choices[CONVENTION_LSE] == LSE_LOG2 ? M_LOG2E : 1;
    for (size_t i = 0; i < lse->rows.len; i++) {
        bool is_empty = lse->exact[i] == -INFINITY;
        lse->exact[i] = is_empty ? empty_values[empty] : factor * lse->exact[i];
        lse->naive[i] = is_empty ? empty_values[empty] : factor * lse->naive[i];
    }
    lse->atol *= factor;
    lse->any_where_infinite = empty == EMPTY_ANY;
}

void conventions_adapt_expected(const struct conventions *conventions, struct expected *expected) {
    for (size_t i = 0; i < expected->count; i++)
        if (str_equal(expected->results[i].name, "lse"))
            adapt_lse(conventions, &expected->results[i]);
}
