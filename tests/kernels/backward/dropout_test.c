// The statistics of the dropout mask. Every bound is five standard deviations, and the seeds are fixed.
#include "kernels/device/shared/dropout.h"

#include <math.h>

#include "common/base/alloc.h"
#include "tests/support/check_main.h"

enum { SIDE = 512, WEIGHTS = SIDE * SIDE };

static double bound(double probability, int draws) {
    return 5 * sqrt(probability * (1 - probability) / draws);
}

START_TEST(weights_are_dropped_at_the_given_rate) {
    static const float rates[] = {0.001f, 0.1f, 0.5f, 0.97f};
    struct dropout_rule rule = dropout_rule_make(rates[_i], 1, 0);
    struct random_words stream = dropout_stream(&rule, 0, 0);
    int dropped = 0;
    for (int i = 0; i < WEIGHTS; i++)
        dropped += !dropout_keeps(&rule, stream, i / SIDE, i % SIDE);
    ck_assert_double_eq_tol((double)dropped / WEIGHTS, rates[_i], bound(rates[_i], WEIGHTS));
    ck_assert_float_eq_tol(rule.scale * (1 - rates[_i]), 1, 1e-6);
}
END_TEST

START_TEST(every_row_and_column_gets_its_share) {
    struct dropout_rule rule = dropout_rule_make(0.3f, 0, 0);
    struct random_words stream = dropout_stream(&rule, 0, 0);
    for (int line = 0; line < SIDE; line++) {
        int in_row = 0, in_column = 0;
        for (int i = 0; i < SIDE; i++) {
            in_row += !dropout_keeps(&rule, stream, line, i);
            in_column += !dropout_keeps(&rule, stream, i, line);
        }
        ck_assert_double_eq_tol((double)in_row / SIDE, 0.3, bound(0.3, SIDE));
        ck_assert_double_eq_tol((double)in_column / SIDE, 0.3, bound(0.3, SIDE));
    }
}
END_TEST

static const struct {
    int seed, offset, batch, head, query, key;
} neighbours[] = {
    {.seed = 1},
    {.offset = 1},
    {.seed = 1, .offset = -1},
    {.batch = 1},
    {.head = 1},
    {.query = 1},
    {.query = 8},
    {.query = 16},
    {.query = 1 << 20},
    {.key = 1},
    {.key = 8},
    {.key = 16},
    {.key = 1 << 20},
    {.query = 1, .key = 1},
    {.query = 8, .key = 8},
};

START_TEST(neighbouring_masks_agree_only_by_chance) {
    struct dropout_rule rule = dropout_rule_make(0.5f, 7, 4), other = rule;
    other.seed += (unsigned long long)neighbours[_i].seed;
    other.offset += (unsigned long long)neighbours[_i].offset;
    struct random_words stream = dropout_stream(&rule, 0, 0);
    struct random_words other_stream = dropout_stream(&other, neighbours[_i].batch, neighbours[_i].head);
    int agreed = 0;
    for (int i = 0; i < WEIGHTS; i++)
        agreed += dropout_keeps(&rule, stream, i / SIDE, i % SIDE) ==
                  dropout_keeps(&other, other_stream, i / SIDE + neighbours[_i].query,
                                i % SIDE + neighbours[_i].key);
    ck_assert_double_eq_tol((double)agreed / WEIGHTS, 0.5, bound(0.5, WEIGHTS));
}
END_TEST

START_TEST(each_bit_of_a_counter_flips_each_bit_of_a_draw_half_of_the_time) {
    enum { DRAWS = 4096 };
    int flips[64] = {0}, bit = 1 << _i / 2;
    for (int i = 0; i < DRAWS; i++) {
        struct random_words a = dropout_square((struct random_words){0, 0}, i / 64, i % 64);
        struct random_words b =
            dropout_square((struct random_words){0, 0}, i / 64 + _i % 2 * bit, i % 64 + !(_i % 2) * bit);
        for (int k = 0; k < 64; k++)
            flips[k] += (k < 32 ? a.low ^ b.low : a.high ^ b.high) >> k % 32 & 1;
    }
    for (int k = 0; k < 64; k++)
        ck_assert_double_eq_tol((double)flips[k] / DRAWS, 0.5, bound(0.5, DRAWS));
}
END_TEST

START_TEST(the_state_on_the_device_adds_to_seed_and_offset) {
    static const unsigned long long state[] = {5, 40};
    struct dropout_rule whole = dropout_rule_make(0.5f, 7, 44), parts = dropout_rule_make(0.5f, 2, 4);
    parts.state = state;
    ck_assert_uint_eq(dropout_stream(&parts, 1, 2).low, dropout_stream(&whole, 1, 2).low);
    ck_assert_uint_eq(dropout_stream(&parts, 1, 2).high, dropout_stream(&whole, 1, 2).high);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, weights_are_dropped_at_the_given_rate, 0, 4);
    tcase_add_test(tests, every_row_and_column_gets_its_share);
    tcase_add_loop_test(tests, neighbouring_masks_agree_only_by_chance, 0, COUNT_OF(neighbours));
    tcase_add_loop_test(tests, each_bit_of_a_counter_flips_each_bit_of_a_draw_half_of_the_time, 0, 2 * 26);
    tcase_add_test(tests, the_state_on_the_device_adds_to_seed_and_offset);
}
