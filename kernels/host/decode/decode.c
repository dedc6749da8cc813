// The host side of device/decode/decode.cu.
#include "kernels/host/decode/decode.h"

#include "kernels/device/shared/decode_layout.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/functions/functions.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"

enum {
    FEW_QUERIES = 16,
    FEW_ROWS = 32,
    MANY_KEYS = 128,
    MAX_ROWS = 1 << 26, // of queries, over the batch and the heads: keeps the grid within an int
    MAX_WARPS = 8,
    MAX_STAGES = 8,
    RING_BYTES = 64 << 10, // on their way to a block; more only queue up, and delay everything else
    MAX_BALANCED_BLOCKS = 1 << 14,
    HELPER_MERGE_SPLITS = 0,
};

// Hopper's kernels cut keys into pieces too, and outrun mma.sync from fewer rows on than the portable one
// does.
static bool is_slow(const kerf_attn_problem *p, const struct gpu *gpu) {
    // Otherwise the family would depend on the batch's other sequences.
    if (problem_has(p, KERF_ATTN_BATCH_INVARIANT) && problem_has(p, KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K))
        return true;
    if (p->sparse_block_q || (p->max_seq_k < MANY_KEYS && !problem_has(p, KERF_ATTN_CACHE)))
        return true;
    if ((!p->sparse_block_k || has_mask_function(p)) && hopper_family.accepts(p, gpu, NULL))
        return problem_rows(p, p->max_seq_q) > FEW_ROWS;
    return p->max_seq_q > FEW_QUERIES;
}

static bool accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not) {
    (void)gpu;
    if (problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a forward kernel");
    if (problem->dropout > 0)
        return error_set(why_not, "it has no dropout");
    if (problem_has(problem, KERF_ATTN_QV) &&
        (IS_LATENT(problem->head_dim) || problem->kv_dtype == KERF_FP8_E4M3))
        return error_set(why_not, "qv goes with neither FP8 nor a head_dim of 576");
    if (problem->kv_dtype == KERF_FP8_E4M3 && problem_has(problem, KERF_ATTN_ANY_STRIDES))
        return error_set(why_not, "FP8 tensors must be aligned to 16 bytes");
    if ((double)problem->max_batch * problem->max_seq_q * problem->heads > MAX_ROWS)
        return error_set(why_not, "max_batch * max_seq_q * heads is over %d", MAX_ROWS);
    if (problem->sparse_block_k && ceil_div(problem->max_seq_k, problem->sparse_block_k) > BLOCK_SET_CAPACITY)
        return error_set(why_not, "max_seq_k is over %d blocks of sparse_block_k", BLOCK_SET_CAPACITY);
    return true;
}

static int slices(const struct kernel_spec *spec) {
    return SLICES_OF(spec->head_dim, spec->head_dim_v);
}

static int team_warps(const struct kernel_spec *spec) {
    return spec->tile_q / 16 * slices(spec);
}

int decode_teams(const struct kernel_spec *spec) {
    return spec->warps / team_warps(spec);
}

bool decode_has_large_blocks(const struct kernel_spec *spec) {
    return IS_LARGE_BLOCK(spec->arch, spec->warps, team_warps(spec));
}

int decode_key_bytes(const struct kernel_spec *spec) {
    return (spec->head_dim + (IS_LATENT(spec->head_dim) ? 0 : spec->head_dim_v)) *
           dtype_bytes(spec->kv_dtype);
}

static int shared_bytes(const struct kernel_spec *spec) {
    int ring = spec->stages * spec->tile_k * decode_key_bytes(spec);
    int results = RESULT_BYTES(spec->tile_q, spec->head_dim_v);
    return decode_teams(spec) * TEAM_BYTES_OF(ring, results) + BLOCK_SET_BYTES(spec->sparse) +
           SCORE_EXCHANGE_BYTES(spec->warps, slices(spec), spec->tile_k) + RESULT_MASS_BYTES(spec->warps);
}

// Takes as many stages as are useful and fit, and says whether that is at least two.
static bool fit_stages(const struct gpu *gpu, int blocks_per_sm, struct kernel_spec *spec) {
    spec->blocks_per_sm = blocks_per_sm;
    int enough = ceil_div(RING_BYTES, decode_teams(spec) * spec->tile_k * decode_key_bytes(spec));
    for (spec->stages = int_clamp(enough, 2, MAX_STAGES); spec->stages >= 2; spec->stages--)
        if (gpu_blocks_per_sm(gpu, shared_bytes(spec)) >= blocks_per_sm)
            return true;
    return false;
}

static void choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    int rows = problem->sparse_block_q ? int_min(problem->sparse_block_q, problem->max_seq_q)
                                       : problem->max_seq_q * (problem->heads / problem->kv_heads);
    bool invariant = problem_has(problem, KERF_ATTN_BATCH_INVARIANT);
    if (invariant && problem_has(problem, KERF_ATTN_VARLEN_Q))
        rows = problem->heads / problem->kv_heads;
    spec->splits = invariant;
    spec->tile_q = 16;
    while (spec->tile_q < rows && team_warps(spec) < MAX_WARPS)
        spec->tile_q *= 2;
    spec->warps = int_max(team_warps(spec), 4);
    // Each warp copies about 8 KB at a time.
    bool narrow = decode_key_bytes(spec) <= 256 * team_warps(spec);
    spec->tile_k = narrow && problem->sparse_block_k % 32 == 0 ? 32 : 16;
    // A mask costs nothing here, so causal and plain problems share a kernel.
    spec->mask = int_max(spec->mask, MASK_CAUSAL);
    // Where the sequences have to be cut anyway, fewer and larger blocks leave less to merge.
    bool few_sequences = !invariant && (long long)problem->max_batch * problem->kv_heads <= gpu->sm_count / 2;
    if (gpu->arch == 90 && few_sequences && team_warps(spec) == 1 && rows <= spec->tile_q)
        spec->warps = MAX_WARPS;
    if (spec->warps == MAX_WARPS || !fit_stages(gpu, 2, spec))
        while (!fit_stages(gpu, 1, spec) && spec->tile_k > 16)
            spec->tile_k /= 2;
}

static bool is_power_of_two(int value) {
    return value > 0 && (value & (value - 1)) == 0;
}

static bool complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error) {
    (void)gpu;
    if (spec->flags & ~FLAG_SOFTCAP)
        return error_set(error, "flags %d do not apply", spec->flags & ~FLAG_SOFTCAP);
    if (spec->tile_k != 16 && spec->tile_k != 32)
        return error_set(error, "tile_k must be 16 or 32");
    if (!is_power_of_two(spec->tile_q) || spec->tile_q < 16)
        return error_set(error, "tile_q must be a power of two from 16");
    if (!is_power_of_two(spec->warps) || spec->warps < team_warps(spec) || spec->warps > 2 * MAX_WARPS)
        return error_set(error, "warps must be a power of two from %d to %d", team_warps(spec),
                         2 * MAX_WARPS);
    if (spec->stages < 2 || spec->stages > MAX_STAGES || spec->blocks_per_sm < 1 || spec->blocks_per_sm > 8)
        return error_set(error, "stages must be from 2 to %d, and blocks_per_sm from 1 to 8", MAX_STAGES);
    if (spec->cluster != 1 || spec->scheduler != SCHEDULER_SINGLE)
        return error_set(error, "cluster and scheduler do not apply; splits and max_workers divide the work");
    if (spec->gather_q || spec->split_keys)
        return error_set(error, "gather_q and split_keys do not apply");
    if (spec->max_workers > MAX_BALANCED_BLOCKS)
        return error_set(error, "max_workers must be at most %d", MAX_BALANCED_BLOCKS);
    // A tile starts at the first visible key, or at the start of a sparse block.
    bool tiles_align = spec->sparse ? problem->sparse_block_k % spec->tile_k == 0 : spec->mask != MASK_LOCAL;
    spec->tiles_span_pages =
        spec->paged && (problem->page_size % spec->tile_k || !tiles_align || spec->padded_pages);
    spec->packed_queries = problem_has(problem, KERF_ATTN_VARLEN_Q);
    spec->threads = 32 * spec->warps;
    spec->shared_bytes = shared_bytes(spec);
    return true;
}

static size_t partial_rows(const struct kerf_attn_plan *plan) {
    const kerf_attn_problem *p = &plan->problem;
    int rows = int_min(plan->spec.tile_q, p->max_seq_q * (p->heads / p->kv_heads));
    return (size_t)partial_slot(decode_max_blocks(plan), false) * (size_t)rows;
}

static size_t workspace_bytes(const struct kerf_attn_plan *plan) {
    return partial_rows(plan) * (size_t)(plan->spec.head_dim_v + 2) * sizeof(float);
}

static bool launch_merge(const struct run *run, const struct decode_order *order, unsigned blocks,
                         struct error *error) {
    int threads = order->tile_rows * run->plan->spec.head_dim_v / 4 * order->merge_lanes;
    struct launch merge = {
        .kernel = run->plan->module->helpers[HELPER_MERGE_SPLITS],
        .grid = {blocks, (unsigned)ceil_div(threads, MERGE_THREADS)},
        .threads = MERGE_THREADS,
        .overlap_previous = run->plan->gpu.arch >= 90,
        .stream = run->stream,
    };
    return module_launch(&merge, (const void *[]){&run->params, order}, error);
}

static kerf_status launch(const struct run *run, struct error *error) {
    const struct kerf_attn_plan *plan = run->plan;
    const struct attention_params *p = &run->params;
    if (!p->batch || !p->max_seq_q)
        return KERF_OK;
    struct decode_order order = decode_order_of(plan, p);
    order.partial_out = (float *)run->workspace;
    order.partial_mass = order.partial_out + partial_rows(plan) * (size_t)plan->spec.head_dim_v;
    int columns = decode_columns(p, &order);
    log_host("decode: %d columns of %d rows, each in %d %s parts, in clusters of %d", columns,
             order.tile_rows, order.parts.value,
             !order.may_be_balanced ? "even"
             : order.may_be_even    ? "even or balanced"
                                    : "balanced",
             order.cluster);

    struct launch main = {
        .kernel = plan->module->main,
        .grid = {(unsigned)(columns * order.parts.value)},
        .threads = plan->spec.threads,
        .shared_bytes = plan->spec.shared_bytes,
        .cluster = order.cluster,
        // Runs on a short contiguous cache were slower when each started under the one before.
        .overlap_previous = plan->gpu.arch >= 90 && (p->seq_new || plan->spec.paged),
        .stream = run->stream,
    };
    bool merges_itself = !order.may_be_balanced || order.cluster > 1;
    bool launched = module_launch(&main, (const void *[]){p, &order}, error) &&
                    (merges_itself || launch_merge(run, &order, main.grid[0], error));
    return launched ? KERF_OK : KERF_CUDA_ERROR;
}

const struct kernel_family decode_family = {
    .source = "decode/decode.cu",
    .helpers = {"kerf_merge_splits"},
    .accepts = accepts,
    .is_slow = is_slow,
    .choose = choose,
    .complete = complete,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
