// The host side of device/forward/hopper.cu.
#include "common/base/integer.h"
#include "kernels/device/shared/hopper_params.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/forward/hopper_tuning.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"
#include "kernels/host/tma_cache.h"

enum { HELPER_TRANSPOSE_VALUES = HELPER_PREPARE_TILES + 1, TRANSPOSE_THREADS = 128 };

enum {
    WARP_ROWS = 16,
    WARPGROUP_ROWS = 64,
    SWIZZLE_ROWS = 8,
    FP8_FOLD_KEYS = 1024,
    ASYNC_LOADS = FLAG_ASYNC_Q | FLAG_ASYNC_K | FLAG_ASYNC_V,
    KNOWN_FLAGS = ASYNC_LOADS | FLAG_LIMIT_QK_FRAGMENTS | FLAG_SOFTCAP | FLAG_MULTI_TOKEN,
};

// The gate of the fast path.
static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a forward kernel");
    if (gpu->arch != 90)
        return error_set(why_not, "it needs sm_90, and the GPU is sm_%d", gpu->arch);
    if (problem->kv_dtype != problem->dtype)
        return error_set(why_not, "kv_dtype differs from dtype");
    if (problem->head_dim > 256)
        return error_set(why_not, "head_dim is over 256");
    if (problem_has(problem, KERF_ATTN_ANY_STRIDES))
        return error_set(why_not,
                         "TMA cannot address strides that are negative or not multiples of 16 bytes");
    if (problem->page_size % SWIZZLE_ROWS)
        return error_set(why_not, "TMA cannot address a page_size that is not a multiple of %d",
                         SWIZZLE_ROWS);
    return !problem->sparse_block_k || error_set(why_not, "it is not block-sparse");
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    bool fp8 = spec->dtype == TYPE_E4M3;
    hopper_choose_tiles(problem, gpu, spec);
    if (problem_has_lengths_on_device(problem) || spec->mask != MASK_NONE)
        schedule_choose(problem, gpu, SCHEDULER_DYNAMIC, "masks or lengths make the tiles uneven", spec);
    else
        schedule_choose(problem, gpu, SCHEDULER_STATIC, "all tiles are equally long", spec);
    spec->flags |= ASYNC_LOADS;
    spec->ping_pong = 1;
    spec->rescale_slack = fp8 ? 2 : 8;
    spec->fold_blocks = fp8 ? (FP8_FOLD_KEYS + spec->tile_k / 2) / spec->tile_k : 0;
}

static int shared_bytes(const struct kernel_spec *spec) {
    int inputs = spec->q_stages * spec->tile_q * spec->head_dim +
                 spec->stages * spec->tile_k * (spec->head_dim + spec->head_dim_v);
    int staging = spec->tma_store ? 2 * spec->tile_q * spec->head_dim_v : 0;
    return inputs * dtype_bytes(spec->dtype) + staging + CONTROL_BYTES;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    int depth = 32 / dtype_bytes(spec->dtype);
    if (spec->flags & ~KNOWN_FLAGS)
        return error_set(error, "the flags %d are not this kernel's", spec->flags & ~KNOWN_FLAGS);
    if (spec->tile_q % WARPGROUP_ROWS || spec->tile_q < 128 || spec->tile_q > 256)
        return error_set(error, "tile_q must be 128, 192 or 256");
    if (spec->tile_k % depth || spec->tile_k < 32 || spec->tile_k > 256)
        return error_set(error, "tile_k must be a multiple of %d from 32 to 256", depth);
    if (spec->stages < 2 || spec->stages > 8 || spec->q_stages < 1 || spec->q_stages > 2)
        return error_set(error, "stages must be from 2 to 8, and q_stages 1 or 2");
    if (spec->cluster < 1 || spec->cluster > 2)
        return error_set(error, "cluster must be 1 or 2");
    if (spec->cluster > 1 && (problem_has_lengths_on_device(problem) || spec->scheduler > SCHEDULER_STATIC))
        return error_set(error, "cluster=2 needs fixed lengths, and the single or static scheduler");
    if (spec->fold_blocks && !spec->tma_store)
        return error_set(error, "fold_blocks needs tma_store");

    spec->flags |= ASYNC_LOADS;
    spec->warps = spec->tile_q / WARP_ROWS + 4;
    spec->threads = 32 * spec->warps;
    spec->blocks_per_sm = 1;
    spec->box_rows =
        spec->paged ? common_divisor(spec->tile_k, problem->page_size) : spec->tile_k / spec->cluster;
    spec->shared_bytes = shared_bytes(spec);
    return schedule_check(problem, spec, error);
}

// A bound on first_value_block() of the sequence after the last.
static int64_t value_blocks(const struct kerf_attn_plan *plan, int batch, int seq_k, int total_k) {
    if (problem_has(&plan->problem, KERF_ATTN_VARLEN_K))
        return (int64_t)total_k / plan->spec.tile_k + batch;
    return (int64_t)batch * ceil_div(seq_k, plan->spec.tile_k);
}

static size_t workspace_bytes(const struct kerf_attn_plan *plan) {
    const kerf_attn_problem *p = &plan->problem;
    size_t bytes = schedule_workspace_bytes(plan);
    if (p->dtype == KERF_FP8_E4M3)
        bytes += (size_t)(value_blocks(plan, p->max_batch, p->max_seq_k, p->max_total_k) * p->kv_heads *
                          plan->spec.head_dim_v * plan->spec.tile_k);
    return bytes;
}

static char *transposed_values(const struct run *run) {
    return run->workspace + schedule_workspace_bytes(run->plan);
}

static bool transpose_values(const struct run *run, struct error *error) {
    const struct attention_params *p = &run->params;
    char *transposed = transposed_values(run);
    struct launch launch = {
        .kernel = run->plan->module->helpers[HELPER_TRANSPOSE_VALUES],
        .grid = {(unsigned)(value_blocks(run->plan, p->batch, p->max_seq_k, p->total_k) * p->kv_heads)},
        .threads = TRANSPOSE_THREADS,
        .stream = run->stream,
    };
    return !launch.grid[0] || module_launch(&launch, (const void *[]){p, &transposed}, error);
}

static struct tma_view transposed_view(const struct run *run) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    long long block_bytes = (long long)spec->head_dim_v * spec->tile_k;
    struct tensor tensor = {transposed_values(run), block_bytes * p->kv_heads, spec->tile_k, block_bytes};
    int blocks = (int)value_blocks(run->plan, p->batch, p->max_seq_k, p->total_k);
    struct tma_shape shape = {spec->tile_k, p->kv_heads, spec->head_dim_v, blocks};
    return tma_view_of(&tensor, 1, shape, spec->tile_k, 1, spec->head_dim_v / spec->cluster,
                       run->plan->gpu.ordinal);
}

static bool make_maps(const struct run *run, int pack, struct hopper_maps *maps, struct error *error) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    int bytes = dtype_bytes(spec->dtype), device = run->plan->gpu.ordinal;
    struct tma_shape q = tma_query_shape(p, p->head_dim), out = tma_query_shape(p, p->head_dim_v);
    struct tma_shape k = tma_key_shape(p, p->head_dim), v = tma_key_shape(p, p->head_dim_v);
    struct tma_view views[] = {
        tma_view_of(&p->q, bytes, q, spec->head_dim, pack, WARPGROUP_ROWS / pack, device),
        tma_view_of(&p->k, bytes, k, spec->head_dim, 1, spec->box_rows, device),
        bytes == 1 ? transposed_view(run)
                   : tma_view_of(&p->v, bytes, v, spec->head_dim_v, 1, spec->box_rows, device),
        tma_view_of(&p->out, 2, out, spec->head_dim_v, pack, WARP_ROWS / pack, device),
    };
    // Without any keys the kernel reads only outside the tensors, but a descriptor still needs an address.
    if (!k.rows || !k.slots)
        views[1].address = views[2].address = p->q.data;
    bool made = tma_cache_get(&views[0], &maps->q, error) && tma_cache_get(&views[1], &maps->k, error) &&
                tma_cache_get(&views[2], &maps->v, error) &&
                (!spec->tma_store || tma_cache_get(&views[3], &maps->out, error));
    if (kerf_get_log_level() >= LOG_HOST) {
        struct tma_counts counts = tma_cache_counts();
        log_host("TMA descriptor cache: %llu hits, %llu misses", (unsigned long long)counts.hits,
                 (unsigned long long)counts.misses);
    }
    return made;
}

static kerf_status launch(const struct run *run, struct error *error) {
    struct tile_order order = schedule_order(run);
    struct hopper_maps maps = {0};
    if (!order.tiles || !tma_query_shape(&run->params, 1).rows)
        return KERF_OK;
    if (!make_maps(run, 1 << order.pack_log2, &maps, error) ||
        (run->plan->spec.dtype == TYPE_E4M3 && !transpose_values(run, error)))
        return KERF_CUDA_ERROR;
    return schedule_launch(run, &order, (const void *[]){&maps, &run->params, &order}, error);
}

static bool has_helper(const struct kernel_spec *spec, int helper) {
    return helper != HELPER_TRANSPOSE_VALUES || spec->dtype == TYPE_E4M3;
}

const struct kernel_family hopper_family = {
    .source = "forward/hopper.cu",
    .helpers = {"kerf_prepare_tiles", "kerf_transpose_values"},
    .has_helper = has_helper,
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
