#include "kernels/host/backward/backward.h"

#include "common/base/alloc.h"
#include "kernels/host/functions/functions.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"

enum { HELPER_RANK_SEQUENCES, HELPER_OPEN_RECORDS, HELPER_WRITE_DQ, HELPER_SUM_PARTS, HELPER_WRITE_DSINKS };

enum {
    MAX_COUNT = 1 << 30,  // of tiles, and of records
    TILES_PER_WORKER = 6, // below which the last tiles leave much of the GPU idle
    WIDE_WINDOW_TILES = 4,
    RANK_WARPS = 4,
    SUM_THREADS = 256,
    DSINKS_THREADS = 1024,
    MIB = 1024 * 1024,
};

bool backward_accepts(const kerf_attn_problem *problem, struct error *why_not) {
    if (!problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a backward kernel");
    if (problem->kv_dtype == KERF_FP8_E4M3)
        return error_set(why_not, "gradients need dtype and kv_dtype to be fp16 or bf16");
    if (IS_LATENT(problem->head_dim))
        return error_set(why_not, "gradients need a head_dim of at most %d", MAX_HEAD_DIM);
    if (problem_has(problem, KERF_ATTN_QV))
        return error_set(why_not, "qv has no gradients");
    if (problem_has(problem, KERF_ATTN_CACHE))
        return error_set(why_not, "a KV cache has no gradients");
    if (has_extra_gradients(problem) && problem_has(problem, KERF_ATTN_DETERMINISTIC))
        return error_set(why_not, "the gradients of extras are not deterministic");
    return !problem_has(problem, KERF_ATTN_BLOCK_INDICES) ||
           error_set(why_not, "block_indices have no gradients; a block_mask has");
}

void backward_choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    spec->deterministic = problem_has(problem, KERF_ATTN_DETERMINISTIC);
    spec->scheduler = SCHEDULER_DYNAMIC;
    log_host("scheduler dynamic: the backward kernels have no other");
    // Mixing heads evens out the end of a run, and keeps blocks that take turns from starting together.
    spec->section_mb = gpu->l2_bytes / MIB / 3;
}

static int resident_workers(const struct gpu *gpu, const struct kernel_spec *spec) {
    return int_max(gpu->sm_count * spec->blocks_per_sm / spec->cluster, 1);
}

// Under a wide window each worker is at other queries, and comes to those of its neighbour a tile's length of
// steps later. These are the bytes that all of them go through meanwhile, for each head of a group.
static int64_t bytes_between_uses(const kerf_attn_problem *p, const struct kernel_spec *spec, int workers) {
    bool slides = p->window_left >= WIDE_WINDOW_TILES * spec->tile_k && p->window_left <= p->max_seq_k / 2;
    return slides ? (int64_t)workers * spec->tile_k * backward_query_bytes(p->head_dim, p->head_dim_v) : 0;
}

// The fewest parts of a group that give every worker enough tiles, and let L2 keep the queries between uses.
static int choose_splits(const kerf_attn_problem *p, const struct gpu *gpu, const struct kernel_spec *spec,
                         int64_t tiles) {
    int group = p->heads / p->kv_heads, workers = resident_workers(gpu, spec), splits = 1;
    while (splits < group &&
           (group % splits || tiles * splits < (int64_t)TILES_PER_WORKER * workers ||
            group / splits * bytes_between_uses(p, spec, workers) > gpu->l2_bytes * 3LL / 4))
        splits++;
    return splits;
}

bool backward_complete(const kerf_attn_problem *p, const struct gpu *gpu, struct kernel_spec *spec,
                       struct error *error) {
    if (spec->flags & ~FLAG_SOFTCAP)
        return error_set(error, "the flags %d are not this kernel's", spec->flags & ~FLAG_SOFTCAP);
    if (spec->scheduler != SCHEDULER_DYNAMIC || spec->split_keys)
        return error_set(error, "scheduler must be dynamic, and split_keys 0");
    if (spec->first_turn_stores && (spec->sparse || !spec->tma_store))
        return error_set(error, "first_turn_stores needs tma_store, and no block mask");
    spec->sparse_partial = p->sparse_block_k % spec->tile_k || p->sparse_block_q % spec->tile_q;
    bool packed = problem_has(p, KERF_ATTN_VARLEN_K);
    int64_t tiles =
        backward_block_count(packed, p->max_batch, p->max_seq_k, p->max_total_k, spec->tile_k) * p->kv_heads;
    int group = p->heads / p->kv_heads;
    if (!spec->splits)
        spec->splits = choose_splits(p, gpu, spec, tiles);
    spec->splits = int_min(spec->splits, group);
    if (group % spec->splits)
        return error_set(error, "splits must divide the %d query heads of a KV head", group);
    if (spec->splits > 1)
        log_host("each group of %d query heads is split in %d", group, spec->splits);
    int64_t most_tiles = spec->splits > 1 ? MAX_COUNT / spec->tile_k / spec->splits : MAX_COUNT;
    return (tiles <= most_tiles && backward_most_records(p, spec) <= MAX_COUNT) ||
           error_set(error, "max_batch, the lengths and heads make more than 2^30 tiles");
}

static int worker_count(const struct kerf_attn_plan *plan, int tiles) {
    int workers = int_min(tiles, resident_workers(&plan->gpu, &plan->spec));
    return plan->spec.max_workers ? int_min(workers, plan->spec.max_workers) : workers;
}

static int sum_blocks(const struct run *run) {
    const struct attention_params *p = &run->params;
    int64_t blocks = backward_block_count(p->cu_seqlens_k, p->batch, p->max_seq_k, p->total_k, SUM_ROWS);
    return run->plan->spec.splits > 1 ? 2 * (int)blocks * p->kv_heads : 0;
}

kerf_status backward_launch(const struct run *run, const struct backward_run *backward,
                            const struct backward_maps *maps, struct error *error) {
    const struct kerf_attn_plan *plan = run->plan;
    const struct attention_params *p = &backward->p;
    const cu_kernel *helpers = plan->module->helpers;
    const struct backward_params *g = &backward->g;
    const void *const *ranking = (const void *[]){&g->exchanged, &g->order};
    const void *const *mapped = (const void *[]){maps, p, g}, *const *plain = mapped + 1;
    int records = g->query_blocks * p->heads, record_threads = 2 * plan->spec.tile_q;
    const struct launch_step steps[] = {
        {helpers[HELPER_RANK_SEQUENCES], g->order.ranking ? ceil_div(p->batch, RANK_WARPS) : 0,
         32 * RANK_WARPS, false, ranking},
        // It also clears the tile counter, so it runs even without records.
        {helpers[HELPER_OPEN_RECORDS], int_max(records, 1), record_threads, false, plain},
        {plan->module->main, worker_count(plan, g->order.tiles) * plan->spec.cluster, plan->spec.threads,
         true, maps ? mapped : plain},
        {helpers[HELPER_WRITE_DQ], records, record_threads, true, plain},
        {helpers[HELPER_SUM_PARTS], sum_blocks(run), SUM_THREADS, false, plain},
        {helpers[HELPER_WRITE_DSINKS], g->dsinks ? p->heads : 0, DSINKS_THREADS, false, plain},
    };
    return launch_steps(run, steps, COUNT_OF(steps), error);
}
