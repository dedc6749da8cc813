// Checking a run's arguments. The addresses are never read.
#include "kernels/host/args.h"
#include "kernels/host/problem.h"
#include "tests/support/check_main.h"

static _Alignas(16) char memory[4096];
static kerf_attn_problem problem;
static kerf_attn_args args, checked;

static void start(uint64_t features, kerf_qkv_layout layout) {
    kerf_attn_problem given = KERF_ATTN_PROBLEM_INIT;
    given.features = features;
    given.qkv_layout = layout;
    given.dtype = KERF_FP16;
    given.max_batch = 2;
    given.max_seq_q = given.max_seq_k = 100;
    given.heads = 4;
    given.head_dim = 64;
    ck_assert_int_eq(problem_normalize(&given, &problem, NULL), KERF_OK);
    args = (kerf_attn_args){.size = sizeof args, .batch = 2, .seq_q = 100, .seq_k = 100};
    args.q = args.k = args.v = args.out = (kerf_tensor){memory, 25600, 256, 64};
}

static void expect_refusal(const char *words) {
    struct error error;
    ck_assert(!args_normalize(&problem, &args, &checked, &error));
    ck_assert_msg(strstr(error.message, words), "'%s' lacks '%s'", error.message, words);
}

#define REFUSES(features, field, value, words)                                                               \
    do {                                                                                                     \
        start(features, KERF_QKV_SEPARATE);                                                                  \
        args.field = value;                                                                                  \
        expect_refusal(words);                                                                               \
    } while (0)

START_TEST(bad_arguments_are_refused_by_name) {
    REFUSES(0, seq_q, 101, "max_seq_q");
    REFUSES(0, batch, -1, "batch is -1");
    REFUSES(0, v.data, NULL, "v.data is NULL");
    REFUSES(0, k.data, memory + 1, "k.data is not aligned");
    REFUSES(0, out.row_stride, 260, "out has an address or stride");
    REFUSES(0, sinks, (float *)memory, "KERF_ATTN_SINKS");
    REFUSES(KERF_ATTN_VARLEN_Q, total_q, 10, "cu_seqlens_q is NULL");
    REFUSES(KERF_ATTN_CACHE, cache_slots, 1, "cache_slots");
    REFUSES(KERF_ATTN_BACKWARD, lse, (float *)memory, "dout.data is NULL");
}

START_TEST(empty_tensors_need_no_address) {
    start(0, KERF_QKV_SEPARATE);
    args.seq_k = 0;
    args.k.data = args.v.data = NULL;
    ck_assert(args_normalize(&problem, &args, &checked, NULL));
}

START_TEST(only_strides_that_are_stepped_decide_the_path) {
    start(0, KERF_QKV_SEPARATE);
    ck_assert_uint_eq(kerf_attn_stride_features(&problem, &args), 0);
    args.k.batch_stride = -25600;
    ck_assert_uint_eq(kerf_attn_stride_features(&problem, &args), KERF_ATTN_ANY_STRIDES);
    args.batch = 1;
    ck_assert_uint_eq(kerf_attn_stride_features(&problem, &args), 0);
    args.q.data = memory + 2;
    ck_assert_uint_eq(kerf_attn_stride_features(&problem, &args), KERF_ATTN_ANY_STRIDES);
    problem.features |= KERF_ATTN_ANY_STRIDES;
    ck_assert(args_normalize(&problem, &args, &checked, NULL));
}

START_TEST(packed_tensors_come_apart_in_either_head_order) {
    start(0, KERF_QKV_PACKED);
    ck_assert(args_normalize(&problem, &args, &checked, NULL));
    ck_assert_ptr_eq(checked.k.data, memory + 512);
    ck_assert_ptr_eq(checked.v.data, memory + 1024);
    ck_assert_int_eq(checked.v.head_stride, 64);

    start(0, KERF_QKV_PACKED_INTERLEAVED);
    ck_assert(args_normalize(&problem, &args, &checked, NULL));
    ck_assert_ptr_eq(checked.k.data, memory + 128);
    ck_assert_ptr_eq(checked.v.data, memory + 256);
    ck_assert_int_eq(checked.v.head_stride, 192);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, bad_arguments_are_refused_by_name);
    tcase_add_test(tests, empty_tensors_need_no_address);
    tcase_add_test(tests, only_strides_that_are_stepped_decide_the_path);
    tcase_add_test(tests, packed_tensors_come_apart_in_either_head_order);
}
