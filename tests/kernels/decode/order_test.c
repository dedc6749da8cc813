// The division of a decode run among blocks, with the host's choices and the device's arithmetic.
#include <stdlib.h>

#include "common/base/alloc.h"
#include "kernels/host/decode/decode.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"
#include "tests/support/check_main.h"

struct setup {
    kerf_attn_plan plan;
    struct attention_params params;
    struct decode_order order;
};

static kerf_attn_problem grid_problem(int batch, int seq_q, int seq_k) {
    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.features = KERF_ATTN_CACHE | KERF_ATTN_CAUSAL;
    problem.dtype = KERF_BF16;
    problem.max_batch = batch;
    problem.max_seq_q = seq_q;
    problem.max_seq_k = seq_k;
    problem.heads = 32;
    problem.kv_heads = 8;
    problem.head_dim = 128;
    problem.tuning = "kernel=decode";
    return problem;
}

static struct setup set_up(const char *arch, kerf_attn_problem problem, const int32_t *lengths) {
    struct setup s = {0};
    struct error error;
    ck_assert(gpu_describe(arch, &s.plan.gpu, &error));
    ck_assert_msg(problem_normalize(&problem, &s.plan.problem, &error) == KERF_OK, "%s", error.message);
    ck_assert_msg(family_select(&s.plan.problem, &s.plan.gpu, &s.plan.spec, &error) == KERF_OK, "%s",
                  error.message);
    ck_assert_int_eq(s.plan.spec.kernel, KERNEL_DECODE);
    kerf_attn_args args = {.batch = problem.max_batch,
                           .seq_q = problem.max_seq_q,
                           .seq_k = problem.max_seq_k,
                           .cache_seqlens = lengths};
    s.params = params_of(&s.plan.problem, &args);
    s.order = decode_order_of(&s.plan, &s.params);
    return s;
}

static int tiles_of(const struct setup *s, int batch) {
    struct cell cell = cell_at(MASK_LOCAL, &s->params, &s->order, column_at(&s->params, &s->order, 0), batch);
    return ceil_div(cell.visible.end - cell.visible.begin, s->plan.spec.tile_k);
}

static int weight_of(const struct setup *s, int batch) {
    int keys = key_extent(&s->params, batch).length;
    return sequence_weight(&s->order, tile_bound(&s->params, &s->order, keys, s->plan.spec.tile_k));
}

// Checks that the parts of a balanced column take every tile once, and returns the most that one of them
// takes.
static int busiest_part(const struct setup *s) {
    struct divisor parts = s->order.parts;
    int total = 0, most = 0, *loads = xcalloc(parts.value, sizeof *loads);
    for (int batch = 0; batch < s->params.batch; batch++)
        total += weight_of(s, batch);
    ck_assert_int_eq(part_start(total, parts, parts.value), total);
    for (int batch = 0, start = 0; batch < s->params.batch; batch++) {
        int tiles = tiles_of(s, batch), weight = weight_of(s, batch), next_tile = 0;
        int last = part_holding(total, parts, start + weight - 1);
        for (int part = part_holding(total, parts, start); part <= last; part++) {
            struct share share = {int_max(part_start(total, parts, part) - start, 0),
                                  int_min(part_start(total, parts, part + 1) - start, weight), weight, false};
            struct tile_walk walk = team_tiles(share, tiles, 0, 1);
            if (share.end <= share.begin || walk.first != next_tile || walk.end < walk.first)
                ck_abort_msg("part %d takes tiles %d to %d of sequence %d", part, walk.first, walk.end,
                             batch);
            next_tile = walk.end;
            loads[part] += walk.end - walk.first;
            most = int_max(most, loads[part]);
        }
        ck_assert_int_eq(next_tile, tiles);
        start += weight;
    }
    free(loads);
    return most;
}

START_TEST(teams_take_every_tile_once) {
    enum { PIECES = 3, TEAMS = 4, TILES = 101 };
    int taken[TILES] = {0};
    for (int i = 0; i < PIECES * TEAMS; i++) {
        struct share share = {i / TEAMS, i / TEAMS + 1, PIECES, _i};
        struct tile_walk walk = team_tiles(share, TILES, i % TEAMS, TEAMS);
        for (int tile = walk.first; tile < walk.end; tile += walk.step)
            taken[tile]++;
    }
    for (int tile = 0; tile < TILES; tile++)
        ck_assert_int_eq(taken[tile], 1);
}
END_TEST

START_TEST(ragged_batches_are_covered_and_balanced) {
    static const int batches[] = {2, 3, 4, 7, 31, 32, 33, 100, 300};
    int batch = batches[_i], sum = 0;
    int32_t lengths[300];
    for (int i = 0; i < batch; i++)
        lengths[i] = i % 5 == 4 ? 0 : i == batch / 2 ? 131072 : (i * 7919 + 13) % 3000;
    struct setup s = set_up("sm_90a", grid_problem(batch, 1, 131072), lengths);
    ck_assert(s.order.may_be_balanced);
    ck_assert_int_le((intmax_t)s.order.parts.value * decode_columns(&s.params, &s.order),
                     decode_max_blocks(&s.plan));
    for (int i = 0; i < batch; i++)
        sum += tiles_of(&s, i) + SEQUENCE_OVERHEAD;
    ck_assert_int_le(busiest_part(&s), sum / s.order.parts.value + 2);
}
END_TEST

START_TEST(no_part_is_empty_when_the_cache_is) {
    kerf_attn_problem problem = grid_problem(2, 1, 131072);
    problem.kv_heads = 2;
    struct setup s = set_up("sm_80", problem, (int32_t[]){0, 1});
    ck_assert_int_gt(s.order.parts.value, 2L * SEQUENCE_OVERHEAD + 1);
    ck_assert_int_eq(busiest_part(&s), 1);
}
END_TEST

START_TEST(the_longest_line_fits_an_int) {
    kerf_attn_problem problem = grid_problem(1000, 1, MAX_SEQUENCE);
    struct setup s = set_up("sm_90a", problem, NULL);
    ck_assert_int_gt(s.order.weight_shift, 0);
    ck_assert_double_lt(busiest_part(&s), 1.001 * 1000 * tiles_of(&s, 0) / s.order.parts.value);
}
END_TEST

START_TEST(equal_lengths_are_cut_evenly) {
    struct setup s = set_up("sm_90a", grid_problem(8, 1, 65536), NULL);
    ck_assert(s.order.may_be_even);
    ck_assert(nearly_equal(110, 800, 8) && !nearly_equal(200, 800, 8));
    ck_assert_int_eq((intmax_t)busiest_part(&s) * s.order.parts.value, 8L * tiles_of(&s, 0));
}
END_TEST

START_TEST(short_runs_merge_in_a_cluster_where_there_are_clusters) {
    struct setup hopper = set_up("sm_90a", grid_problem(1, 1, 4096), NULL);
    ck_assert(!hopper.order.may_be_balanced);
    ck_assert_int_gt(hopper.order.pieces.value, 1);
    ck_assert(set_up("sm_80", grid_problem(1, 1, 4096), NULL).order.may_be_balanced);
}
END_TEST

START_TEST(a_column_of_few_parts_is_one_cluster) {
    int32_t lengths[64] = {0};
    struct decode_order few = set_up("sm_90a", grid_problem(8, 1, 8192), lengths).order;
    ck_assert(few.may_be_balanced);
    ck_assert_int_eq(few.cluster, few.parts.value);
    ck_assert_int_eq(set_up("sm_90a", grid_problem(64, 1, 8192), lengths).order.cluster, 1);
    ck_assert_int_eq(set_up("sm_80", grid_problem(8, 1, 8192), lengths).order.cluster, 1);
}
END_TEST

START_TEST(guesses_stay_inside_a_small_pool_and_skip_a_large_one) {
    kerf_attn_problem problem = grid_problem(1, 1, 8192);
    problem.page_size = 16;
    struct setup s = set_up("sm_90a", problem, NULL);
    int guesses = s.order.parts.value * decode_teams(&s.plan.spec) * s.plan.spec.tile_k;
    for (s.params.cache_slots = 1; s.params.cache_slots <= 1100; s.params.cache_slots++) {
        int rows = s.params.cache_slots * 16, stride = decode_order_of(&s.plan, &s.params).guess_stride;
        ck_assert_int_le((intmax_t)guesses * stride, rows);
        ck_assert_int_eq(stride > 0, rows >= guesses && rows <= 2 * 8192);
    }
}
END_TEST

START_TEST(splits_can_be_forced) {
    kerf_attn_problem problem = grid_problem(2, 1, 65536);
    problem.tuning = "splits=3";
    ck_assert_int_eq(set_up("sm_90a", problem, NULL).order.pieces.value, 3);
    struct setup ampere = set_up("sm_80", problem, NULL);
    ck_assert(ampere.order.may_be_balanced);
    ck_assert_int_eq(ampere.order.parts.value, 6);
}
END_TEST

START_TEST(a_window_costs_only_its_own_keys) {
    kerf_attn_problem problem = grid_problem(1, 1, 131072);
    problem.window_left = 127;
    struct setup s = set_up("sm_90a", problem, (int32_t[]){100001});
    ck_assert_int_eq((intmax_t)tiles_of(&s, 0) * s.plan.spec.tile_k, 128);
}
END_TEST

START_TEST(columns_hold_every_query_once) {
    enum { SEQ_Q = 13, HEADS = 142 };
    kerf_attn_problem problem = grid_problem(1, SEQ_Q, 1000);
    problem.heads = HEADS;
    problem.kv_heads = 2;
    struct setup s = set_up("sm_90a", problem, NULL);
    int seen[SEQ_Q][HEADS] = {0};
    for (int index = 0; index < decode_columns(&s.params, &s.order); index++) {
        struct column column = column_at(&s.params, &s.order, index);
        for (int i = 0; i < cell_at(MASK_CAUSAL, &s.params, &s.order, column, 0).rows; i++) {
            struct query_row row = column_row(&s.order, column, i);
            ck_assert_int_eq(row.head / (HEADS / 2), column.kv_head);
            seen[row.token][row.head]++;
        }
    }
    for (int i = 0; i < SEQ_Q * HEADS; i++)
        ck_assert_int_eq(seen[i / HEADS][i % HEADS], 1);
}
END_TEST

START_TEST(sixteen_queries_share_one_pass) {
    struct setup s = set_up("sm_90a", grid_problem(4, 16, 8192), NULL);
    ck_assert_int_eq(decode_columns(&s.params, &s.order), s.params.kv_heads);
}
END_TEST

START_TEST(every_head_size_fits_every_card) {
    static const char *const archs[] = {"sm_80", "sm_89", "sm_90a", "sm_120"};
    static const int dims[] = {64, 96, 128, 192, 256, 384, 512, 576};
    for (size_t k = 0; k < COUNT_OF(dims) * COUNT_OF(dims); k++) {
        for (int seq_q = 1; seq_q <= 64; seq_q *= 2) {
            kerf_attn_problem problem = grid_problem(1, seq_q, 8192);
            problem.head_dim = dims[k / COUNT_OF(dims)];
            problem.head_dim_v = problem.head_dim == 576 ? 512 : dims[k % (COUNT_OF(dims) - 1)];
            problem.kv_dtype = _i % 2 ? KERF_FP8_E4M3 : KERF_BF16;
            problem.features |= KERF_ATTN_BLOCK_INDICES;
            problem.sparse_block_k = 64;
            struct setup s = set_up(archs[_i / 2], problem, NULL);
            ck_assert_int_le(s.plan.spec.shared_bytes, s.plan.gpu.block_shared_bytes);
        }
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, ragged_batches_are_covered_and_balanced, 0, 9);
    tcase_add_loop_test(tests, teams_take_every_tile_once, 0, 2);
    tcase_add_test(tests, no_part_is_empty_when_the_cache_is);
    tcase_add_test(tests, the_longest_line_fits_an_int);
    tcase_add_test(tests, equal_lengths_are_cut_evenly);
    tcase_add_test(tests, short_runs_merge_in_a_cluster_where_there_are_clusters);
    tcase_add_test(tests, a_column_of_few_parts_is_one_cluster);
    tcase_add_test(tests, guesses_stay_inside_a_small_pool_and_skip_a_large_one);
    tcase_add_test(tests, splits_can_be_forced);
    tcase_add_test(tests, a_window_costs_only_its_own_keys);
    tcase_add_test(tests, columns_hold_every_query_once);
    tcase_add_test(tests, sixteen_queries_share_one_pass);
    tcase_add_loop_test(tests, every_head_size_fits_every_card, 0, 8);
}
