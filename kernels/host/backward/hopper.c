// The host side of device/backward/hopper.cu.
#include "common/base/alloc.h"
#include "kernels/host/backward/backward.h"
#include "kernels/host/functions/functions.h"
#include "kernels/host/problem.h"
#include "kernels/host/tma_cache.h"

enum {
    WARPS = 12,
    WARPGROUP_ROWS = 64,
    TILE_KEYS = 128,
    LONG_SEQUENCE = 2048,
    CLEARED_SEQUENCE = 8192,
    NARROW_HEAD_DIM = 128, // up to which one warpgroup holds both dk and dv
    BARRIER_BYTES = 512,   // and the description of two tiles
};

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (gpu->arch != 90)
        return error_set(why_not, "it needs sm_90, and the GPU is sm_%d", gpu->arch);
    if (problem_has(problem, KERF_ATTN_ANY_STRIDES))
        return error_set(why_not,
                         "TMA cannot address strides that are negative or not multiples of 16 bytes");
    if (int_max(problem->head_dim, problem->head_dim_v) > MAX_SUM_COLUMNS)
        return error_set(why_not, "a head size is over %d", MAX_SUM_COLUMNS);
    if (has_extra_gradients(problem) && int_max(problem->head_dim, problem->head_dim_v) > NARROW_HEAD_DIM)
        return error_set(why_not, "the gradients of extras need head sizes up to %d", NARROW_HEAD_DIM);
    return backward_accepts(problem, why_not);
}

static bool is_wide(const struct kernel_spec *spec) {
    return int_max(spec->head_dim, spec->head_dim_v) > NARROW_HEAD_DIM;
}

// The queries of one product for dq.
static int dq_queries(const struct kernel_spec *spec) {
    return spec->head_dim == WARPGROUP_ROWS && !is_wide(spec) ? spec->tile_q / 2 : spec->tile_q;
}

static int shared_bytes(const struct kernel_spec *spec) {
    int row_bytes = 2 * (spec->head_dim + spec->head_dim_v), scores = spec->tile_q * spec->tile_k;
    int keys = spec->tile_k / spec->cluster * row_bytes;
    int queries = spec->stages * (spec->tile_q * row_bytes + backward_term_bytes(spec));
    int staged_row_bytes = int_max(4 * dq_queries(spec), 2 * int_max(spec->head_dim, spec->head_dim_v));
    int staging = spec->tma_store * 2 * WARPGROUP_ROWS * staged_row_bytes;
    return keys + queries + 2 * 2 * scores + staging + BARRIER_BYTES;
}

// The most queries that the registers hold. A softcap leaves fewer free beside dropout or ALiBi.
static int usual_tile_q(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    bool capped = spec->flags & FLAG_SOFTCAP;
    bool small = spec->head_dim == 64 && spec->head_dim_v == 64;
    if (spec->user_score)
        return 64;
    if (spec->sparse)
        return small && !capped && problem->sparse_block_q % 128 == 0 ? 128 : 64;
    if (small)
        return capped && (spec->dropout || spec->alibi) ? 96 : 128;
    // 80 fit a plain kernel, and pay where few of the blocks are cut short by a mask or a sequence's end.
    bool plain = !capped && !spec->dropout && !spec->alibi && spec->mask != MASK_LOCAL &&
                 !problem_has_lengths_on_device(problem);
    if (plain && !is_wide(spec) && spec->head_dim > 64 && problem->max_seq_q >= LONG_SEQUENCE)
        return 80;
    bool full = spec->head_dim == NARROW_HEAD_DIM && spec->head_dim_v == NARROW_HEAD_DIM;
    return full && capped && spec->dropout ? 48 : 64;
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    backward_choose(problem, gpu, spec);
    bool wide = is_wide(spec);
    spec->cluster = wide ? 2 : 1;
    spec->tile_k = TILE_KEYS;
    spec->tile_q = usual_tile_q(problem, spec);
    spec->stages = 2;
    spec->ping_pong = spec->tma_store = !wide;
    // Over long sequences, waiting for the first turn costs more than clearing the sums.
    bool long_reach = problem->max_seq_k >= CLEARED_SEQUENCE && spec->mask != MASK_LOCAL &&
                      !problem_has_lengths_on_device(problem);
    spec->first_turn_stores = !wide && !spec->sparse && !long_reach;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    if (spec->tile_k != TILE_KEYS)
        return error_set(error, "tile_k must be %d", TILE_KEYS);
    if (is_wide(spec) && (spec->cluster != 2 || spec->tile_q != 64 || spec->tma_store))
        return error_set(error, "head sizes over 128 need cluster=2, tile_q=64 and tma_store=0");
    if (!is_wide(spec) && (spec->cluster != 1 || spec->tma_store < 1 || spec->tma_store > 2))
        return error_set(error, "head sizes up to 128 need cluster=1, and tma_store=1 or 2");
    if (spec->tile_q % 16 || dq_queries(spec) % 16 || spec->tile_q < 32 || spec->tile_q > 128)
        return error_set(error, "tile_q must be a multiple of 16 (32 at head size 64) from 32 to 128");
    if (spec->stages < 2 || spec->stages > 4)
        return error_set(error, "stages must be from 2 to 4");
    spec->warps = WARPS;
    spec->threads = 32 * WARPS;
    spec->blocks_per_sm = 1;
    spec->shared_bytes = shared_bytes(spec);
    return backward_complete(problem, gpu, spec, error);
}

static bool make_maps(const struct run *run, const struct backward_run *backward, struct backward_maps *maps,
                      struct error *error) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params, *split = &backward->p;
    const struct backward_params *g = &backward->g;
    int dim = p->head_dim, dim_v = p->head_dim_v, keys = spec->tile_k / spec->cluster;
    const struct {
        struct tensor_map *map;
        const struct tensor *tensor;
        struct tma_shape shape;
        int tile_dim, box_rows;
    } rows[] = {
        {&maps->q, &p->q, tma_query_shape(p, dim), spec->head_dim, spec->tile_q},
        {&maps->dout, &g->dout, tma_query_shape(p, dim_v), spec->head_dim_v, spec->tile_q},
        {&maps->k, &p->k, tma_key_shape(p, dim), spec->head_dim, keys},
        {&maps->v, &p->v, tma_key_shape(p, dim_v), spec->head_dim_v, keys},
        {&maps->dk, &g->dk, tma_key_shape(split, dim), spec->head_dim, WARPGROUP_ROWS},
        {&maps->dv, &g->dv, tma_key_shape(split, dim_v), spec->head_dim_v, WARPGROUP_ROWS},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (!p->batch || !rows[i].shape.rows)
            continue; // no tile will touch it
        struct tma_view view = tma_view_of(rows[i].tensor, 2, rows[i].shape, rows[i].tile_dim, 1,
                                           rows[i].box_rows, run->plan->gpu.ordinal);
        if (!tma_cache_get(&view, rows[i].map, error))
            return false;
    }
    return true;
}

static kerf_status launch(const struct run *run, struct error *error) {
    struct backward_run backward = backward_run_of(run);
    struct backward_maps maps = {0};
    return make_maps(run, &backward, &maps, error) ? backward_launch(run, &backward, &maps, error)
                                                   : KERF_CUDA_ERROR;
}

const struct kernel_family hopper_backward_family = {
    .source = "backward/hopper.cu",
    .helpers = BACKWARD_HELPERS,
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = backward_workspace_bytes,
    .launch = launch,
};
