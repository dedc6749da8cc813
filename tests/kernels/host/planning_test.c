// From a problem to a kernel spec, without a GPU.
#include <math.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "kernels/host/problem.h"
#include "kernels/host/warm_up.h"
#include "tests/support/check_main.h"

static struct error error;
static struct kernel_spec spec;

static kerf_attn_problem usual_problem(void) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.dtype = KERF_BF16;
    problem.max_batch = 4;
    problem.max_seq_q = problem.max_seq_k = 1024;
    problem.heads = 8;
    problem.head_dim = 128;
    return problem;
}

static kerf_status select_on(const char *arch, const kerf_attn_problem *given) {
    struct gpu gpu;
    kerf_attn_problem problem;
    ck_assert(gpu_describe(arch, &gpu, &error));
    kerf_status status = problem_normalize(given, &problem, &error);
    return status == KERF_OK ? family_select(&problem, &gpu, &spec, &error) : status;
}

static void expect_refusal(const kerf_attn_problem *problem, kerf_status status, const char *words) {
    ck_assert_int_eq(select_on("sm_90a", problem), status);
    ck_assert_msg(strstr(error.message, words), "'%s' lacks '%s'", error.message, words);
}

#define REFUSES(field, value, status, words)                                                                 \
    do {                                                                                                     \
        kerf_attn_problem changed = usual_problem();                                                         \
        changed.field = value;                                                                               \
        expect_refusal(&changed, status, words);                                                             \
    } while (0)

START_TEST(a_bad_problem_is_refused_by_name) {
    REFUSES(size, 8, KERF_INVALID_ARGUMENT, "problem.size");
    REFUSES(dtype, KERF_DTYPE_DEFAULT, KERF_INVALID_ARGUMENT, "dtype");
    REFUSES(kv_dtype, KERF_FP16, KERF_INVALID_ARGUMENT, "kv_dtype");
    REFUSES(kv_heads, 3, KERF_INVALID_ARGUMENT, "kv_heads");
    REFUSES(heads, 0, KERF_INVALID_ARGUMENT, "heads");
    REFUSES(max_seq_k, -1, KERF_INVALID_ARGUMENT, "max_seq_k");
    REFUSES(window_left, -2, KERF_INVALID_ARGUMENT, "window_left");
    REFUSES(scale, NAN, KERF_INVALID_ARGUMENT, "scale");
    REFUSES(dropout, 1, KERF_INVALID_ARGUMENT, "dropout");
    REFUSES(rotary_dim, 32, KERF_INVALID_ARGUMENT, "KERF_ATTN_APPEND");
    REFUSES(features, KERF_ATTN_BLOCK_MASK, KERF_INVALID_ARGUMENT, "sparse_block_k");
    REFUSES(features, 1ULL << 40, KERF_INVALID_ARGUMENT, "unknown bits");
    REFUSES(head_dim, 100, KERF_UNSUPPORTED, "head_dim is 100");
    REFUSES(head_dim_v, 520, KERF_UNSUPPORTED, "head_dim_v");
}

START_TEST(a_bad_tuning_is_refused_by_name) {
    REFUSES(tuning, "tiles=3", KERF_INVALID_ARGUMENT, "'tiles'");
    REFUSES(tuning, "head_dim=64", KERF_INVALID_ARGUMENT, "'head_dim'");
    REFUSES(tuning, "scheduler=best", KERF_INVALID_ARGUMENT, "single static dynamic clc");
    REFUSES(tuning, "tile_k=50", KERF_UNSUPPORTED, "tile_k");
    REFUSES(tuning, "stages=8", KERF_UNSUPPORTED, "shared memory");
    REFUSES(tuning, "scheduler=clc", KERF_UNSUPPORTED, "sm_100");
    REFUSES(tuning, "kernel=portable,flags+=512", KERF_UNSUPPORTED, "reserved");
}

START_TEST(a_newer_struct_passes_while_its_new_fields_are_zero) {
    struct {
        kerf_attn_problem known;
        int64_t added;
    } newer = {usual_problem(), 0};
    newer.known.size = sizeof newer;
    ck_assert_int_eq(select_on("sm_90a", &newer.known), KERF_OK);
    newer.added = 1;
    expect_refusal(&newer.known, KERF_INVALID_ARGUMENT, "does not know");
}

static int kernel_on(const char *arch, const kerf_attn_problem *problem) {
    ck_assert_msg(select_on(arch, problem) == KERF_OK, "%s", error.message);
    return spec.kernel;
}

START_TEST(the_gate_sends_what_tma_cannot_address_to_the_portable_kernel) {
    kerf_attn_problem problem = usual_problem();
    ck_assert_int_eq(kernel_on("sm_90a", &problem), KERNEL_HOPPER);
    ck_assert_int_eq(kernel_on("sm_80", &problem), KERNEL_PORTABLE);
    problem.page_size = 16;
    ck_assert_int_eq(kernel_on("sm_90a", &problem), KERNEL_HOPPER);
    problem.page_size = 3;
    ck_assert_int_eq(kernel_on("sm_90a", &problem), KERNEL_PORTABLE);
    problem = usual_problem();
    problem.features = KERF_ATTN_ANY_STRIDES;
    ck_assert_int_eq(kernel_on("sm_90a", &problem), KERNEL_PORTABLE);
    problem.tuning = "kernel=hopper";
    expect_refusal(&problem, KERF_UNSUPPORTED, "TMA");
}

START_TEST(the_environment_picks_the_kernel_and_the_scheduler) {
    kerf_attn_problem problem = usual_problem();
    setenv("KERF_KERNEL", "portable", 1);
    ck_assert_int_eq(kernel_on("sm_90a", &problem), KERNEL_PORTABLE);
    setenv("KERF_KERNEL", "fastest", 1);
    expect_refusal(&problem, KERF_INVALID_ARGUMENT, "KERF_KERNEL");
    unsetenv("KERF_KERNEL");

    setenv("FA4_CLC", "1", 1);
    kernel_on("sm_100", &problem);
    ck_assert_int_eq(spec.scheduler, SCHEDULER_CLC);
    kernel_on("sm_90a", &problem);
    ck_assert_int_eq(spec.scheduler, SCHEDULER_STATIC);
    unsetenv("FA4_CLC");
}

START_TEST(every_forward_problem_fits_every_card) {
    static const char *const archs[] = {"sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"};
    static const uint64_t features[] = {0, KERF_ATTN_CAUSAL, KERF_ATTN_ALIBI, KERF_ATTN_VARLEN_Q,
                                        KERF_ATTN_ANY_STRIDES};
    kerf_attn_problem problem = usual_problem();
    for (size_t i = 0; i < COUNT_OF(archs) * COUNT_OF(features) * 2; i++) {
        problem.features = features[i % COUNT_OF(features)];
        problem.max_seq_q = i / COUNT_OF(features) % 2 ? 16384 : 512;
        for (problem.head_dim = 8; problem.head_dim <= 512; problem.head_dim += 8) {
            problem.head_dim_v = problem.head_dim % 24 ? problem.head_dim : 520 - problem.head_dim;
            kernel_on(archs[i / COUNT_OF(features) / 2], &problem);
            int tiles = spec.flags & FLAG_TILED_HEAD_DIM ? 2 : 1;
            ck_assert(spec.head_dim >= problem.head_dim && tiles * spec.head_dim_v >= problem.head_dim_v);
        }
    }
}

START_TEST(small_changes_of_size_share_a_kernel) {
    kerf_attn_problem problem = usual_problem();
    kernel_on("sm_90a", &problem);
    struct kernel_spec first = spec;
    problem.head_dim = 104;
    problem.max_batch = 3;
    problem.max_seq_k = 77;
    problem.tuning = "max_workers=5";
    kernel_on("sm_90a", &problem);
    ck_assert(spec_same_kernel(&first, &spec));
    problem.softcap = 30;
    kernel_on("sm_90a", &problem);
    ck_assert(!spec_same_kernel(&first, &spec));
}

static kerf_attn_problem serving_problem(int index) {
    static const struct {
        int heads, kv_heads, dim, dim_v;
    } models[] = {{32, 8, 128, 128}, {28, 4, 128, 128},  {8, 1, 256, 256},
                  {64, 8, 64, 64},   {128, 1, 576, 512}, {40, 1, 576, 512}};
    kerf_attn_problem problem = usual_problem();
    problem.heads = models[index % 6].heads;
    problem.kv_heads = models[index % 6].kv_heads;
    problem.head_dim = models[index % 6].dim;
    problem.head_dim_v = models[index % 6].dim_v;
    problem.features = KERF_ATTN_CAUSAL | (index / 6 % 2 ? KERF_ATTN_VARLEN_Q : 0);
    problem.page_size = index / 12 == 1 ? 0 : 16;
    problem.kv_dtype = index / 12 == 2 ? KERF_FP8_E4M3 : KERF_BF16;
    problem.max_batch = 128;
    problem.max_seq_q = 4096;
    problem.max_seq_k = 32768;
    return problem;
}

// Small sizes come as often as large ones.
static kerf_attn_problem random_sizes(kerf_attn_problem problem, struct rng *rng) {
    int32_t *sizes[] = {&problem.max_batch, &problem.max_seq_q, &problem.max_seq_k};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        *sizes[i] = (int32_t)pow(*sizes[i], rng_unit(rng));
    problem.max_total_q = (int32_t)(problem.max_seq_q * pow(problem.max_batch, rng_unit(rng)));
    return problem;
}

START_TEST(an_fp8_cache_is_copied_only_for_many_rows_and_within_a_bound) {
    kerf_attn_problem problem = serving_problem(24);
    problem.max_batch = 1;
    kernel_on("sm_90a", &problem);
    ck_assert(spec.widen_ahead);
    problem.max_seq_q = 64;
    kernel_on("sm_90a", &problem);
    ck_assert(!spec.widen_ahead);
    problem = serving_problem(24);
    kernel_on("sm_90a", &problem);
    ck_assert(!spec.widen_ahead);
}

START_TEST(warming_up_finds_the_kernel_of_every_smaller_problem) {
    kerf_attn_problem given = serving_problem(_i), largest;
    struct rng rng = {(uint64_t)_i};
    struct gpu gpu;
    ck_assert(gpu_describe("sm_90a", &gpu, &error) && problem_normalize(&given, &largest, &error) == KERF_OK);
    example_vec examples = list_kernel_examples(&largest, &gpu);
    ck_assert_int_le(examples.len, 16);
    for (int i = 0; i < 2000; i++) {
        kerf_attn_problem problem = random_sizes(given, &rng);
        kernel_on("sm_90a", &problem);
        size_t found = 0;
        while (found < examples.len && !spec_same_kernel(&examples.items[found].spec, &spec))
            found++;
        if (found == examples.len)
            ck_abort_msg("%d x %d x %d is not warmed", problem.max_batch, problem.max_seq_q,
                         problem.max_seq_k);
    }
    vec_release(&examples);
}

START_TEST(a_batch_invariant_kernel_does_not_depend_on_the_batch) {
    kerf_attn_problem given = serving_problem(_i / 2);
    struct rng rng = {(uint64_t)_i};
    given.features |= KERF_ATTN_BATCH_INVARIANT | KERF_ATTN_CACHE;
    given.max_seq_q = _i % 2 ? 1 : given.max_seq_q;
    kernel_on("sm_90a", &given);
    struct kernel_spec first = spec;
    for (int i = 0; i < 200; i++) {
        kerf_attn_problem problem = random_sizes(given, &rng);
        problem.max_seq_q = given.features & KERF_ATTN_VARLEN_Q ? problem.max_seq_q : given.max_seq_q;
        kernel_on("sm_90a", &problem);
        ck_assert(spec_same_kernel(&first, &spec) && !spec.split_keys);
    }
}

START_TEST(the_public_calls_survive_null) {
    kerf_attn_plan *plan;
    ck_assert_int_eq(kerf_attn_plan_create(NULL, &plan), KERF_INVALID_ARGUMENT);
    ck_assert_ptr_null(plan);
    ck_assert_str_eq(kerf_last_error(), "problem is NULL");
    ck_assert_int_eq(kerf_attn_run(NULL, NULL, NULL, 0, NULL), KERF_INVALID_ARGUMENT);
    ck_assert_str_eq(kerf_last_error(), "plan is NULL");
    ck_assert_int_eq(kerf_attn_warm_up(NULL, NULL), KERF_INVALID_ARGUMENT);
    ck_assert_int_eq(kerf_set_log_level(4), KERF_INVALID_ARGUMENT);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_bad_problem_is_refused_by_name);
    tcase_add_test(tests, a_bad_tuning_is_refused_by_name);
    tcase_add_test(tests, a_newer_struct_passes_while_its_new_fields_are_zero);
    tcase_add_test(tests, the_gate_sends_what_tma_cannot_address_to_the_portable_kernel);
    tcase_add_test(tests, the_environment_picks_the_kernel_and_the_scheduler);
    tcase_add_test(tests, every_forward_problem_fits_every_card);
    tcase_add_test(tests, small_changes_of_size_share_a_kernel);
    tcase_add_test(tests, an_fp8_cache_is_copied_only_for_many_rows_and_within_a_bound);
    tcase_add_loop_test(tests, warming_up_finds_the_kernel_of_every_smaller_problem, 0, 36);
    tcase_add_loop_test(tests, a_batch_invariant_kernel_does_not_depend_on_the_batch, 0, 24);
    tcase_add_test(tests, the_public_calls_survive_null);
}
