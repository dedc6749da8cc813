// The host side of device/forward/latent.cu.
#include "common/base/integer.h"
#include "kernels/device/shared/decode_layout.h"
#include "kernels/device/shared/latent_layout.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/problem.h"
#include "kernels/host/tma_cache.h"

enum { TILE_ROWS = 64, WARPS = 16, FACTOR_BYTES = sizeof(float) * 2 * TILE_ROWS };

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    if (!IS_LATENT(problem->head_dim))
        return error_set(why_not, "it is for MLA");
    if (problem->kv_dtype == KERF_FP8_E4M3 || problem->sparse_block_k || problem->dropout > 0)
        return error_set(why_not, "it has no FP8, block selection or dropout");
    return tma_accepts(problem, gpu, why_not);
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    spec->tile_q = TILE_ROWS;
    // With one tile a sequence memory sets the pace, and more loads only queue up. With more the tensor cores
    // do, which are slower on narrow blocks.
    int queries = problem_has(problem, KERF_ATTN_BATCH_INVARIANT) ? 1 : problem->max_seq_q;
    int tiles = ceil_div(queries * (problem->heads / problem->kv_heads), TILE_ROWS);
    spec->tile_k = tiles > 1 ? 64 : 32;
    spec->stages = tiles > 1 ? 3 : 4;
    spec->gather_q = 1;
    spec->rescale_slack = 8;
    // A mask costs nothing here, so causal and plain problems share a kernel.
    spec->mask = int_max(spec->mask, MASK_CAUSAL);
    schedule_choose(problem, gpu, SCHEDULER_DYNAMIC, "lengths make the tiles uneven", spec);
    schedule_choose_pieces(problem, gpu, spec);
    if (spec->scheduler == SCHEDULER_LINE && tiles % 2 == 0)
        spec->cluster = 2;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    if (spec->flags & ~(FLAG_SOFTCAP | FLAG_MULTI_TOKEN))
        return error_set(error, "the flags %d are not this kernel's",
                         spec->flags & ~(FLAG_SOFTCAP | FLAG_MULTI_TOKEN));
    if (spec->tile_q != TILE_ROWS || !spec->gather_q)
        return error_set(error, "tile_q and gather_q are fixed");
    if (spec->cluster < 1 || spec->cluster > 2)
        return error_set(error, "cluster must be 1 or 2");
    if (spec->scheduler != SCHEDULER_LINE || !spec->split_keys || spec->splits)
        spec->cluster = 1;
    if (spec->tile_k % 16 || spec->tile_k < 32 || spec->tile_k > 64 || spec->stages < 3)
        return error_set(error, "tile_k must be 32, 48 or 64, and stages at least 3");
    spec->split_keys = spec->split_keys || spec->splits > 1;
    spec->warps = WARPS;
    spec->threads = 32 * WARPS;
    spec->blocks_per_sm = 1;
    spec->box_rows = common_divisor(spec->tile_k, problem->page_size);
    int query_tail = 2 * TILE_ROWS * (spec->head_dim - HELD_COLUMNS);
    int columns = spec->stages * spec->head_dim - BRIEF_COLUMNS;
    spec->shared_bytes =
        2 * spec->tile_k * columns + spec->stages * FACTOR_BYTES + query_tail + CONTROL_BYTES;
    return schedule_complete(problem, spec, error);
}

static kerf_status launch(const struct run *run, struct error *error) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    struct tile_order order = schedule_order(run);
    if (!order.tiles || !tma_query_shape(p, 1).rows)
        return KERF_OK;
    struct tma_view view =
        tma_key_view(p, &p->k, 2, p->head_dim, spec->head_dim, spec->box_rows, run->plan->gpu.ordinal);
    struct tensor_map map;
    if (!tma_cache_get(&view, &map, error))
        return KERF_CUDA_ERROR;
    return schedule_launch(run, &order, (const void *[]){&map, p, &order}, error);
}

static bool has_helper(const struct kernel_spec *spec, int helper) {
    return helper != HELPER_MERGE_PIECES || spec->split_keys;
}

const struct kernel_family latent_family = {
    .source = "forward/latent.cu",
    .helpers = {"kerf_prepare_tiles", "kerf_merge_pieces"},
    .has_helper = has_helper,
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = schedule_workspace_bytes,
    .launch = launch,
};
