#include "kernels/host/forward/hopper_tuning.h"

#include "common/base/integer.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/forward/line_seats.h"
#include "kernels/host/problem.h"

// Tall tiles share each block of keys among more queries, which saves power, and give the softmax more
// warps to hide behind. But they leave no register for features, and need long sequences and many tiles.
enum reach {
    UNMASKED, // fixed lengths, no feature, and enough tiles to fill the GPU several times
    CAUSAL,   // the same, with a causal mask at most
    LEAN,     // any mask and lengths, but no ALiBi, dropout or score function
    ANY,
};

enum {
    FEW_WAVES = 4,
    ONE_CONSUMER = WARPGROUP_ROWS,
    TWO_CONSUMERS = 2 * WARPGROUP_ROWS,
    FEW_ROWS = 1536,
    MANY_KEYS = 1024
};

// The first row that covers a problem is its default.
static const struct tuning {
    int element_bytes, head_dim, head_dim_v;
    enum reach reach;
    int min_seq_q;

    int tile_q, tile_k, stages, q_stages, cluster;
    bool q_in_registers, tma_store;
} tunings[] = {
    // clang-format off
    // bytes dim  dim_v reach     seq_q  tile_q tile_k stages q_stages cluster q_in_registers tma_store
    {2,      64,  64,   UNMASKED, 8192,  256,   64,    8,     2,       2,      false,         true},
    {2,      64,  64,   UNMASKED, 1024,  256,   64,    8,     2,       1,      false,         true},
    {2,      64,  64,   CAUSAL,   2048,  256,   64,    8,     2,       1,      false,         true},
    {2,      64,  64,   ANY,      0,     128,   128,   4,     2,       1,      false,         true},
    {2,      96,  96,   UNMASKED, 512,   192,   112,   3,     1,       1,      false,         true},
    {2,      128, 128,  UNMASKED, 2048,  192,   80,    3,     1,       1,      false,         true},
    {2,      128, 128,  CAUSAL,   4096,  192,   80,    3,     1,       1,      false,         true},
    {2,      128, 128,  LEAN,     0,     128,   128,   2,     1,       1,      true,          true},
    {2,      128, 128,  ANY,      0,     128,   128,   2,     2,       1,      false,         true},
    {2,      192, 128,  ANY,      0,     128,   128,   2,     1,       1,      false,         false},
    {2,      192, 192,  ANY,      0,     128,   96,    2,     1,       1,      false,         false},
    {2,      256, 256,  UNMASKED, 8192,  128,   80,    2,     1,       1,      false,         false},
    {2,      256, 256,  ANY,      0,     128,   64,    2,     1,       1,      false,         false},
    {2,      384, 256,  ANY,      0,     128,   48,    2,     1,       1,      false,         false},
    {2,      512, 256,  ANY,      0,     128,   32,    2,     1,       1,      false,         false},
    {1,      128, 128,  UNMASKED, 8192,  128,   192,   3,     2,       1,      true,          true},
    {1,      128, 128,  CAUSAL,   2048,  192,   96,    4,     2,       1,      false,         true},
    {1,      128, 128,  ANY,      0,     128,   128,   4,     2,       1,      true,          true},
    {1,      256, 256,  UNMASKED, 8192,  128,   128,   2,     1,       2,      false,         true},
    {1,      256, 256,  CAUSAL,   0,     128,   128,   2,     1,       1,      false,         true},
    {1,      256, 256,  ANY,      0,     128,   96,    2,     1,       1,      false,         true},
    // clang-format on
};

// Few queries on many keys cost what their whole tiles do, so a second height makes the steps finer.
static const struct tuning tall_for_few_queries = {2, 128, 128, LEAN, 0, 192, 80, 3, 1, 1, false, true};

// The rows that tiles of this height compute, as a multiple of those that the usual ones do.
static double padding_of(int tile_q, int64_t rows) {
    int64_t usual = (rows + TWO_CONSUMERS - 1) / TWO_CONSUMERS * TWO_CONSUMERS;
    int64_t tiled = (rows + tile_q - 1) / tile_q * tile_q;
    return (double)tiled / (double)usual;
}

static enum reach reach_of(const kerf_attn_problem *problem, const struct gpu *gpu,
                           const struct kernel_spec *spec, int tile_q) {
    if (spec->alibi || spec->dropout || spec->user_score)
        return ANY;
    double tiles = (double)problem->max_batch * problem->heads * problem->max_seq_q / tile_q;
    if (spec->mask == MASK_LOCAL || spec->sparse || spec->gather_q || hopper_widens(spec) ||
        spec->flags & FLAG_SOFTCAP || tiles < FEW_WAVES * gpu->sm_count ||
        problem_has_lengths_on_device(problem))
        return LEAN;
    return spec->mask == MASK_CAUSAL ? CAUSAL : UNMASKED;
}

static bool covers(const struct tuning *row, const kerf_attn_problem *problem, const struct gpu *gpu,
                   const struct kernel_spec *spec) {
    return row->element_bytes == dtype_bytes(spec->dtype) && spec->head_dim <= row->head_dim &&
           spec->head_dim_v <= row->head_dim_v && problem->max_seq_q >= row->min_seq_q &&
           reach_of(problem, gpu, spec, row->tile_q) <= row->reach;
}

// A tall tile gains less than this over a usual one.
static const double MOST_PADDING = 1.15;

// On a line, a tall tile with few rows costs less than a usual one.
static bool gains_by_lean_workers(const kerf_attn_problem *problem, const struct gpu *gpu,
                                  struct kernel_spec spec, int64_t rows) {
    spec.tile_k = tall_for_few_queries.tile_k;
    spec.tile_q = TWO_CONSUMERS;
    bool usual_takes_a_line = schedule_wants_line(problem, gpu, &spec);
    spec.tile_q = tall_for_few_queries.tile_q;
    return line_has_lean_tile(rows) && usual_takes_a_line && schedule_wants_line(problem, gpu, &spec);
}

static bool wants_tall_for_few_queries(const kerf_attn_problem *problem, const struct gpu *gpu,
                                       const struct kernel_spec *spec) {
    int64_t rows = problem_rows(problem, problem->max_seq_q);
    bool plain =
        spec->mask != MASK_LOCAL && !spec->sparse && !hopper_widens(spec) && !(spec->flags & FLAG_SOFTCAP);
    bool uniform = !problem_has(problem, KERF_ATTN_VARLEN_Q) || problem->max_batch == 1;
    return plain && uniform && problem_has_few_queries(problem) && problem->max_seq_k >= MANY_KEYS &&
           !problem_has(problem, KERF_ATTN_BATCH_INVARIANT) &&
           ((rows <= FEW_ROWS && padding_of(tall_for_few_queries.tile_q, rows) <= 1) ||
            gains_by_lean_workers(problem, gpu, *spec, rows));
}

static const struct tuning *tuning_for(const kerf_attn_problem *problem, const struct gpu *gpu,
                                       const struct kernel_spec *spec) {
    if (covers(&tall_for_few_queries, problem, gpu, spec) && wants_tall_for_few_queries(problem, gpu, spec))
        return &tall_for_few_queries;
    const struct tuning *row = tunings;
    while (!covers(row, problem, gpu, spec) ||
           padding_of(row->tile_q, int_max(problem->max_seq_q, 1)) > MOST_PADDING)
        row++;
    return row;
}

static bool is_wide(const struct kernel_spec *spec) {
    return spec->head_dim > 128 || spec->head_dim_v > 128;
}

void hopper_choose_tiles(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    const struct tuning *row = tuning_for(problem, gpu, spec);
    spec->tile_q = row->tile_q;
    spec->tile_k = row->tile_k;
    spec->stages = row->stages;
    spec->q_stages = row->q_stages;
    spec->cluster = row->cluster;
    spec->flags |= row->q_in_registers ? 0 : FLAG_LIMIT_QK_FRAGMENTS;
    // Gathered rows are stored from registers, but FP8 folds its sums into the staging buffer.
    spec->tma_store = row->tma_store && (!spec->gather_q || spec->dtype == TYPE_E4M3);

    bool few_rows = problem_rows(problem, problem->max_seq_q) <= ONE_CONSUMER &&
                    problem_has_few_queries(problem) && !problem_has(problem, KERF_ATTN_BATCH_INVARIANT);
    // Beside a warpgroup that widens, two consumers would lack the registers for a wide output.
    if (few_rows || problem->sparse_block_q % spec->tile_q || (hopper_widens(spec) && spec->head_dim_v > 128))
        spec->tile_q = ONE_CONSUMER;
    if (problem->sparse_block_k % spec->tile_k || (hopper_widens(spec) && is_wide(spec)))
        spec->tile_k = 64;
}

void hopper_choose_buffers(struct kernel_spec *spec) {
    if (spec->sparse && spec->head_dim + spec->head_dim_v > 128)
        spec->q_stages = 1;
    if (hopper_widens(spec) && spec->head_dim + spec->head_dim_v > 128) {
        spec->q_stages = 1;
        spec->tma_store = 0;
    } else if (hopper_widens(spec)) {
        spec->stages = 3;
    } else if (spec->split_keys && !spec->sparse && spec->dtype != TYPE_E4M3 && spec->q_stages == 1 &&
               !is_wide(spec)) {
        // Such runs stream their keys from memory, and one more stage does more for them than a staging
        // buffer.
        spec->stages++;
        spec->tma_store = 0;
    }
}
