// The messages of the checking mode and of kerf_attn_merge(), none of which needs a GPU.
#include "kernels/host/decode/check_indices.h"
#include "tests/support/check_main.h"

static kerf_attn_problem paged_problem(void) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.kv_heads = 2;
    problem.page_size = 16;
    problem.sparse_block_k = 16;
    return problem;
}

static const char *verdict(kerf_attn_problem problem, kerf_attn_args args) {
    static struct error error;
    args.batch = 2;
    args.seq_q = 1;
    args.seq_k = 48;
    args.cache_slots = 5;
    args.block_table_stride = 3;
    return indices_are_valid(&problem, &args, &error) ? "valid" : error.message;
}

START_TEST(a_bad_page_is_named_only_where_it_is_used) {
    kerf_attn_args args = {.cache_seqlens = (int32_t[]){16, 32},
                           .block_table = (int32_t[]){4, -1, 99, 0, 1, 5}};
    ck_assert_str_eq(verdict(paged_problem(), args), "valid");
    args.cache_seqlens = (int32_t[]){16, 33};
    ck_assert_str_eq(verdict(paged_problem(), args), "block_table[1][2] is 5, but the cache has 5 pages");
    args.seq_new = 1;
    ck_assert_str_eq(verdict(paged_problem(), args), "block_table[0][1] is -1, but the cache has 5 pages");
}
END_TEST

START_TEST(pages_behind_the_window_may_be_freed) {
    kerf_attn_problem problem = paged_problem();
    kerf_attn_args args = {.block_table = (int32_t[]){-1, -1, 2, -1, 0, 1}};
    problem.window_left = 15;
    ck_assert_str_eq(verdict(problem, args), "valid");
    problem.window_left = 16;
    ck_assert_str_eq(verdict(problem, args), "block_table[0][1] is -1, but the cache has 5 pages");
}
END_TEST

START_TEST(a_bad_block_index_is_named) {
    int32_t indices[] = {2, -1, INT32_MIN, 0, 1, 1, -7, 2};
    kerf_attn_args args = {.block_indices = indices, .max_selected = 2};
    ck_assert_str_eq(verdict(paged_problem(), args), "valid");
    indices[5] = 3;
    ck_assert_str_eq(verdict(paged_problem(), args), "block_indices[1][0][1] is 3, but seq_k holds 3 blocks");
}
END_TEST

START_TEST(bad_lengths_and_slots_are_named) {
    kerf_attn_args args = {.cache_seqlens = (int32_t[]){0, 48}, .cache_batch_index = (int32_t[]){4, 5}};
    ck_assert_str_eq(verdict(paged_problem(), args), "cache_batch_index[1] is 5, but the cache has 5 slots");
    args.seq_new = 1;
    ck_assert_str_eq(verdict(paged_problem(), args),
                     "cache_seqlens[1] is 48, but must be from 0 to 47 (seq_k - seq_new)");
    args.cache_leftpad = (int32_t[]){1, 0};
    ck_assert_str_eq(verdict(paged_problem(), args),
                     "cache_leftpad[0] is 1, but must be from 0 to the sequence's length, 0");
}
END_TEST

static const char *merge_refusal(const kerf_attn_merge_args *args) {
    ck_assert_int_eq(kerf_attn_merge(args, NULL), KERF_INVALID_ARGUMENT);
    return kerf_last_error();
}

START_TEST(merging_names_what_is_wrong) {
    static _Alignas(8) float memory[4];
    kerf_attn_merge_args args = KERF_ATTN_MERGE_ARGS_INIT;
    ck_assert_str_eq(merge_refusal(NULL), "args is NULL");
    ck_assert_str_eq(merge_refusal(&args), "dtype must be fp16 or bf16");
    args.dtype = KERF_BF16;
    args.batch = args.seq_q = 1;
    args.heads = 2;
    args.head_dim_v = 8;
    args.parts = 17;
    ck_assert_str_eq(merge_refusal(&args), "parts is 17, but must be from 1 to 16");
    args.parts = 2;
    ck_assert_str_eq(merge_refusal(&args), "part_out is NULL");
    kerf_tensor parts[] = {{memory, 3, 3, 8}, {memory, 0, 0, 9}};
    args.part_out = parts;
    args.part_lse = (const float *[]){memory, memory};
    ck_assert_str_eq(merge_refusal(&args), "part_out[1]: an address or stride is not a multiple of 8 bytes");
    parts[1].head_stride = 8;
    ck_assert_str_eq(merge_refusal(&args), "out: data is NULL");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_bad_page_is_named_only_where_it_is_used);
    tcase_add_test(tests, pages_behind_the_window_may_be_freed);
    tcase_add_test(tests, a_bad_block_index_is_named);
    tcase_add_test(tests, bad_lengths_and_slots_are_named);
    tcase_add_test(tests, merging_names_what_is_wrong);
}
