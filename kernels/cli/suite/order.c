#include "kernels/cli/suite/order.h"

#include <string.h>

#include "common/base/alloc.h"
#include "kernels/cli/suite/workload.h"

enum { CASES_A_FEATURE = 2, MAX_VARIANTS = 16 };

struct entry {
    size_t index;
    int rank; // what is sorted by, before the size
    double elements;
    bool is_large;
};

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->elements != b->elements)
        return a->elements < b->elements ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

// Its rank is the number of its features.
static struct entry entry_for(const struct attn_case *c, size_t index) {
    struct entry entry = {.index = index};
    struct shape shape;
    if (!shape_init(&shape, c, NULL))
        BUG("a listed case has no shape");
    entry.elements =
        ((double)shape.total_q * c->heads + (double)shape.total_k * shape.problem.kv_heads) * c->dim;
    entry.is_large = shape_needs_sampling(&shape, c);
    // An empty case shows little of its features.
    entry.rank = shape.total_q && shape.total_k ? 0 : (int)case_key_count();
    for (size_t key = 0; key < case_key_count(); key++)
        entry.rank += key_is_feature(key) && case_has_key(c, key);
    shape_release(&shape);
    return entry;
}

// Settings of a key that may well take different paths through a kernel.
static int variant_of(const struct attn_case *c, size_t key) {
    int value = (int)case_key_value(c, key);
    if (case_key_kind(key) == KEY_INT)
        return value <= 1 ? 0 : value & (value - 1) ? 1 : 2;
    return case_key_kind(key) == KEY_CHOICE ? value % MAX_VARIANTS : 0;
}

size_t *order_for_early_failures(const case_list *cases) {
    struct entry *entries = xcalloc(cases->len + 1, sizeof *entries);
    int(*uses)[2][MAX_VARIANTS] = xcalloc(case_key_count(), sizeof *uses);
    for (size_t i = 0; i < cases->len; i++)
        entries[i] = entry_for(&cases->items[i].words, i);
    qsort(entries, cases->len, sizeof *entries, compare_entries);
    for (struct entry *entry = entries; entry < entries + cases->len; entry++) {
        const struct attn_case *c = &cases->items[entry->index].words;
        bool is_early = false;
        for (size_t key = 0; !entry->is_large && key < case_key_count(); key++)
            is_early |=
                case_has_key(c, key) && uses[key][c->backward][variant_of(c, key)]++ < CASES_A_FEATURE;
        // Gradients take longer to compile, and a forward failure is the simpler one.
        entry->rank = is_early ? c->backward : 2;
    }
    qsort(entries, cases->len, sizeof *entries, compare_entries);
    size_t *order = xcalloc(cases->len + 1, sizeof *order);
    for (size_t i = 0; i < cases->len; i++)
        order[i] = entries[i].index;
    free(entries);
    free(uses);
    return order;
}
