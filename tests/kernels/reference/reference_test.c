// The reference against values that PyTorch computed; see make_test_data.py.
#include <jansson.h>
#include <math.h>

#include "kernels/reference/element.h"
#include "tests/support/check_main.h"

enum { BATCH = 2, HEADS = 2, DIM = 8, ROOM = 512, RECORDED_CASES = 12 };

// Inputs, by the phase of their wave.
enum { Q = 1, K, V, DOUT, K_NEW, V_NEW, COS, SIN, WAVES };

static double waves[WAVES][ROOM];

static double number(const json_t *recorded, const char *key) {
    return json_number_value(json_object_get(recorded, key));
}

static kerf_tensor dense(double *data, int64_t rows, int64_t heads, int64_t dim) {
    return (kerf_tensor){data, rows * heads * dim, heads * dim, dim};
}

static kerf_attn_problem problem_of(const json_t *recorded) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.dtype = REF_FLOAT64;
    problem.features = (number(recorded, "causal") ? KERF_ATTN_CAUSAL : 0) |
                       (number(recorded, "block") ? KERF_ATTN_BLOCK_INDICES : 0) |
                       (number(recorded, "interleaved") ? KERF_ATTN_ROTARY_INTERLEAVED : 0);
    problem.heads = HEADS;
    problem.kv_heads = number(recorded, "kv_heads");
    problem.head_dim = DIM;
    problem.head_dim_v = number(recorded, "dim_v");
    problem.window_left = number(recorded, "left");
    problem.window_right = number(recorded, "right");
    problem.chunk = number(recorded, "chunk");
    problem.sparse_block_k = number(recorded, "block");
    problem.rotary_dim = number(recorded, "rotary");
    problem.scale = number(recorded, "scale");
    problem.softcap = number(recorded, "softcap");
    return problem;
}

static struct ref_input input_of(const json_t *recorded) {
    static const float by_head[HEADS] = {0.25F, 0.5F};
    static const int32_t blocks[] = {2, -1, 0, -1, 1, 7, 0, 2, -5, 1, -1, -1};
    for (int phase = Q; phase < WAVES; phase++)
        for (int i = 0; i < ROOM; i++)
            waves[phase][i] = sin(phase + (double)i * i * 0.37);
    kerf_attn_problem problem = problem_of(recorded);
    kerf_attn_args args = KERF_ATTN_ARGS_INIT;
    args.batch = BATCH;
    args.seq_q = number(recorded, "seq_q");
    args.seq_k = number(recorded, "seq_k");
    args.seq_new = number(recorded, "append");
    args.q = dense(waves[Q], args.seq_q, HEADS, DIM);
    args.dout = dense(waves[DOUT], args.seq_q, HEADS, problem.head_dim_v);
    args.k = dense(waves[K], args.seq_k, problem.kv_heads, DIM);
    args.v = dense(waves[V], args.seq_k, problem.kv_heads, problem.head_dim_v);
    args.k_new = dense(waves[K_NEW], args.seq_new, problem.kv_heads, DIM);
    args.v_new = dense(waves[V_NEW], args.seq_new, problem.kv_heads, problem.head_dim_v);
    args.rotary_cos = waves[COS];
    args.rotary_sin = waves[SIN];
    args.alibi_slopes = (kerf_head_values){number(recorded, "alibi") ? by_head : NULL, 0, 1};
    args.sinks = number(recorded, "sinks") ? by_head : NULL;
    args.block_indices = blocks;
    args.max_selected = 3;
    struct ref_input input;
    ref_input_init(&input, &problem, &args);
    return input;
}

// In the order of a [batch, rows, heads] tensor.
static struct ref_request all_rows(const struct ref_input *input, int length, int heads,
                                   struct ref_row *rows) {
    size_t count = 0;
    for (int b = 0; b < BATCH; b++)
        for (int row = 0; row < length; row++)
            for (int head = 0; head < heads; head++)
                rows[count++] = (struct ref_row){b, head, row};
    return (struct ref_request){input, REF_EXACT, rows, count, 2};
}

static void expect_recorded(const json_t *recorded, const char *name, const double *values, size_t count,
                            double tolerance) {
    const json_t *list = json_object_get(recorded, name);
    ck_assert_uint_eq(json_array_size(list), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        double wanted = json_is_null(item) ? -INFINITY : json_number_value(item);
        if (values[i] != wanted && !(fabs(values[i] - wanted) < tolerance))
            ck_abort_msg("%s[%zu] is %.10g, and PyTorch has %.10g", name, i, values[i], wanted);
    }
}

// These read an lse of float32, which limits their precision.
static void expect_gradients(const json_t *recorded, const struct ref_request *queries) {
    const struct ref_input *input = queries->input;
    struct ref_row rows[ROOM];
    double dq[ROOM], dk[ROOM], dv[ROOM], dsinks[HEADS];
    struct ref_request keys = all_rows(input, input->args.seq_k, input->problem.kv_heads, rows);
    ref_query_gradients(queries, dq);
    ref_key_gradients(&keys, dk, dv);
    expect_recorded(recorded, "dq", dq, queries->count * DIM, 1e-6);
    expect_recorded(recorded, "dk", dk, keys.count * DIM, 1e-6);
    expect_recorded(recorded, "dv", dv, keys.count * input->problem.head_dim_v, 1e-6);
    if (input->args.sinks) {
        ref_sink_gradients(input, dsinks);
        expect_recorded(recorded, "dsinks", dsinks, HEADS, 1e-6);
    }
}

START_TEST(agrees_with_pytorch) {
    json_t *cases = json_load_file(KERF_SOURCE_DIR "/tests/kernels/reference/data/pytorch.json", 0, NULL);
    ck_assert_uint_eq(json_array_size(cases), RECORDED_CASES);
    const json_t *recorded = json_array_get(cases, _i);
    struct ref_input input = input_of(recorded);
    struct ref_row rows[ROOM];
    double out[ROOM], lse[ROOM];
    float stored_lse[ROOM];
    struct ref_request queries = all_rows(&input, input.args.seq_q, HEADS, rows);
    ref_forward(&queries, out, lse);
    expect_recorded(recorded, "out", out, queries.count * input.problem.head_dim_v, 1e-9);
    expect_recorded(recorded, "lse", lse, queries.count, 1e-9);

    for (size_t i = 0; i < queries.count; i++)
        stored_lse[ref_lse_offset(&input, rows[i])] = (float)lse[i];
    input.args.out = dense(out, input.args.seq_q, HEADS, input.problem.head_dim_v);
    input.args.lse = stored_lse;
    if (!input.args.seq_new)
        expect_gradients(recorded, &queries);
    json_decref(cases);
}
END_TEST

// A yardstick of no error would fail every kernel, and a huge one none.
START_TEST(the_naive_error_is_a_few_roundings) {
    static const kerf_dtype dtypes[] = {KERF_FP16, KERF_BF16, KERF_FP8_E4M3};
    json_t *recorded = json_pack("{si si si si si si}", "seq_q", 6, "seq_k", 12, "kv_heads", HEADS, "dim_v",
                                 DIM, "left", -1, "right", -1);
    struct ref_input input = input_of(recorded);
    uint16_t stored[V + 1][ROOM];
    for (int phase = Q; phase <= V; phase++)
        elements_store(dtypes[_i], stored[phase], 0, waves[phase], ROOM);
    input.args.q.data = stored[Q];
    input.args.k.data = stored[K];
    input.args.v.data = stored[V];
    input.problem.dtype = input.problem.kv_dtype = dtypes[_i];
    input.problem.out_dtype = dtypes[_i] == KERF_FP16 ? KERF_FP16 : KERF_BF16;

    struct ref_row rows[ROOM];
    double exact[ROOM], naive[ROOM], lse[ROOM], error = 0;
    struct ref_request queries = all_rows(&input, input.args.seq_q, HEADS, rows);
    ref_forward(&queries, exact, lse);
    queries.precision = REF_NAIVE;
    ref_forward(&queries, naive, lse);
    for (size_t i = 0; i < queries.count * DIM; i++)
        error = fmax(error, fabs(naive[i] - exact[i]));
    ck_assert_double_gt(error, element_roundoff(dtypes[_i]) / 16);
    ck_assert_double_lt(error, element_roundoff(dtypes[_i]) * 2);
    json_decref(recorded);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, agrees_with_pytorch, 0, RECORDED_CASES);
    tcase_add_loop_test(tests, the_naive_error_is_a_few_roundings, 0, 3);
}
