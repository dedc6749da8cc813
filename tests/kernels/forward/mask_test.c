// The mask arithmetic that the GPU runs, against the definition of each mask.
#include "common/base/rng.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"
#include "tests/support/check_main.h"

struct example {
    kerf_attn_problem problem;
    int kind, seq_q, seq_k;
};

static int maybe(struct rng *rng, int otherwise, int bound) {
    return rng_below(rng, 2) ? otherwise : (int)rng_below(rng, (uint64_t)bound);
}

static struct example random_example(int seed) {
    struct rng rng = {(uint64_t)seed};
    struct example e = {KERF_ATTN_PROBLEM_INIT, MASK_NONE, 0, 0};
    e.seq_q = 1 + (int)rng_below(&rng, 90);
    e.seq_k = (int)rng_below(&rng, 90);
    e.problem.window_left = maybe(&rng, -1, 50);
    e.problem.window_right = maybe(&rng, -1, 20);
    e.problem.chunk = maybe(&rng, 0, 40);
    if (e.problem.window_left >= 0 || e.problem.chunk)
        e.kind = MASK_LOCAL;
    else if (e.problem.window_right >= 0)
        e.kind = MASK_CAUSAL;
    return e;
}

static bool sees(const struct example *e, int query, int key) {
    const kerf_attn_problem *p = &e->problem;
    int position = query + e->seq_k - e->seq_q;
    return key < e->seq_k && (p->window_left < 0 || key >= position - p->window_left) &&
           (p->window_right < 0 || key <= position + p->window_right) &&
           (!p->chunk || (position >= 0 && key / p->chunk == position / p->chunk));
}

static bool holds(struct range range, int value) {
    return value >= range.begin && value < range.end;
}

START_TEST(visible_keys_follow_the_definition) {
    struct example e = random_example(_i);
    struct mask_rule rule = mask_rule_of(&e.problem);
    for (int query = 0; query < e.seq_q; query++) {
        struct range keys = visible_keys(e.kind, &rule, query + e.seq_k - e.seq_q, e.seq_k);
        for (int key = 0; key < e.seq_k + 3; key++)
            if (holds(keys, key) != sees(&e, query, key))
                ck_abort_msg("query %d, key %d", query, key);
    }
}

static void check_tile(const struct example *e, int first, int last, int block_keys) {
    struct mask_rule rule = mask_rule_of(&e->problem);
    int offset = e->seq_k - e->seq_q;
    struct key_blocks blocks =
        visible_blocks(e->kind, &rule, first + offset, last + offset, e->seq_k, block_keys);
    ck_assert(0 <= blocks.all.begin && blocks.all.begin <= blocks.unmasked.begin &&
              blocks.unmasked.begin <= blocks.unmasked.end && blocks.unmasked.end <= blocks.all.end);
    for (int block = 0; block <= e->seq_k / block_keys + 1; block++) {
        int seen = 0;
        for (int query = first; query <= last; query++)
            for (int key = 0; key < block_keys; key++)
                seen += sees(e, query, block * block_keys + key);
        bool whole = seen == (last - first + 1) * block_keys;
        if (holds(blocks.all, block) != (seen > 0) || holds(blocks.unmasked, block) != whole)
            ck_abort_msg("queries %d to %d see %d keys of block %d", first, last, seen, block);
    }
}

START_TEST(a_tile_visits_just_the_blocks_it_sees_and_masks_just_the_partial_ones) {
    struct example e = random_example(_i);
    for (int rows = 1; rows <= 16; rows *= 4)
        for (int first = 0; first < e.seq_q; first += rows)
            check_tile(&e, first, int_min(first + rows, e.seq_q) - 1, 5 + _i % 12);
}

START_TEST(the_longest_sequences_and_windows_do_not_overflow) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.window_left = problem.window_right = problem.chunk = INT32_MAX;
    struct mask_rule rule = mask_rule_of(&problem);
    struct range keys = visible_keys(MASK_LOCAL, &rule, MAX_SEQUENCE + 255, MAX_SEQUENCE);
    ck_assert_int_eq(keys.begin, 0);
    ck_assert_int_eq(keys.end, MAX_SEQUENCE);
    ck_assert_int_le(visible_keys(MASK_LOCAL, &rule, -MAX_SEQUENCE, 1).end, 0);
}

START_TEST(divide_is_exact) {
    struct rng rng = {1};
    for (int i = 0; i < 200000; i++) {
        int value = 1 + (int)rng_below(&rng, 1ULL << rng_below(&rng, 31));
        int multiple = (int)rng_below(&rng, INT32_MAX) / value * value;
        int numbers[] = {multiple, int_max(multiple - 1, 0), INT32_MAX};
        for (int k = 0; k < 3; k++)
            if (divide(numbers[k], divisor_make(value)) != numbers[k] / value)
                ck_abort_msg("%d / %d", numbers[k], value);
    }
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, visible_keys_follow_the_definition, 0, 150);
    tcase_add_loop_test(tests, a_tile_visits_just_the_blocks_it_sees_and_masks_just_the_partial_ones, 0, 150);
    tcase_add_test(tests, the_longest_sequences_and_windows_do_not_overflow);
    tcase_add_test(tests, divide_is_exact);
}
