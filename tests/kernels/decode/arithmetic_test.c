// The small pieces of arithmetic that the decode and append kernels share with the host.
#include <math.h>

#include "assert_close/minifloat.h"
#include "kernels/device/shared/append_params.h"
#include "kernels/device/shared/block_set.h"
#include "kernels/device/shared/e4m3.h"
#include "kernels/reference/element.h"
#include "tests/support/check_main.h"

START_TEST(blocks_are_found_by_rank_at_any_stride) {
    static const int members[] = {0, 1, 31, 32, 63, 200, 201, 223, 224, 5000, BLOCK_SET_CAPACITY - 1};
    enum { MEMBERS = sizeof members / sizeof *members };
    unsigned words[BLOCK_SET_WORDS] = {0};
    for (int i = 0; i < MEMBERS; i++)
        words[members[i] / 32] |= 1U << members[i] % 32;
    for (int first = 0; first < MEMBERS; first++) {
        struct block_cursor cursor = block_cursor_start();
        for (int rank = first; rank < MEMBERS; rank += _i) {
            ck_assert_int_eq(block_with_rank(words, &cursor, rank), members[rank]);
            ck_assert_int_eq(block_with_rank(words, &cursor, rank), members[rank]);
        }
    }
}
END_TEST

START_TEST(e4m3_codes_survive_a_round_trip) {
    for (unsigned code = 0; code < 256; code++) {
        uint8_t byte = (uint8_t)code;
        double expected;
        elements_load(KERF_FP8_E4M3, &byte, 0, &expected, 1);
        if (isnan(expected)) {
            ck_assert(isnan(e4m3_decode(code)));
            ck_assert_uint_eq(e4m3_encode(NAN) & 0x7f, 0x7f);
        } else {
            ck_assert_double_eq(e4m3_decode(code), expected);
            ck_assert_uint_eq(e4m3_encode((float)expected), code);
        }
    }
}
END_TEST

// Every tie is a bfloat16, and its neighbours among floats must round away from it.
START_TEST(e4m3_rounds_as_the_reference_does) {
    for (uint32_t high = 0; high < 1 << 16; high++) {
        for (uint32_t bits = (high << 16) - 1; bits != (high << 16) + 2; bits++) {
            float value = float_from_bits(bits);
            if (isfinite(value) && e4m3_decode(e4m3_encode(value)) != element_round(KERF_FP8_E4M3, value))
                ck_abort_msg("%a becomes 0x%02x", value, e4m3_encode(value));
        }
    }
    ck_assert_uint_eq(e4m3_encode(-INFINITY), 0xfe);
}
END_TEST

START_TEST(rotary_pairs_follow_both_conventions) {
    static const int partners[2][6] = {{3, 4, 5, 0, 1, 2}, {1, 0, 3, 2, 5, 4}};
    static const int angles[2][6] = {{0, 1, 2, 0, 1, 2}, {0, 0, 1, 1, 2, 2}};
    for (int element = 0; element < 6; element++) {
        struct rotary_pair pair = rotary_pair_of(element, 6, _i);
        ck_assert_int_eq(pair.partner, partners[_i][element]);
        ck_assert_int_eq(pair.angle, angles[_i][element]);
        ck_assert_float_eq(pair.sign, pair.partner > element ? -1 : 1);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, blocks_are_found_by_rank_at_any_stride, 1, 5);
    tcase_add_test(tests, e4m3_codes_survive_a_round_trip);
    tcase_add_test(tests, e4m3_rounds_as_the_reference_does);
    tcase_add_loop_test(tests, rotary_pairs_follow_both_conventions, 0, 2);
}
