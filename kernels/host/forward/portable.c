// The host side of device/forward/portable.cu.
#include "common/base/alloc.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/problem.h"

enum {
    ASYNC_LOADS = FLAG_ASYNC_Q | FLAG_ASYNC_K | FLAG_ASYNC_V,
    FEW_FRAGMENTS = FLAG_LIMIT_QK_FRAGMENTS | FLAG_LIMIT_V_FRAGMENTS,
    KNOWN_FLAGS = ASYNC_LOADS | FEW_FRAGMENTS | FLAG_SHARE_KV | FLAG_HEADS_NOT_INTERLEAVED | FLAG_SOFTCAP |
                  FLAG_TILED_HEAD_DIM | FLAG_MULTI_TOKEN,
};

// The first row that covers the head sizes and fits the GPU is the default. Rows for plain problems leave no
// register free for ALiBi, pages and the like.
static const struct tiling {
    int head_dim;
    bool plain_only;
    int tile_q, tile_k, warps, flags;
} tilings[] = {
    {64, true, 128, 128, 4, FEW_FRAGMENTS},          {64, false, 128, 64, 4, FEW_FRAGMENTS},
    {96, true, 128, 64, 4, FEW_FRAGMENTS},           {128, true, 128, 64, 4, FEW_FRAGMENTS},
    {128, false, 64, 64, 4, FLAG_LIMIT_V_FRAGMENTS}, {192, false, 64, 64, 4, FEW_FRAGMENTS},
    {256, true, 64, 64, 4, FEW_FRAGMENTS},           {256, false, 64, 32, 4, FEW_FRAGMENTS},
    {512, false, 64, 32, 4, FEW_FRAGMENTS},          {512, false, 64, 16, 4, FEW_FRAGMENTS},
};

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    (void)gpu;
    if (problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a forward kernel");
    if (problem->kv_dtype == KERF_FP8_E4M3)
        return error_set(why_not, "dtype and kv_dtype must be fp16 or bf16");
    if (IS_LATENT(problem->head_dim) || problem_has(problem, KERF_ATTN_QV))
        return error_set(why_not, "it has no MLA or qv");
    return !problem_has(problem, KERF_ATTN_BLOCK_INDICES) || error_set(why_not, "it takes no block_indices");
}

static int out_columns(const struct kernel_spec *spec) {
    return spec->flags & FLAG_TILED_HEAD_DIM ? spec->head_dim_v / 2 : spec->head_dim_v;
}

static int shared_bytes(const struct kernel_spec *spec) {
    int k_bytes = 2 * spec->tile_k * spec->head_dim, v_bytes = 2 * spec->tile_k * out_columns(spec);
    int kv_bytes = spec->flags & FLAG_SHARE_KV ? int_max(k_bytes, v_bytes) : k_bytes + v_bytes;
    return 2 * spec->tile_q * spec->head_dim + kv_bytes + CONTROL_BYTES;
}

// Later cards have less shared memory, or need more registers for the same code.
static bool is_plain(const struct kernel_spec *spec) {
    return (spec->arch == 80 || spec->arch == 90) && spec->mask != MASK_LOCAL &&
           !(spec->flags & FLAG_SOFTCAP) && !spec->alibi && !spec->dropout && !spec->paged && !spec->sparse &&
           !spec->unaligned && !spec->seqused && !spec->functions && !(spec->flags & FLAG_TILED_HEAD_DIM) &&
           spec->scheduler == SCHEDULER_SINGLE;
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    schedule_choose(problem, gpu, SCHEDULER_SINGLE, "several blocks share an SM, and the GPU balances them",
                    spec);
    spec->flags |= spec->head_dim_v > MAX_SUM_COLUMNS ? FLAG_TILED_HEAD_DIM : 0;
    for (const struct tiling *row = tilings; row < tilings + COUNT_OF(tilings); row++) {
        spec->tile_q = row->tile_q;
        spec->tile_k = row->tile_k;
        if (int_max(spec->head_dim, out_columns(spec)) > row->head_dim ||
            (row->plain_only && !is_plain(spec)) || shared_bytes(spec) > gpu->block_shared_bytes)
            continue;
        spec->warps = row->warps;
        spec->flags |= row->flags;
        break;
    }
    // A tile that lies within one block of the mask needs no masking of single scores.
    if (spec->sparse == SPARSE_QUERY_MASK && problem->sparse_block_q % spec->tile_q)
        spec->tile_q = 64;
    if (spec->sparse && problem->sparse_block_k % spec->tile_k)
        spec->tile_k = int_min(spec->tile_k, 32);

    spec->flags |= spec->unaligned ? 0 : ASYNC_LOADS;
    spec->flags |= problem->qkv_layout == KERF_QKV_PACKED ? FLAG_HEADS_NOT_INTERLEAVED : 0;
    spec->stages = 1;
    spec->rescale_slack = 8;
    spec->blocks_per_sm = int_clamp(gpu_blocks_per_sm(gpu, shared_bytes(spec)), 1, 2);
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    if (spec->flags & ~KNOWN_FLAGS)
        return error_set(error, "flags has the reserved bits %d", spec->flags & ~KNOWN_FLAGS);
    if (spec->warps != 4 && spec->warps != 8)
        return error_set(error, "warps must be 4 or 8");
    if (spec->tile_q != 16 * spec->warps && spec->tile_q != 32 * spec->warps)
        return error_set(error, "tile_q must be 16 or 32 times warps");
    if (spec->tile_k % 16 || spec->tile_k < 16 || spec->tile_k > 256)
        return error_set(error, "tile_k must be a multiple of 16 up to 256");
    if (spec->stages != 1 || spec->cluster != 1 || spec->blocks_per_sm < 1)
        return error_set(error, "stages and cluster must be 1, and blocks_per_sm at least 1");
    if (spec->gather_q || spec->split_keys)
        return error_set(error, "gather_q and split_keys do not apply");

    // Each half of the output is written 32 columns at a time.
    if (spec->flags & FLAG_TILED_HEAD_DIM)
        spec->head_dim_v = ceil_div(spec->head_dim_v, 64) * 64;
    spec->sparse_partial =
        spec->sparse && (problem->sparse_block_k % spec->tile_k || problem->sparse_block_q % spec->tile_q);
    spec->threads = 32 * spec->warps;
    spec->shared_bytes = shared_bytes(spec);
    return schedule_complete(problem, spec, error);
}

static bool heads_adjoin(const struct tensor *tensor, int heads, int dim) {
    return heads == 1 || !tensor->data || tensor->head_stride == dim;
}

static kerf_status launch(const struct run *run, struct error *error) {
    const struct attention_params *p = &run->params;
    if (run->plan->spec.flags & FLAG_HEADS_NOT_INTERLEAVED &&
        !(heads_adjoin(&p->q, p->heads, p->head_dim) && heads_adjoin(&p->k, p->kv_heads, p->head_dim) &&
          heads_adjoin(&p->v, p->kv_heads, p->head_dim_v))) {
        error_set(error, "flag %d needs the head_stride of q, k and v to be the head size",
                  FLAG_HEADS_NOT_INTERLEAVED);
        return KERF_INVALID_ARGUMENT;
    }
    struct tile_order order = schedule_order(run);
    return schedule_launch(run, &order, (const void *[]){p, &order}, error);
}

const struct kernel_family portable_family = {
    .source = "forward/portable.cu",
    .helpers = {"kerf_prepare_tiles"},
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = schedule_workspace_bytes,
    .launch = launch,
};
