// The host side of device/backward/hopper.cu.
#include "kernels/host/backward/backward.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"
#include "kernels/host/tma_cache.h"

enum {
    WARPS = 12,
    CONSUMER_WARPS = 8,
    WARPGROUP_ROWS = 64,
    NARROW_HEAD_DIM = 128, // up to which one warpgroup holds both dk and dv
    BARRIER_BYTES = 512,   // and the description of two tiles
};

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (gpu->arch != 90)
        return error_set(why_not, "it needs sm_90, and the GPU is sm_%d", gpu->arch);
    if (problem_has(problem, KERF_ATTN_ANY_STRIDES))
        return error_set(why_not,
                         "TMA cannot address strides that are negative or not multiples of 16 bytes");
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
    int keys = spec->kv_stages * spec->tile_k * row_bytes;
    int queries = spec->stages * (spec->tile_q * row_bytes + backward_term_bytes(spec));
    int staging = spec->tma_store ? CONSUMER_WARPS * 16 * dq_queries(spec) * 4 : 0;
    int factors = is_wide(spec) ? 4 * scores : 0;
    return keys + queries + 2 * 2 * scores + staging + factors + BARRIER_BYTES;
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    backward_choose(problem, gpu, spec);
    bool wide = is_wide(spec);
    bool plain = !spec->alibi && !spec->dropout && !(spec->flags & FLAG_SOFTCAP);
    if (wide)
        spec->head_dim = ceil_div(spec->head_dim, WARPGROUP_ROWS) * WARPGROUP_ROWS;
    spec->tile_k = wide ? WARPGROUP_ROWS : 2 * WARPGROUP_ROWS;
    spec->tile_q = plain && spec->head_dim == 64 && spec->head_dim_v == 64 ? 128 : 64;
    spec->stages = 2;
    spec->kv_stages = 1;
    spec->ping_pong = !wide;
    spec->tma_store = 1;
    spec->tma_store = shared_bytes(spec) <= gpu->block_shared_bytes;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    int tile_k = is_wide(spec) ? WARPGROUP_ROWS : 2 * WARPGROUP_ROWS;
    if (spec->tile_k != tile_k)
        return error_set(error, "tile_k must be %d at this head size", tile_k);
    if (spec->tile_q % 16 || dq_queries(spec) % 16 || spec->tile_q < 32 || spec->tile_q > 128)
        return error_set(error, "tile_q must be a multiple of 16 (32 at head size 64) from 32 to 128");
    if (spec->stages < 2 || spec->stages > 4 || spec->kv_stages < 1 || spec->kv_stages > 2)
        return error_set(error, "stages must be from 2 to 4, and kv_stages 1 or 2");
    spec->warps = WARPS;
    spec->threads = 32 * WARPS;
    spec->blocks_per_sm = 1;
    spec->shared_bytes = shared_bytes(spec);
    return backward_check(problem, spec, error);
}

// See place_box().
static void make_ragged(struct tma_view *view) {
    view->sizes[3] = view->sizes[2] + 1;
    view->sizes[2] = RAGGED_ROWS;
    view->stride_bytes[2] = view->stride_bytes[1];
    view->address = (void *)((uintptr_t)view->address - RAGGED_ROWS * view->stride_bytes[1]);
}

static bool make_map(const struct run *run, struct tensor tensor, bool of_keys, bool of_values,
                     struct tensor_map *map, struct error *error) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    int dim = of_values ? p->head_dim_v : p->head_dim;
    struct tma_shape shape = of_keys ? tma_key_shape(p, dim) : tma_query_shape(p, dim);
    if (!p->batch || !shape.rows)
        return true; // no step will load from it
    struct tma_view view = tma_view_of(&tensor, 2, shape, of_values ? spec->head_dim_v : spec->head_dim, 1,
                                       of_keys ? spec->tile_k : spec->tile_q, run->plan->gpu.ordinal);
    if (of_keys ? p->cu_seqlens_k : p->cu_seqlens_q)
        make_ragged(&view);
    return tma_cache_get(&view, map, error);
}

static kerf_status launch(const struct run *run, struct error *error) {
    const struct attention_params *p = &run->params;
    struct backward_maps maps = {0};
    bool made = make_map(run, p->q, false, false, &maps.q, error) &&
                make_map(run, tensor_of(run->args->dout), false, true, &maps.dout, error) &&
                make_map(run, p->k, true, false, &maps.k, error) &&
                make_map(run, p->v, true, true, &maps.v, error);
    return made ? backward_launch(run, &maps, error) : KERF_CUDA_ERROR;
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
