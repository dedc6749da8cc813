#include "kernels/host/forward/hopper_tuning.h"

#include "kernels/host/problem.h"

enum { ANY_LENGTH = INT32_MAX };
enum mask_class { ANY_MASK, UNMASKED };
enum q_place { Q_SHARED, Q_REGISTERS };

// The first row that covers a problem is its default.
static const struct tuning {
    int element_bytes, head_dim, head_dim_v;
    enum mask_class mask;
    int max_keys;

    int tile_q, tile_k, stages, q_stages, cluster;
    enum q_place q_place;
    bool tma_store;
    int polynomial_every;
} tunings[] = {
    // clang-format off
    // bytes dim  dim_v  mask      keys         tile_q tile_k stages q_stages cluster q_place      tma_store polynomial
    {2,      64,  64,    ANY_MASK, ANY_LENGTH,  128,   128,   3,     2,       1,      Q_SHARED,    true,     0},
    {2,      128, 128,   ANY_MASK, ANY_LENGTH,  128,   128,   2,     2,       1,      Q_SHARED,    true,     0},
    {2,      192, 128,   ANY_MASK, ANY_LENGTH,  128,   128,   2,     1,       1,      Q_SHARED,    false,    0},
    {2,      192, 192,   ANY_MASK, ANY_LENGTH,  128,   96,    2,     1,       1,      Q_SHARED,    false,    0},
    {2,      256, 256,   ANY_MASK, ANY_LENGTH,  128,   80,    2,     1,       1,      Q_SHARED,    false,    0},
    {1,      128, 128,   ANY_MASK, ANY_LENGTH,  128,   128,   3,     2,       1,      Q_SHARED,    true,     0},
    {1,      256, 256,   ANY_MASK, ANY_LENGTH,  128,   128,   2,     1,       1,      Q_SHARED,    true,     0},
    // clang-format on
};

static bool covers(const struct tuning *row, const kerf_attn_problem *problem,
                   const struct kernel_spec *spec) {
    // Odd tiles and clusters are for uniform batches whose kernels have registers to spare.
    bool unmasked = spec->mask == MASK_NONE && !spec->alibi && !spec->dropout &&
                    !(spec->flags & FLAG_SOFTCAP) &&
                    !problem_has(problem, KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K | KERF_ATTN_CACHE);
    return row->element_bytes == dtype_bytes(spec->dtype) && spec->head_dim <= row->head_dim &&
           spec->head_dim_v <= row->head_dim_v && (row->mask == ANY_MASK || unmasked) &&
           problem->max_seq_k <= row->max_keys;
}

void hopper_choose_tiles(const kerf_attn_problem *problem, struct kernel_spec *spec) {
    const struct tuning *row = tunings;
    while (!covers(row, problem, spec))
        row++;
    spec->tile_q = row->tile_q;
    spec->tile_k = row->tile_k;
    spec->stages = row->stages;
    spec->q_stages = row->q_stages;
    spec->cluster = row->cluster;
    spec->flags |= row->q_place == Q_SHARED ? FLAG_LIMIT_QK_FRAGMENTS : 0;
    spec->tma_store = row->tma_store;
    spec->polynomial_every = row->polynomial_every;
}
