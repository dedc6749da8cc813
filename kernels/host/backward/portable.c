// The host side of device/backward/portable.cu.
#include "common/base/alloc.h"
#include "kernels/host/backward/backward.h"

enum { WORK_BYTES = 128 };

// The first row that covers the head sizes and fits the GPU is the default. Rows for plain problems leave no
// register free for softcap, dropout and the like.
static const struct tiling {
    int head_dim;
    bool plain_only;
    int tile_q, tile_k, warps;
} tilings[] = {
    {64, false, 64, 64, 4},  {128, true, 64, 128, 8}, {128, false, 64, 64, 8},
    {256, false, 64, 64, 8}, {192, false, 32, 64, 8}, {256, false, 32, 32, 4},
    {512, false, 64, 32, 8}, {512, false, 32, 32, 8}, {512, false, 32, 16, 4},
};

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    (void)gpu;
    return backward_accepts(problem, why_not);
}

static int column_parts(const struct kernel_spec *spec) {
    return ceil_div(int_max(spec->head_dim, spec->head_dim_v), MAX_SUM_COLUMNS);
}

static int shared_bytes(const struct kernel_spec *spec) {
    int inputs = (spec->tile_q + spec->tile_k) * (spec->head_dim + spec->head_dim_v);
    int scores = 2 * spec->tile_q * spec->tile_k;
    return 2 * (inputs + scores) + backward_term_bytes(spec) + WORK_BYTES;
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    backward_choose(problem, gpu, spec);
    // Each part is made of whole slabs.
    if (column_parts(spec) > 1) {
        spec->head_dim = ceil_div(spec->head_dim, 128) * 128;
        spec->head_dim_v = ceil_div(spec->head_dim_v, 128) * 128;
    }
    bool plain = !spec->alibi && !spec->dropout && !spec->unaligned && !spec->seqused && !spec->functions &&
                 !(spec->flags & FLAG_SOFTCAP);
    for (const struct tiling *row = tilings; row < tilings + COUNT_OF(tilings); row++) {
        spec->tile_q = row->tile_q;
        spec->tile_k = row->tile_k;
        spec->warps = row->warps;
        if (int_max(spec->head_dim, spec->head_dim_v) <= row->head_dim && (plain || !row->plain_only) &&
            shared_bytes(spec) <= gpu->block_shared_bytes)
            break;
    }
    spec->stages = 1;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    if (spec->warps != 4 && spec->warps != 8)
        return error_set(error, "warps must be 4 or 8");
    int least = 8 / column_parts(spec);
    if (spec->tile_k != least * spec->warps && spec->tile_k != 2 * least * spec->warps)
        return error_set(error, "tile_k must be %d or %d times warps", least, 2 * least);
    if (spec->tile_q != 32 && spec->tile_q != 64 && spec->tile_q != 128)
        return error_set(error, "tile_q must be 32, 64 or 128");
    if (spec->stages != 1 || spec->cluster != 1 || spec->tma_store)
        return error_set(error, "stages and cluster must be 1, and tma_store 0");
    spec->threads = 32 * spec->warps;
    spec->shared_bytes = shared_bytes(spec);
    if (!spec->blocks_per_sm)
        spec->blocks_per_sm = int_clamp(gpu_blocks_per_sm(gpu, spec->shared_bytes), 1, 8 / spec->warps);
    return backward_complete(problem, gpu, spec, error);
}

static kerf_status launch(const struct run *run, struct error *error) {
    struct backward_run backward = backward_run_of(run);
    return backward_launch(run, &backward, NULL, error);
}

const struct kernel_family portable_backward_family = {
    .source = "backward/portable.cu",
    .helpers = BACKWARD_HELPERS,
    .accepts = accepts,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = backward_workspace_bytes,
    .launch = launch,
};
