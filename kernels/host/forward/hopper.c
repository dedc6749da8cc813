// The host side of device/forward/hopper.cu.
#include "common/base/integer.h"
#include "kernels/device/shared/hopper_params.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/forward/hopper_copies.h"
#include "kernels/host/forward/hopper_tuning.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"
#include "kernels/host/tma_cache.h"

enum {
    WARP_ROWS = 16,
    SHORT_TILE_ROWS = 128,
    SWIZZLE_ROWS = 8,
    MAX_SPARSE_KEYS = 32 * SELECTION_WORDS * WARPGROUP_ROWS,
    FP8_FOLD_KEYS = 1024,
    ASYNC_LOADS = FLAG_ASYNC_Q | FLAG_ASYNC_K | FLAG_ASYNC_V,
    KNOWN_FLAGS = ASYNC_LOADS | FLAG_LIMIT_QK_FRAGMENTS | FLAG_SOFTCAP | FLAG_MULTI_TOKEN,
};

bool tma_accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a forward kernel");
    if (gpu->arch != 90)
        return error_set(why_not, "it needs sm_90, and the GPU is sm_%d", gpu->arch);
    if (problem_has(problem, KERF_ATTN_ANY_STRIDES))
        return error_set(why_not,
                         "TMA cannot address strides that are negative or not multiples of 16 bytes");
    if (problem_has(problem, KERF_ATTN_PADDED_PAGES | KERF_ATTN_QV))
        return error_set(why_not, "it has no qv, and no left padding in pages");
    return problem->page_size % SWIZZLE_ROWS == 0 ||
           error_set(why_not, "TMA cannot address a page_size that is not a multiple of %d", SWIZZLE_ROWS);
}

// The gate of the fast path.
static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (!tma_accepts(problem, gpu, why_not))
        return false;
    if (IS_LATENT(problem->head_dim))
        return error_set(why_not, "it has no MLA");
    if (int_max(problem->head_dim, problem->head_dim_v) > MAX_SUM_COLUMNS &&
        (problem->kv_dtype == KERF_FP8_E4M3 || problem->sparse_block_k))
        return error_set(why_not, "FP8 and block masks need head sizes up to %d", MAX_SUM_COLUMNS);
    if (problem_has(problem, KERF_ATTN_BLOCK_INDICES))
        return error_set(why_not, "it takes no block_indices");
    if (problem->sparse_block_k % WARPGROUP_ROWS || problem->sparse_block_q % WARPGROUP_ROWS)
        return error_set(why_not, "the sides of a sparse block are not multiples of %d", WARPGROUP_ROWS);
    return !problem->sparse_block_k || problem->max_seq_k <= MAX_SPARSE_KEYS ||
           error_set(why_not, "a block mask may cover at most %d keys", MAX_SPARSE_KEYS);
}

// Gathering reads a KV head once whatever its group, which counts where the queries are few. It also keeps
// other sequences' queries out of a tile.
static bool wants_gathering(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    int group = problem->heads / problem->kv_heads;
    bool few_queries = problem_has(problem, KERF_ATTN_CACHE) || problem_has_few_queries(problem);
    bool may_pack = spec->sparse != SPARSE_QUERY_MASK && !spec->dropout;
    return problem_has(problem, KERF_ATTN_BATCH_INVARIANT) || (few_queries && may_pack && WARP_ROWS % group);
}

// Decodes among prefill, or in the one height that batch invariance allows. Where thin tiles are rare or
// short, sitting them out costs more than it saves.
static bool may_have_many_thin_tiles(const kerf_attn_problem *problem) {
    return problem_has(problem, KERF_ATTN_BATCH_INVARIANT) ||
           (problem_has(problem, KERF_ATTN_VARLEN_Q) && problem->max_batch > 1 &&
            (problem_has(problem, KERF_ATTN_CACHE) || problem_has_few_queries(problem)));
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    bool fp8 = spec->dtype == TYPE_E4M3;
    spec->gather_q = wants_gathering(problem, spec);
    // The kernel's HEAD_DIM_V is what one tile computes.
    if (spec->head_dim_v > MAX_SUM_COLUMNS) {
        spec->flags |= FLAG_TILED_HEAD_DIM;
        spec->head_dim_v /= 2;
    }
    spec->widen_ahead = copies_pay_for_cache(problem, spec);
    if (problem_has_lengths_on_device(problem) || spec->mask != MASK_NONE || spec->sparse)
        schedule_choose(problem, gpu, SCHEDULER_DYNAMIC, "masks or lengths make the tiles uneven", spec);
    else
        schedule_choose(problem, gpu, SCHEDULER_STATIC, "all tiles are equally long", spec);
    hopper_choose_tiles(problem, gpu, spec);
    schedule_choose_pieces(problem, gpu, spec);
    hopper_choose_buffers(spec);
    spec->flags |= ASYNC_LOADS;
    spec->ping_pong = 1;
    spec->sit_out = may_have_many_thin_tiles(problem);
    spec->rescale_slack = fp8 ? 2 : 8;
    spec->fold_blocks = fp8 ? (FP8_FOLD_KEYS + spec->tile_k / 2) / spec->tile_k : 0;
}

static int shared_bytes(const struct kernel_spec *spec) {
    int cached = spec->stages * spec->tile_k * (spec->head_dim + spec->head_dim_v);
    int inputs = spec->q_stages * spec->tile_q * spec->head_dim + cached;
    int staging = spec->tma_store ? 2 * spec->tile_q * spec->head_dim_v : 0;
    return inputs * dtype_bytes(spec->dtype) + (hopper_widens(spec) ? cached : 0) + staging + CONTROL_BYTES +
           (spec->sparse ? SELECTION_BYTES(spec->user_mask) : 0);
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    int depth = 32 / dtype_bytes(spec->dtype);
    int tiled = problem->head_dim_v > MAX_SUM_COLUMNS ? FLAG_TILED_HEAD_DIM : 0;
    if (spec->flags & ~(KNOWN_FLAGS | tiled))
        return error_set(error, "the flags %d are not this kernel's", spec->flags & ~(KNOWN_FLAGS | tiled));
    if (tiled && (spec->tma_store || !(spec->flags & tiled)))
        return error_set(error, "head_dim_v over %d needs flag %d and tma_store=0", MAX_SUM_COLUMNS, tiled);
    if (spec->tile_q % WARPGROUP_ROWS || spec->tile_q < 64 || spec->tile_q > 256)
        return error_set(error, "tile_q must be 64, 128, 192 or 256");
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
    if (spec->sparse && (problem->sparse_block_q % spec->tile_q || problem->sparse_block_k % spec->tile_k ||
                         spec->tile_k < WARPGROUP_ROWS))
        return error_set(error, "a tile must lie within one sparse block, and have at least 64 keys");
    bool is_short = spec->tile_q <= SHORT_TILE_ROWS && spec->cluster == 1;
    if (!is_short && (spec->sparse || hopper_widens(spec)))
        return error_set(error, "a block mask and an FP8 cache need cluster=1, and tile_q of at most %d",
                         SHORT_TILE_ROWS);

    if (spec->widen_ahead && spec->kv_dtype == spec->dtype)
        return error_set(error, "widen_ahead needs an FP8 cache under 16-bit queries");
    if (hopper_widens(spec) && spec->tile_k % 64)
        return error_set(error, "over an FP8 cache, tile_k must be a multiple of 64");

    // These two are no more than aids, so a tuning that rules them out simply does without them.
    spec->gather_q = spec->gather_q && spec->cluster == 1;
    spec->split_keys = (spec->split_keys || spec->splits > 1) && spec->cluster == 1 &&
                       (!spec->sparse || spec->user_mask) && !spec->dropout && !tiled;
    spec->ping_pong = spec->ping_pong && spec->tile_q > WARPGROUP_ROWS;
    spec->sit_out = spec->sit_out && spec->tile_q == SHORT_TILE_ROWS;
    spec->flags |= ASYNC_LOADS;
    spec->warps = spec->tile_q / WARP_ROWS + (hopper_widens(spec) ? 8 : 4);
    spec->threads = 32 * spec->warps;
    spec->blocks_per_sm = 1;
    bool loads_pages = spec->paged && !spec->widen_ahead;
    spec->box_rows =
        loads_pages ? common_divisor(spec->tile_k, problem->page_size) : spec->tile_k / spec->cluster;
    spec->shared_bytes = shared_bytes(spec);
    return schedule_complete(problem, spec, error);
}

static size_t workspace_bytes(const struct kerf_attn_plan *plan) {
    return schedule_workspace_bytes(plan) + copies_bytes(plan);
}

static bool make_maps(const struct run *run, int pack, struct hopper_maps *maps, struct error *error) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    int bytes = dtype_bytes(spec->dtype), kv_bytes = dtype_bytes(spec->kv_dtype),
        device = run->plan->gpu.ordinal;
    struct tma_shape q = tma_query_shape(p, p->head_dim), out = tma_query_shape(p, p->head_dim_v);
    struct tma_view views[] = {
        tma_view_of(&p->q, bytes, q, spec->head_dim, pack, WARPGROUP_ROWS / pack, device),
        spec->widen_ahead
            ? copies_key_view(run)
            : tma_key_view(p, &p->k, kv_bytes, p->head_dim, spec->head_dim, spec->box_rows, device),
        copies_has_values(spec)
            ? copies_value_view(run)
            : tma_key_view(p, &p->v, kv_bytes, p->head_dim_v, spec->head_dim_v, spec->box_rows, device),
        tma_view_of(&p->out, 2, out, spec->head_dim_v, pack, WARP_ROWS / pack, device),
    };
    bool made = (spec->gather_q || tma_cache_get(&views[0], &maps->q, error)) &&
                tma_cache_get(&views[1], &maps->k, error) && tma_cache_get(&views[2], &maps->v, error) &&
                (spec->gather_q || !spec->tma_store || tma_cache_get(&views[3], &maps->out, error));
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
    if (!make_maps(run, order.pack.value, &maps, error) || !copies_make(run, error))
        return KERF_CUDA_ERROR;
    return schedule_launch(run, &order, (const void *[]){&maps, &run->params, &order}, error);
}

static bool has_helper(const struct kernel_spec *spec, int helper) {
    return helper == HELPER_TRANSPOSE_VALUES ? spec->dtype == TYPE_E4M3
           : helper == HELPER_WIDEN_CACHE    ? spec->widen_ahead
                                             : helper != HELPER_MERGE_PIECES || spec->split_keys;
}

const struct kernel_family hopper_family = {
    .source = "forward/hopper.cu",
    .helpers = {"kerf_prepare_tiles", "kerf_merge_pieces", "kerf_transpose_values", "kerf_widen_cache"},
    .has_helper = has_helper,
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
