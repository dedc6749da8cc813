// Each classic mistake is planted in random values, with and without noise, and must be named. Other bugs
// must not.
#include <math.h>

#include "assert_close/compare/comparison.h"
#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "tests/assert_close/fixtures.h"

enum { HEADS = 6, ROWS = 20, COLUMNS = 20, ELEMENTS = HEADS * ROWS * COLUMNS };

static double expected[HEADS][ROWS][COLUMNS], actual[HEADS][ROWS][COLUMNS];

static double planted(int bug, int h, int r, int c) {
    static const int heads[HEADS] = {0, 3, 1, 4, 5, 2};
    int flat = (h * ROWS + r) * COLUMNS + c;
    double right = expected[h][r][c];
    const double values[] = {
        right * -0.125,
        right + 0.5,
        2 * right + 1,
        expected[h][c][r],
        expected[flat / COLUMNS % HEADS][flat / COLUMNS / HEADS][c],
        expected[flat % HEADS][flat / HEADS % ROWS][flat / HEADS / ROWS],
        r ? expected[h][r - 1][c] : 0,
        expected[h][r][(c + 3) % COLUMNS],
        expected[h][r][(c + COLUMNS / 2) % COLUMNS],
        expected[h][r][c / 2 + c % 2 * COLUMNS / 2],
        expected[h][r][2 * c % COLUMNS + 2 * c / COLUMNS],
        expected[h][r ^ 1][c],
        expected[HEADS - 1 - h][r][c],
        expected[heads[h]][r][c],
        expected[h][(r + c) % ROWS][c],
        // None of these is a classic.
        r < 16 ? right : 0,
        h == 2 ? 2 * right : right,
        right * (1 + r),
        right + sin(flat * flat),
        7,
        NAN,
        right,
    };
    return values[bug];
}

static const char *const hints[] = {
    "times a factor of -0.12",
    "plus an offset of 0.",
    ", plus an offset of",
    "actual is expected with axes 1 and 2 transposed",
    "actual is expected with axes 0 and 1 transposed, then reshaped from [20, 6, 20]",
    "actual is expected with axes 0 and 2 transposed, then reshaped",
    "shifted by 1 along axis 1: actual[i] is expected[i - 1]",
    "shifted by -3 along axis 2, wrapping around",
    "halves swapped along axis 2",
    "halves interleaved along axis 2",
    "(de-interleaved) along axis 2",
    "neighbours swapped along axis 1",
    "reversed along axis 0",
    "axis 0 permuted: from index 0 on, it has expected's [0, 3, 1, 4, 5, 2]",
    "the same values as expected",
    NULL,
    NULL,
    NULL,
    NULL,
    NULL,
    NULL,
    NULL,
};

static struct tensor tensor_at(const void *values, struct shape shape) {
    struct tensor tensor = {.type = dtype_from_name("float64", NULL), .data = values, .shape = shape};
    tensor_pack_strides(&tensor, false);
    return tensor;
}

static struct comparison compare_as(struct shape actual_shape, struct shape expected_shape) {
    struct tensor a = tensor_at(actual, actual_shape), e = tensor_at(expected, expected_shape);
    return compare_tensors(&a, &e, NULL, &(kerf_close_options)KERF_CLOSE_DEFAULTS);
}

static void plant(int bug, double noise) {
    struct rng rng = {(uint64_t)bug};
    for (int i = 0; i < ELEMENTS; i++)
        expected[i / COLUMNS / ROWS][i / COLUMNS % ROWS][i % COLUMNS] = 4 * rng_unit(&rng) - 2;
    for (int i = 0; i < ELEMENTS; i++) {
        int h = i / COLUMNS / ROWS, r = i / COLUMNS % ROWS, c = i % COLUMNS;
        actual[h][r][c] = planted(bug, h, r, c) + noise * (rng_unit(&rng) - 0.5);
    }
}

START_TEST(names_the_planted_mistake_and_no_other) {
    const char *hint = hints[_i / 2];
    if (_i % 2 && hint && strstr(hint, "same values")) // which noise hides
        hint = NULL;
    plant(_i / 2, _i % 2 * 0.004);
    struct shape shape = {3, {HEADS, ROWS, COLUMNS}};
    struct comparison comparison = compare_as(shape, shape);
    const char *text = comparison.mistake.text;
    ck_assert_msg(hint ? text && strstr(text, hint) : !text, "bug %d: %s", _i / 2, text ? text : "no hint");
    comparison_release(&comparison);
}
END_TEST

static void expect_cause(struct shape actual_shape, struct shape expected_shape, const char *ending) {
    struct comparison comparison = compare_as(actual_shape, expected_shape);
    ck_assert_int_eq(comparison.verdict, KERF_CANNOT_COMPARE);
    ck_assert_str_eq(strrchr(comparison.cause, ']') + 1, ending);
    comparison_release(&comparison);
}

START_TEST(explains_shapes_that_differ) {
    struct shape shape = {3, {HEADS, ROWS, COLUMNS}}, swapped = {3, {ROWS, HEADS, COLUMNS}};
    plant(4, 0);
    expect_cause(swapped, shape, "; actual is expected with axes 0 and 1 transposed");
    expect_cause((struct shape){4, {HEADS, 1, ROWS, COLUMNS}}, shape, "; only axes of size 1 differ");
    plant(COUNT_OF(hints) - 1, 0);
    expect_cause(swapped, shape, "; actual is expected reshaped");
    plant(COUNT_OF(hints) - 1, 100);
    expect_cause(swapped, shape, "");
}
END_TEST

START_TEST(measures_at_any_scale) {
    static const float scales[][2] = {{1, 1}, {1e30F, 1e30F}, {1e-30F, 1e-30F}, {1e-9F, 1}, {1, 1e-9F}};
    float x = scales[_i][0], y = scales[_i][1], values[][2] = {{3 * x, 4 * x}, {4 * y, 3 * y}};
    int64_t shape[] = {2};
    struct tensor tensors[2];
    for (int side = 0; side < 2; side++) {
        DLTensor tensor = tensor_of("float32", values[side], 1, shape);
        ck_assert(tensor_from_dlpack(&tensor, &tensors[side], NULL));
    }
    struct comparison comparison =
        compare_tensors(&tensors[0], &tensors[1], NULL, &(kerf_close_options)KERF_CLOSE_DEFAULTS);
    ck_assert_double_eq_tol(comparison.relative_l2 * 5 * y / hypotf(3 * x - 4 * y, 4 * x - 3 * y), 1, 1e-6);
    ck_assert_double_eq_tol(comparison.cosine, 24.0 / 25, 1e-6);
    comparison_release(&comparison);
}
END_TEST

START_TEST(measures_the_finite_pairs) {
    const double a[] = {3e30, 4e30, NAN, 1}, e[] = {4e30, 3e30, 1, INFINITY};
    struct tensor x = tensor_at(a, (struct shape){1, {4}}), y = tensor_at(e, x.shape);
    struct comparison comparison = compare_tensors(&x, &y, NULL, &(kerf_close_options)KERF_CLOSE_DEFAULTS);
    ck_assert_double_eq_tol(comparison.relative_l2, sqrt(2) / 5, 1e-15);
    ck_assert_double_eq_tol(comparison.cosine, 24.0 / 25, 1e-15);
    comparison_release(&comparison);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_the_planted_mistake_and_no_other, 0, 2 * COUNT_OF(hints));
    tcase_add_test(tests, explains_shapes_that_differ);
    tcase_add_loop_test(tests, measures_at_any_scale, 0, 5);
    tcase_add_test(tests, measures_the_finite_pairs);
}
