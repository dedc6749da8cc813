// Which backward kernel a problem gets, and what it needs, on GPUs that are only described.
#include <stdlib.h>

#include "common/base/alloc.h"
#include "kernels/host/plan.h"
#include "kernels/host/problem.h"
#include "tests/support/check_main.h"

static struct error error;

static kerf_attn_problem usual_problem(void) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.features = KERF_ATTN_BACKWARD;
    problem.dtype = KERF_BF16;
    problem.max_batch = 2;
    problem.max_seq_q = problem.max_seq_k = 4096;
    problem.heads = 4;
    problem.head_dim = 128;
    return problem;
}

static kerf_status plan_on(const char *arch, const kerf_attn_problem *problem, kerf_attn_plan *plan) {
    ck_assert(gpu_describe(arch, &plan->gpu, &error));
    ck_assert_int_eq(problem_normalize(problem, &plan->problem, &error), KERF_OK);
    return family_select(&plan->problem, &plan->gpu, &plan->spec, &error);
}

static int kernel_on(const char *arch, const kerf_attn_problem *problem) {
    kerf_attn_plan plan;
    ck_assert_msg(plan_on(arch, problem, &plan) == KERF_OK, "%s", error.message);
    return plan.spec.kernel;
}

START_TEST(every_pair_of_head_sizes_fits_every_gpu) {
    static const char *const archs[] = {"80", "86", "89", "90", "100", "120"};
    static const int dims[] = {8, 64, 96, 128, 192, 256, 264, 512};
    kerf_attn_problem problem = usual_problem();
    problem.softcap = (float)_i;
    for (size_t a = 0; a < COUNT_OF(archs); a++) {
        for (size_t i = 0; i < COUNT_OF(dims) * COUNT_OF(dims); i++) {
            problem.head_dim = dims[i / COUNT_OF(dims)];
            problem.head_dim_v = dims[i % COUNT_OF(dims)];
            bool hopper = a == 3 && problem.head_dim <= 256 && problem.head_dim_v <= 256;
            ck_assert_int_eq(kernel_on(archs[a], &problem),
                             hopper ? KERNEL_HOPPER_BACKWARD : KERNEL_PORTABLE_BACKWARD);
        }
    }
}
END_TEST

START_TEST(the_name_of_a_forward_family_picks_its_twin) {
    kerf_attn_problem problem = usual_problem();
    setenv("KERF_KERNEL", "portable", 1);
    ck_assert_int_eq(kernel_on("90", &problem), KERNEL_PORTABLE_BACKWARD);
    problem.tuning = "kernel=hopper";
    ck_assert_int_eq(kernel_on("90", &problem), KERNEL_HOPPER_BACKWARD);
    unsetenv("KERF_KERNEL");
    problem.tuning = "kernel=portable";
    ck_assert_int_eq(kernel_on("90", &problem), KERNEL_PORTABLE_BACKWARD);
}
END_TEST

START_TEST(odd_strides_take_the_portable_kernel) {
    kerf_attn_problem problem = usual_problem();
    problem.features |= KERF_ATTN_ANY_STRIDES;
    ck_assert_int_eq(kernel_on("90", &problem), KERNEL_PORTABLE_BACKWARD);
}
END_TEST

static void expect_refusal(const kerf_attn_problem *problem, const char *cause) {
    kerf_attn_plan plan;
    ck_assert_int_eq(plan_on("90", problem, &plan), KERF_UNSUPPORTED);
    ck_assert_msg(strstr(error.message, cause), "%s", error.message);
}

START_TEST(refusals_name_their_cause) {
    kerf_attn_problem fp8 = usual_problem(), paged = fp8, sparse = fp8, tuned = fp8, huge = fp8;
    fp8.dtype = KERF_FP8_E4M3;
    expect_refusal(&fp8, "fp16 or bf16");
    paged.page_size = 16;
    expect_refusal(&paged, "a KV cache has no gradients");
    sparse.features |= KERF_ATTN_BLOCK_INDICES;
    sparse.sparse_block_k = 64;
    expect_refusal(&sparse, "block_indices");
    tuned.tuning = "tile_q=50";
    expect_refusal(&tuned, "tile_q must be");
    huge.max_batch = huge.max_seq_q = MAX_SEQUENCE;
    huge.heads = 65535;
    expect_refusal(&huge, "2^30");
}
END_TEST

START_TEST(the_workspace_is_little_more_than_dq_in_float32) {
    kerf_attn_problem problem = usual_problem();
    problem.features |= KERF_ATTN_DETERMINISTIC | KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K;
    problem.max_batch = 100;
    problem.max_seq_q = problem.max_seq_k = problem.max_total_q = problem.max_total_k = 1 << (18 + 2 * _i);
    kerf_attn_plan plan;
    ck_assert_int_eq(plan_on("90", &problem, &plan), KERF_OK);
    double dq_bytes = 4.0 * problem.max_total_q * problem.heads * problem.head_dim;
    ck_assert_double_eq_tol((double)family_of(plan.spec.kernel)->workspace_bytes(&plan) / dq_bytes, 1.03,
                            0.03);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_pair_of_head_sizes_fits_every_gpu, 0, 2);
    tcase_add_test(tests, the_name_of_a_forward_family_picks_its_twin);
    tcase_add_test(tests, odd_strides_take_the_portable_kernel);
    tcase_add_test(tests, refusals_name_their_cause);
    tcase_add_loop_test(tests, the_workspace_is_little_more_than_dq_in_float32, 0, 4);
}
