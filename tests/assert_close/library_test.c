#include <kerf/assert_close_check.h>
#include <math.h>
#include <stdlib.h>

#include "assert_close/files/tensor_file.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/rng.h"
#include "tests/assert_close/fixtures.h"

static void expect_text(const DLTensor *actual, const DLTensor *expected, const kerf_close_options *options,
                        kerf_verdict verdict, const char *part) {
    kerf_close_report *report;
    ck_assert_int_eq(kerf_assert_close(actual, expected, options, &report), verdict);
    ck_assert_msg(strstr(report->text, part), "no '%s' in:\n%s", part, report->text);
    kerf_close_report_free(report);
}

START_TEST(reports_the_worst_mismatches_and_the_specials) {
    float a[2][4] = {{1, 2.5F, 1000.001F, NAN}, {0.03F, INFINITY, -INFINITY, 1e-6F}};
    float e[2][4] = {{1, 2, 1000, 4}, {0.01F, INFINITY, INFINITY, 0}};
    int64_t shape[] = {2, 4};
    DLTensor actual = tensor_of("float32", a, 2, shape), expected = tensor_of("float32", e, 2, shape);
    kerf_close_report *report;
    ck_assert_int_eq(kerf_assert_close(&actual, &expected, NULL, &report), KERF_NOT_CLOSE);
    ck_assert_str_eq(report->summary, "not close: 4 of 8 elements (50%) mismatch");
    ck_assert(report->max_absolute.error == 0.5 && report->max_absolute.actual == 2.5);
    ck_assert(report->max_absolute.index[0] == 0 && report->max_absolute.index[1] == 1);
    ck_assert_double_eq_tol(report->max_relative.error, 2, 1e-6); // not the infinite one that atol forgives
    ck_assert(report->max_relative.index[0] == 1 && report->max_relative.index[1] == 0);
    ck_assert(report->actual.nan == 1 && report->actual.negative_infinity == 1);
    ck_assert(report->actual.positive_infinity == 1 && report->expected.positive_infinity == 2);
    ck_assert_ptr_nonnull(strstr(report->json, "\"from\":0.10000000000000001,\"to\":1.0,\"count\":1}"));
    kerf_close_report_free(report);
}
END_TEST

START_TEST(counts_ulps) {
    static const struct {
        const char *type;
        uint64_t actual, expected;
        int64_t distance;
    } pairs[] = {
        {"float16", 0x3c02, 0x3bff, 3},
        {"float16", 0x8002, 0x0003, 5},
        {"float16", 0x0401, 0x03fe, 3},
        {"bfloat16", 0x3f81, 0x3f80, 1},
        {"bfloat16", 0x0001, 0x8001, 2},
        {"e4m3", 0x7e, 0xfe, 252},
        {"e5m2", 0x05, 0x02, 3},
        {"float32", 0x7f7fffff, 0xff7fffff, 0xfefffffe},
        {"float32", 0x00800001, 1, 1 << 23},
        {"float64", 0x3ff0000000000004, 0x3fefffffffffffff, 5},
        {"int32", 12, 19, 7},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        DLTensor actual = tensor_of(pairs[i].type, (void *)&pairs[i].actual, 0, NULL);
        DLTensor expected = tensor_of(pairs[i].type, (void *)&pairs[i].expected, 0, NULL);
        kerf_close_options options = KERF_CLOSE_DEFAULTS;
        options.max_ulp = pairs[i].distance;
        kerf_ck_assert_close_with(&actual, &expected, &options);
        options.max_ulp--;
        ck_assert_msg(kerf_assert_close(&actual, &expected, &options, NULL) == KERF_NOT_CLOSE, "pair %zu", i);
    }
}
END_TEST

START_TEST(counts_ulps_in_the_coarser_type_and_never_to_infinity) {
    uint16_t half = 0x3c01, infinity = 0x7c00;
    double reference = 1 - 0x1p-12, largest = 65504;
    DLTensor actual = tensor_of("float16", &half, 0, NULL),
             expected = tensor_of("float64", &reference, 0, NULL);
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.max_ulp = 1;
    expect_text(&actual, &expected, &options, KERF_NOT_CLOSE, "max ULP         1.5\n");
    actual.data = &infinity;
    expected.data = &largest;
    expect_text(&actual, &expected, &options, KERF_NOT_CLOSE, "1 +inf");
}
END_TEST

START_TEST(allows_a_multiple_of_the_baselines_error) {
    float a[] = {1.5F, 2, 3}, b[] = {1, 2.25F, NAN};
    double e[] = {1, 2, 3};
    int64_t shape[] = {3};
    DLTensor actual = tensor_of("float32", a, 1, shape), baseline = tensor_of("float32", b, 1, shape);
    DLTensor expected = tensor_of("float64", e, 1, shape);
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.baseline = &baseline;
    expect_text(&actual, &expected, &options, KERF_CLOSE, "2 * the baseline's error of 0.25");
    options.baseline_factor = 1.99;
    expect_text(&actual, &expected, &options, KERF_NOT_CLOSE, "1 of 3");
    options.atol = 0.01;
    kerf_ck_assert_close_with(&actual, &expected, &options);
}
END_TEST

START_TEST(tells_wide_integers_apart) {
    uint64_t a = UINT64_MAX, e = UINT64_MAX - 2;
    DLTensor actual = tensor_of("uint64", &a, 0, NULL), expected = tensor_of("uint64", &e, 0, NULL);
    expect_text(&actual, &expected, NULL, KERF_NOT_CLOSE, "2 at []: actual 18446744073709551615");
    DLTensor minus_one = tensor_of("int64", &a, 0, NULL);
    expect_text(&minus_one, &actual, NULL, KERF_NOT_CLOSE, "actual -1");
}
END_TEST

START_TEST(names_what_it_cannot_compare) {
    float values[6] = {0};
    int64_t wide[] = {2, 3}, tall[] = {3, 2}, huge[] = {INT64_MAX, 2}, empty[] = {0, 3};
    DLTensor good = tensor_of("float32", values, 2, wide), bad = tensor_of("float32", values, 2, tall);
    expect_text(&bad, &good, NULL, KERF_CANNOT_COMPARE, "actual is [3, 2], expected is [2, 3]");
    bad.shape = huge;
    expect_text(&bad, &good, NULL, KERF_CANNOT_COMPARE, "too many elements");
    expect_text(&good, NULL, NULL, KERF_CANNOT_COMPARE, "expected: the tensor is NULL");
    bad = tensor_of("float32", NULL, 2, wide);
    expect_text(&bad, &good, NULL, KERF_CANNOT_COMPARE, "the data is NULL");
    bad.shape = empty;
    expect_text(&bad, &bad, NULL, KERF_CLOSE, "0 of 0");
    bad.device.device_type = kDLCUDA;
    expect_text(&bad, &good, NULL, KERF_CANNOT_COMPARE, "copy it to the host");
    bad.dtype.code = kDLOpaqueHandle;
    expect_text(&bad, &good, NULL, KERF_CANNOT_COMPARE, "unsupported type");
    expect_text(&good, &good, &(kerf_close_options){0}, KERF_CANNOT_COMPARE, "KERF_CLOSE_DEFAULTS");

    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.check_dtype = true;
    bad = tensor_of("int32", values, 2, wide);
    expect_text(&bad, &good, &options, KERF_NOT_CLOSE, "the types differ");
    options.rtol = NAN;
    expect_text(&good, &good, &options, KERF_CANNOT_COMPARE, "NaN");
}
END_TEST

enum { AXES = 3, ROOM = 1 << 18 };

// Axes in any order, with gaps, some running backwards.
static DLTensor random_layout(struct rng *rng, const char *type, void *storage, int64_t *shape,
                              int64_t *strides) {
    DLTensor tensor = tensor_of(type, storage, AXES, shape);
    tensor.strides = strides;
    int first = (int)rng_below(rng, AXES), direction = 1 + (int)rng_below(rng, 2);
    int64_t stride = 1 + (int64_t)rng_below(rng, 2);
    for (int i = 0; i < AXES; i++) {
        int axis = (first + i * direction) % AXES;
        strides[axis] = rng_below(rng, 4) ? stride : -stride;
        if (strides[axis] < 0)
            tensor.byte_offset += (uint64_t)((shape[axis] - 1) * stride * tensor.dtype.bits / 8);
        stride *= shape[axis] + (int64_t)rng_below(rng, 2);
    }
    return tensor;
}

static void store(const DLTensor *tensor, int64_t position, double value) {
    int64_t offset = 0;
    for (int axis = AXES - 1; axis >= 0; position /= tensor->shape[axis--])
        offset += position % tensor->shape[axis] * tensor->strides[axis];
    char *start = (char *)tensor->data + tensor->byte_offset;
    kerf_from_double(tensor->dtype, &value, start + offset * tensor->dtype.bits / 8, 1);
}

static void check_npy_round_trip(const DLTensor *tensor) {
    char *path = path_join(scratch_dir(), "saved.npy");
    ck_assert(kerf_write_npy(path, tensor, NULL, 0));
    struct tensor_file file;
    struct error error;
    ck_assert_msg(tensor_file_open(&file, path, (struct read_options){0}, &error), "%s", error.message);
    struct tensor *read = &file.tensors.items[0].tensor;
    DLTensor again = tensor_of(read->type->name, (void *)read->data, read->shape.ndim, read->shape.extents);
    kerf_close_options exact = KERF_CLOSE_DEFAULTS;
    exact.max_ulp = 0;
    exact.check_dtype = true;
    kerf_ck_assert_close_with(&again, tensor, &exact);
    tensor_file_close(&file);
    free(path);
}

START_TEST(any_strides_and_types_find_the_planted_errors) {
    static const char *const types[] = {"float64", "float32", "float16", "bfloat16", "e4m3"};
    static double storage[2][ROOM];
    struct rng rng = {(uint64_t)_i};
    int64_t shape[AXES], strides[2][AXES], elements = 1;
    for (int axis = 0; axis < AXES; axis++)
        elements *= shape[axis] = 1 + (int64_t)rng_below(&rng, rng_below(&rng, 3) ? 40 : 2);
    DLTensor actual = random_layout(&rng, types[rng_below(&rng, 5)], storage[0], shape, strides[0]);
    DLTensor expected = random_layout(&rng, types[rng_below(&rng, 5)], storage[1], shape, strides[1]);
    int64_t worst = (int64_t)rng_below(&rng, (uint64_t)elements);
    uint64_t planted = 0;
    for (int64_t i = 0; i < elements; i++) {
        double value = (double)rng_below(&rng, 8), error = i == worst ? 4 : rng_below(&rng, 50) == 0;
        store(&expected, i, value);
        store(&actual, i, value + error);
        planted += error > 0;
    }
    kerf_close_report *report;
    kerf_assert_close(&actual, &expected, NULL, &report);
    const int64_t *index = report->max_absolute.index;
    ck_assert_uint_eq(report->mismatches, planted);
    ck_assert_int_eq((index[0] * shape[1] + index[1]) * shape[2] + index[2], worst);
    kerf_close_report_free(report);
    check_npy_round_trip(&actual);
}
END_TEST

START_TEST(threads_change_nothing) {
    int64_t shape[] = {5, 1000, 1001}, broadcast[] = {0, 0, 0};
    size_t elements = (size_t)5 * 1000 * 1001;
    uint8_t *a = xcalloc(elements, 1), zero = 0;
    for (size_t i = 3; i < elements; i += (size_t)7 * 1001)
        a[i] = 9;
    DLTensor actual = tensor_of("uint8", a, 3, shape), expected = tensor_of("uint8", &zero, 3, shape);
    expected.strides = broadcast;
    kerf_close_report *reports[2];
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    for (int i = 0; i < 2; i++) {
        options.threads = 1 + 2 * i;
        kerf_assert_close(&actual, &expected, &options, &reports[i]);
    }
    ck_assert_uint_eq(reports[0]->mismatches, 715);
    ck_assert(strcmp(reports[0]->json, reports[1]->json) == 0);
    kerf_close_report_free(reports[0]);
    kerf_close_report_free(reports[1]);
    free(a);
}
END_TEST

// Run by the next test, and meant to fail.
START_TEST(asserts_one_is_two) {
    float one = 1, two = 2;
    DLTensor actual = tensor_of("float32", &one, 0, NULL), expected = tensor_of("float32", &two, 0, NULL);
    kerf_ck_assert_close(&actual, &expected);
}
END_TEST

static void expect_failure_of(const TTest *test, const char *part) {
    Suite *suite = suite_create("inner");
    TCase *tests = tcase_create("inner");
    suite_add_tcase(suite, tests);
    tcase_add_test(tests, test);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);
    TestResult **failures = srunner_failures(runner);
    bool failed = srunner_ntests_failed(runner) == 1 && strstr(tr_msg(failures[0]), part);
    free(failures);
    srunner_free(runner);
    ck_assert(failed);
}

START_TEST(the_check_macro_fails_the_test) {
    expect_failure_of(asserts_one_is_two, "actual 1, expected 2");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, reports_the_worst_mismatches_and_the_specials);
    tcase_add_test(tests, counts_ulps);
    tcase_add_test(tests, counts_ulps_in_the_coarser_type_and_never_to_infinity);
    tcase_add_test(tests, allows_a_multiple_of_the_baselines_error);
    tcase_add_test(tests, tells_wide_integers_apart);
    tcase_add_test(tests, names_what_it_cannot_compare);
    tcase_add_loop_test(tests, any_strides_and_types_find_the_planted_errors, 0, 60);
    tcase_add_test(tests, threads_change_nothing);
    tcase_add_test(tests, the_check_macro_fails_the_test);
}
