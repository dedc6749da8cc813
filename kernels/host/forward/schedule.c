#include <stdlib.h>

#include "common/base/str.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"

enum {
    MAX_PACK_LOG2 = 4,   // the rows of one warp
    MAX_TILES = 1 << 30, // leaves room for the numbers that schedulers draw past the end
    COUNTER_BYTES = 16,
    PREPARE_WARPS = 4,
    DEALT_ROUNDS = 2, // up to which stealing would hand out the same tiles as dealing
    MIB = 1024 * 1024,
};

static bool wants_launch_control(void) {
    const char *setting = getenv("FA4_CLC");
    return setting && str_equal(setting, "1");
}

void schedule_choose(const kerf_attn_problem *problem, const struct gpu *gpu, int usual, const char *why,
                     struct kernel_spec *spec) {
    spec->scheduler = usual;
    if (wants_launch_control() && gpu->arch >= 100) {
        spec->scheduler = SCHEDULER_CLC;
        why = "FA4_CLC=1";
    } else if (wants_launch_control()) {
        log_host("FA4_CLC=1 does not apply: cluster launch control needs sm_100, and the GPU is sm_%d",
                 gpu->arch);
    }
    if (problem->tuning && strstr(problem->tuning, "scheduler="))
        log_host("scheduler: set by tuning (%s)", problem->tuning);
    else
        log_host("scheduler %s: %s", spec_scheduler_name(spec->scheduler), why);

    if (problem->heads / problem->kv_heads % 2 == 0 && spec->sparse != SPARSE_QUERY_MASK && !spec->dropout)
        spec->flags |= FLAG_MULTI_TOKEN;
    // Without a mask all tiles are equally long, and nothing is gained by mixing heads.
    bool uneven = spec->mask != MASK_NONE || problem_has(problem, KERF_ATTN_VARLEN_Q);
    spec->section_mb = uneven ? gpu->l2_bytes / MIB / 3 : 0;
}

int schedule_pack_log2(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    unsigned group = (unsigned)(problem->heads / problem->kv_heads);
    return spec->flags & FLAG_MULTI_TOKEN ? int_min(__builtin_ctz(group), MAX_PACK_LOG2) : 0;
}

static struct tile_order tile_shape(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    int pack_log2 = schedule_pack_log2(problem, spec);
    return (struct tile_order){
        .tile_rows = spec->tile_q * spec->cluster,
        .pack_log2 = pack_log2,
        .splits = spec->flags & FLAG_TILED_HEAD_DIM ? 2 : 1,
        .head_packs = problem->heads >> pack_log2,
    };
}

// In a packed batch, each sequence rounds up by less than one block of rows.
static double tile_bound(const kerf_attn_problem *problem, const struct tile_order *order, int batch,
                         int seq_q, int total_q) {
    int64_t blocks = (int64_t)batch * row_blocks(order, seq_q);
    if (problem_has(problem, KERF_ATTN_VARLEN_Q) && blocks)
        blocks = ((int64_t)total_q << order->pack_log2) / order->tile_rows + batch;
    return (double)blocks * order->head_packs * order->splits;
}

bool schedule_check(const kerf_attn_problem *problem, const struct kernel_spec *spec, struct error *error) {
    if (spec->scheduler == SCHEDULER_CLC && spec->arch < 100)
        return error_set(error, "scheduler=clc needs sm_100 or later");
    if (spec->flags & FLAG_MULTI_TOKEN && spec->dropout)
        return error_set(error, "flag %d packs heads, which dropout rules out", FLAG_MULTI_TOKEN);
    if (spec->rescale_slack > 8)
        return error_set(error, "rescale_slack is at most 8, which keeps the weights in range");
    struct tile_order order = tile_shape(problem, spec);
    double tiles = tile_bound(problem, &order, problem->max_batch, problem->max_seq_q, problem->max_total_q);
    return (tiles <= MAX_TILES && (double)problem->max_batch * problem->heads <= MAX_TILES) ||
           error_set(error, "max_batch, max_seq_q and heads make more than 2^30 tiles");
}

size_t schedule_workspace_bytes(const struct kerf_attn_plan *plan) {
    if (problem_has(&plan->problem, KERF_ATTN_VARLEN_Q))
        return workspace_round(COUNTER_BYTES +
                               (size_t)plan->problem.max_batch * sizeof(struct ranked_sequence));
    return plan->spec.scheduler == SCHEDULER_DYNAMIC ? workspace_round(COUNTER_BYTES) : 0;
}

static int worker_count(const struct kerf_attn_plan *plan, int tiles) {
    const struct kernel_spec *spec = &plan->spec;
    if (spec->scheduler == SCHEDULER_SINGLE || spec->scheduler == SCHEDULER_CLC)
        return tiles;
    int resident = int_max(plan->gpu.sm_count * spec->blocks_per_sm / spec->cluster, 1);
    return int_min(tiles, spec->max_workers ? int_min(spec->max_workers, resident) : resident);
}

struct tile_order schedule_order(const struct run *run) {
    const kerf_attn_problem *problem = &run->plan->problem;
    const struct kernel_spec *spec = &run->plan->spec;
    struct tile_order order = tile_shape(problem, spec);
    order.tiles = (int)tile_bound(problem, &order, run->args->batch, run->args->seq_q, run->args->total_q);

    int64_t key_bytes = (int64_t)(problem->head_dim + problem->head_dim_v) * dtype_bytes(spec->kv_dtype);
    int64_t section_keys =
        (int64_t)spec->section_mb * MIB / key_bytes * (order.head_packs / problem->kv_heads);
    order.section_keys = section_keys < INT32_MAX ? (int)section_keys : INT32_MAX;

    if (problem_has(problem, KERF_ATTN_VARLEN_Q))
        order.ranking = (struct ranked_sequence *)(run->workspace + COUNTER_BYTES);
    int rounds = problem_has_lengths_on_device(problem) ? 1 : DEALT_ROUNDS;
    if (spec->scheduler == SCHEDULER_DYNAMIC && order.tiles > rounds * worker_count(run->plan, order.tiles))
        order.counter = (int *)run->workspace;
    return order;
}

kerf_status schedule_launch(const struct run *run, const struct tile_order *order,
                            const void *const *arguments, struct error *error) {
    const struct kerf_attn_plan *plan = run->plan;
    if (!order->tiles)
        return KERF_OK;
    bool prepares = order->ranking || order->counter, overlaps = plan->gpu.arch >= 90;
    struct launch prepare = {
        .kernel = plan->module->helpers[HELPER_PREPARE_TILES],
        .grid = {order->ranking ? (unsigned)ceil_div(run->params.batch, PREPARE_WARPS) : 1},
        .threads = order->ranking ? 32 * PREPARE_WARPS : 1,
        .overlap_previous = overlaps,
        .stream = run->stream,
    };
    struct launch attend = {
        .kernel = plan->module->main,
        .grid = {(unsigned)worker_count(plan, order->tiles) * (unsigned)plan->spec.cluster},
        .threads = plan->spec.threads,
        .shared_bytes = plan->spec.shared_bytes,
        .cluster = plan->spec.cluster,
        .overlap_previous = overlaps,
        .stream = run->stream,
    };
    if (prepares && !module_launch(&prepare, (const void *[]){&run->params, order}, error))
        return KERF_CUDA_ERROR;
    return module_launch(&attend, arguments, error) ? KERF_OK : KERF_CUDA_ERROR;
}
