// Bad indices on the GPU: a run stays inside its tensors, and the checking mode names the entry.
#include <stdlib.h>

#include "kernels/host/gpu.h"
#include "tests/support/check_main.h"

#include <kerf/attention.h>

enum {
    DIM = 128,
    PAGE = 16,
    PAGES = 2,
    KEYS = 3 * PAGE,
    BF16_ONE = 0x3f80,
    BF16_HALF = 0x3f00,
    BF16_NAN = 0x7fc0
};

// Room for a page before the cache and one after it.
enum { PAGE_ELEMENTS = PAGE * DIM, GUARDED_ELEMENTS = (PAGES + 2) * PAGE_ELEMENTS };

static void *upload(const void *bytes, size_t size) {
    void *memory;
    ck_assert_int_eq(driver.cuMemAlloc(&memory, size), 0);
    ck_assert_int_eq(driver.cuMemcpyHtoD(memory, bytes, size), 0);
    return memory;
}

static void fill_guarded(uint16_t *elements) {
    for (int i = 0; i < GUARDED_ELEMENTS; i++)
        elements[i] = i < PAGE_ELEMENTS || i >= (PAGES + 1) * PAGE_ELEMENTS ? BF16_NAN : BF16_ONE;
}

// One query of zeros over a cache of ones, so the output is the share of the keys that were really read.
static kerf_attn_args uniform_args(const int32_t table[3], int32_t length) {
    static const uint16_t zeros[DIM];
    uint16_t elements[GUARDED_ELEMENTS];
    fill_guarded(elements);
    kerf_attn_args args = KERF_ATTN_ARGS_INIT;
    args.batch = args.seq_q = 1;
    args.seq_k = KEYS;
    args.cache_slots = PAGES;
    args.q.data = upload(zeros, sizeof zeros);
    args.out.data = upload(elements, sizeof zeros);
    args.k = args.v =
        (kerf_tensor){(uint16_t *)upload(elements, sizeof elements) + PAGE_ELEMENTS, PAGE_ELEMENTS, DIM, 0};
    args.block_table = upload(table, 3 * sizeof *table);
    args.cache_seqlens = upload(&length, sizeof length);
    return args;
}

static void enter_gpu(void) {
    struct gpu gpu;
    ck_assert(gpu_open(-1, &gpu, NULL));
    ck_assert_int_eq(driver.cuCtxSetCurrent(gpu.context), 0);
}

static void expect_run(uint64_t features, const kerf_attn_args *args, const char *message, uint16_t output) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.features = features;
    problem.dtype = KERF_BF16;
    problem.max_batch = problem.max_seq_q = problem.heads = 1;
    problem.max_seq_k = KEYS;
    problem.head_dim = DIM;
    problem.page_size = PAGE;
    problem.sparse_block_k = features & KERF_ATTN_BLOCK_INDICES ? PAGE : 0;
    kerf_attn_plan *plan;
    size_t bytes;
    void *workspace;
    ck_assert_msg(kerf_attn_plan_create(&problem, &plan) == KERF_OK, "%s", kerf_last_error());
    ck_assert_int_eq(kerf_attn_check_indices(plan, args, NULL), message ? KERF_INVALID_ARGUMENT : KERF_OK);
    if (message)
        ck_assert_str_eq(kerf_last_error(), message);

    ck_assert_int_eq(kerf_attn_workspace_size(plan, &bytes), KERF_OK);
    ck_assert_int_eq(driver.cuMemAlloc(&workspace, bytes), 0);
    ck_assert_msg(kerf_attn_run(plan, args, workspace, bytes, NULL) == KERF_OK, "%s", kerf_last_error());
    uint16_t out[DIM];
    ck_assert_int_eq(driver.cuMemcpyDtoH(out, args->out.data, sizeof out), 0);
    for (int i = 0; i < DIM; i++)
        ck_assert_uint_eq(out[i], output);
    kerf_attn_plan_destroy(plan);
}

START_TEST(a_bad_page_reads_as_zeros) {
    enter_gpu();
    kerf_attn_args args = uniform_args((int32_t[]){1, 0, INT32_MAX}, 2 * PAGE);
    expect_run(0, &args, NULL, BF16_ONE);
    args = uniform_args((int32_t[]){1, PAGES, 0}, 2 * PAGE);
    expect_run(0, &args, "block_table[0][1] is 2, but the cache has 2 pages", BF16_HALF);
    args = uniform_args((int32_t[]){-1, 0, 0}, 2 * PAGE);
    expect_run(0, &args, "block_table[0][0] is -1, but the cache has 2 pages", BF16_HALF);
}
END_TEST

START_TEST(a_bad_block_is_skipped_and_a_repeated_one_counts_once) {
    enter_gpu();
    kerf_attn_args args = uniform_args((int32_t[]){1, 0, 0}, KEYS);
    args.max_selected = 4;
    args.block_indices = upload((int32_t[]){2, -5, 3, INT32_MAX}, 4 * sizeof(int32_t));
    expect_run(KERF_ATTN_BLOCK_INDICES, &args, "block_indices[0][0][2] is 3, but seq_k holds 3 blocks",
               BF16_ONE);
    args.block_table = upload((int32_t[]){1, 0, -1}, 3 * sizeof(int32_t));
    args.block_indices = upload((int32_t[]){0, 2, 0, 0}, 4 * sizeof(int32_t));
    expect_run(KERF_ATTN_BLOCK_INDICES, &args, "block_table[0][2] is -1, but the cache has 2 pages",
               BF16_HALF);
}
END_TEST

static void expect_nothing_appended(const int32_t table[3], int32_t length, const char *message,
                                    uint16_t output) {
    kerf_attn_args args = uniform_args(table, length);
    args.seq_new = 1;
    args.k_new = args.v_new = args.q;
    expect_run(KERF_ATTN_APPEND, &args, message, output);
    uint16_t before[GUARDED_ELEMENTS], after[GUARDED_ELEMENTS];
    fill_guarded(before);
    ck_assert_int_eq(driver.cuMemcpyDtoH(after, (uint16_t *)args.k.data - PAGE_ELEMENTS, sizeof after), 0);
    ck_assert_mem_eq(after, before, sizeof after);
}

START_TEST(nothing_is_appended_to_a_bad_page_or_a_full_sequence) {
    enter_gpu();
    expect_nothing_appended((int32_t[]){0, PAGES, 0}, 2 * PAGE - 1,
                            "block_table[0][1] is 2, but the cache has 2 pages", BF16_HALF);
    expect_nothing_appended((int32_t[]){0, 1, 0}, KEYS,
                            "cache_seqlens[0] is 48, but must be from 0 to 47 (seq_k - seq_new)", BF16_ONE);
}
END_TEST

void add_tests(TCase *tests) {
    // A process that has started the driver cannot fork one that uses it.
    setenv("CK_FORK", "no", 1);
    struct error error;
    if (!driver_open(&error))
        skip_all_tests(error.message);
    tcase_add_test(tests, a_bad_page_reads_as_zeros);
    tcase_add_test(tests, a_bad_block_is_skipped_and_a_repeated_one_counts_once);
    tcase_add_test(tests, nothing_is_appended_to_a_bad_page_or_a_full_sequence);
}
