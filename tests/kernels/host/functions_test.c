// The user's functions on the host: what is refused, what is shared, and what the compiler says.
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/toolchain/nvrtc.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/functions/extras.h"
#include "kernels/host/jit.h"
#include "kernels/host/problem.h"
#include "tests/support/check_main.h"

static struct error error;
static kerf_attn_problem problem;

static bool normalize(const char *score, const char *mask, kerf_extra extra) {
    kerf_attn_functions functions = {sizeof functions, score, mask, &extra, 1};
    kerf_attn_problem given = KERF_ATTN_PROBLEM_INIT;
    given.features = KERF_ATTN_BACKWARD;
    given.dtype = KERF_BF16;
    given.max_batch = 4;
    given.max_seq_q = given.max_seq_k = 4096;
    given.heads = 8;
    given.head_dim = 64;
    given.functions = &functions;
    return problem_normalize(&given, &problem, &error) == KERF_OK;
}

static void expect_words(bool succeeded, const char *words) {
    ck_assert(!succeeded);
    ck_assert_msg(strstr(error.message, words), "'%s' lacks '%s'", error.message, words);
}

static const kerf_extra table = {"table", KERF_ELEMENT_FLOAT16, .dims = 2, .differentiable = 1};
static const kerf_extra width = {"width", KERF_ELEMENT_INT32, .dims = 0};
static const char BIAS[] = "return score + table(h, k);";

START_TEST(bad_declarations_are_refused) {
    expect_words(normalize(BIAS, NULL, (kerf_extra){.name = "seq_k"}), "extras[0]: its name");
    expect_words(normalize(BIAS, NULL, (kerf_extra){.name = "a;b"}), "extras[0]: its name");
    expect_words(normalize(BIAS, NULL, (kerf_extra){.name = "a", .dims = 6}), "dims is 6");
    expect_words(normalize(BIAS, NULL, (kerf_extra){"a", KERF_ELEMENT_INT8, 1, 1}), "differentiable");
    expect_words(normalize(NULL, NULL, width), "neither a score nor a mask");
}

START_TEST(bad_values_are_refused) {
    static _Alignas(float) char memory[8];
    kerf_extra_value good = {memory, (float *)memory, {8, 100}, {100, 1}, 0}, bad = good;
    ck_assert(normalize(BIAS, NULL, table) && extras_check_values(&problem, &good, &error));
    expect_words(extras_check_values(&problem, NULL, &error), "extras is NULL");
    bad.gradient = NULL;
    expect_words(extras_check_values(&problem, &bad, &error), "extras[0] (table): gradient is NULL");
    bad.strides[0] = 1LL << 31;
    expect_words(extras_check_values(&problem, &bad, &error), "strides[0]");
    bad.sizes[0] = 0;
    expect_words(extras_check_values(&problem, &bad, &error), "sizes[0] is 0");
    ck_assert(normalize(NULL, "return k < width;", width));
    expect_words(extras_check_values(&problem, &(kerf_extra_value){.number = 0.5}, &error), "number is 0.5");
}

START_TEST(a_problem_keeps_one_copy_of_equal_functions) {
    char text[] = "return k < width;";
    ck_assert(normalize(NULL, text, width));
    const kerf_attn_functions *first = problem.functions;
    text[9] = '>';
    ck_assert(normalize(NULL, text, width) && problem.functions != first);
    ck_assert(normalize(NULL, "return k < width;", width) && problem.functions == first);
    ck_assert_str_eq(first->mask, "return k < width;");
}

START_TEST(blocks_are_classified_only_for_the_indices_that_a_mask_names) {
    const struct {
        const char *mask;
        size_t copies;
    } rows[] = {{"return abs(q - k) < width;", 1}, {"return k < width * b;", 4}, {"return k < h+b;", 32}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ck_assert(normalize(NULL, rows[i].mask, width));
        ck_assert_uint_eq(classify_workspace_bytes(&problem), rows[i].copies * 32 * 32);
    }
}

static bool compiles(const char *score, const char *mask) {
    struct gpu gpu;
    struct cubin cubin = {0};
    enum jit_origin origin;
    ck_assert(normalize(score, mask, table) && gpu_describe("sm_80", &gpu, &error));
    struct kernel_spec spec = classify_spec(&problem, &gpu);
    bool compiled = jit_compile(&spec, &cubin, &origin, &error) == KERF_OK;
    cubin_release(&cubin);
    return compiled;
}

START_TEST(the_compiler_speaks_of_the_users_own_lines) {
    setenv("KERF_CACHE_DIR", scratch_dir(), 1);
    ck_assert_msg(compiles("return expf(score) + max(table(h, k), 0) + expf(q); // end", "return true;"),
                  "%s", error.message);
    expect_words(compiles("Dual x = score;\n\nreturn x + nothing;", "return true;"),
                 "score(3): error: identifier");
    expect_words(compiles(BIAS, "if (q > k)\n    return true;"), "mask(3): error");
    expect_words(compiles("return table(h);", "return true;"), "one index for each");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, bad_declarations_are_refused);
    tcase_add_test(tests, bad_values_are_refused);
    tcase_add_test(tests, a_problem_keeps_one_copy_of_equal_functions);
    tcase_add_test(tests, blocks_are_classified_only_for_the_indices_that_a_mask_names);
    if (nvrtc_open(NULL))
        tcase_add_test(tests, the_compiler_speaks_of_the_users_own_lines);
}
