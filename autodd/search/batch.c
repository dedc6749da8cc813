#include "autodd/search/batch.h"

#include <string.h>

#include "common/base/alloc.h"

// Below this chance, an edit only spoils a batch.
#define LEAST_BATCHED_CHANCE 0.3

static double yield_of(double chance, double gain, double success_cost) {
    return chance * gain / (1 + chance * (success_cost - 1));
}

// What an edit adds to a batch, for the risk that it brings.
static double worth(const struct option *option) {
    return option->gain * option->chance / (1 - option->chance);
}

static int worthiest_first(const void *left, const void *right) {
    const struct option *a = left, *b = right;
    if (worth(a) != worth(b))
        return worth(a) > worth(b) ? -1 : 1;
    // Neighbours tend to share a fate, and the end of a file depends on its start.
    uint32_t x = a->edit->replacements->start, y = b->edit->replacements->start;
    return (x < y) - (x > y);
}

// A byte for each byte of each file.
static char **blank_map(const struct candidate *base) {
    char **map = xcalloc(base->files.len, sizeof *map), *bytes = xcalloc(base->cost.bytes + 1, 1);
    map[0] = bytes;
    for (size_t i = 1; i < base->files.len; i++)
        map[i] = map[i - 1] + base->files.items[i - 1]->len;
    return map;
}

static void free_map(char **map) {
    free(map[0]);
    free(map);
}

static bool is_free(char *const *taken, const struct edit *edit) {
    for (uint32_t i = 0; i < edit->count; i++) {
        const struct replacement *change = &edit->replacements[i];
        if (change->kind <= REPLACE_LIST_ITEM &&
            memchr(taken[change->file] + change->start, 1, change->end - change->start))
            return false;
    }
    return true;
}

// Marks the edit's bytes as taken, unless some already are.
static bool claim(char *const *taken, const struct edit *edit) {
    if (!is_free(taken, edit))
        return false;
    for (uint32_t i = 0; i < edit->count; i++) {
        const struct replacement *change = &edit->replacements[i];
        if (change->kind <= REPLACE_LIST_ITEM)
            memset(taken[change->file] + change->start, 1, change->end - change->start);
    }
    return true;
}

void batch_merge(option_vec *proven, option_vec *options, const struct candidate *base, edit_set *merge) {
    merge->len = 0;
    if (!proven->len)
        return;
    char **taken = blank_map(base);
    vec_sort(proven, worthiest_first);
    for (size_t i = 0; i < proven->len; i++)
        if (claim(taken, proven->items[i].edit))
            vec_push(merge, proven->items[i].edit);
    size_t kept = 0;
    for (size_t i = 0; i < options->len; i++)
        if (is_free(taken, options->items[i].edit))
            options->items[kept++] = options->items[i];
    options->len = kept;
    free_map(taken);
}

// Moves the options that may join a batch to the front, and returns how many there are.
static size_t gather_batchable(option_vec *options, bool exact) {
    size_t count = 0;
    for (size_t i = 0; i < options->len; i++) {
        struct option option = options->items[i];
        if (option.chance < (option.edit->alone ? 0.9 : LEAST_BATCHED_CHANCE) || !option.edit->count ||
            option.edit->exact != exact)
            continue;
        options->items[i] = options->items[count];
        options->items[count++] = option;
    }
    return count;
}

static double grow_batch(struct option *options, size_t count, const struct candidate *base,
                         double success_cost, edit_set *batch) {
    qsort(options, count, sizeof *options, worthiest_first);
    char **taken = blank_map(base);
    double chance = 1, gain = 0, yield = 0;
    for (size_t i = 0; i < count; i++) {
        double grown = yield_of(chance * options[i].chance, gain + options[i].gain, success_cost);
        if (grown <= yield || !claim(taken, options[i].edit))
            continue;
        vec_push(batch, options[i].edit);
        chance *= options[i].chance;
        gain += options[i].gain;
        yield = grown;
    }
    free_map(taken);
    return yield;
}

double batch_choose(option_vec *options, const struct candidate *base, double success_cost, edit_set *batch) {
    double best = 0;
    batch->len = 0;
    for (size_t i = 0; i < options->len; i++) {
        double yield = yield_of(options->items[i].chance, options->items[i].gain, success_cost);
        if (yield > best) {
            best = yield;
            batch->len = 0;
            vec_push(batch, options->items[i].edit);
        }
    }
    for (int exact = 0; exact < 2; exact++) {
        edit_set grown = {0};
        size_t count = gather_batchable(options, exact);
        double yield = count > 1 ? grow_batch(options->items, count, base, success_cost, &grown) : 0;
        if (yield >= best) {
            best = yield;
            vec_release(batch);
            *batch = grown;
        } else {
            vec_release(&grown);
        }
    }
    return best;
}
