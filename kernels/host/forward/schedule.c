#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "kernels/device/shared/queues.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/forward/line_seats.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"

enum {
    MAX_BOX_PACK = 16,   // the rows of one warp
    MAX_TILES = 1 << 30, // leaves room for the numbers that schedulers draw past the end
    PREPARE_WARPS = 4,
    DEALT_ROUNDS = 2, // up to which stealing would hand out the same tiles as dealing
    SLOTS_A_WORKER = 4,
    GAP_KEYS = 96,         // that take as long as it does to start a tile on a line
    LATENT_GAP_KEYS = 160, // for each block of a cluster; such a tile's queries and results are large
    LONG_TILE_BLOCKS = 8,  // shorter tiles are never worth cutting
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

    bool can_pack = problem->heads / problem->kv_heads % 2 == 0 || spec->gather_q;
    // A score function's reads of a table for each head are shared only among the rows of one.
    bool reads_tables =
        spec->user_score && spec->extras && !spec->gather_q && !problem_has_few_queries(problem);
    if (can_pack && !reads_tables && spec->sparse != SPARSE_QUERY_MASK && !spec->dropout)
        spec->flags |= FLAG_MULTI_TOKEN;
    // Without a mask all tiles are equally long, and nothing is gained by mixing heads.
    bool uneven = spec->mask != MASK_NONE || spec->user_mask || problem_has(problem, KERF_ATTN_VARLEN_Q);
    spec->section_mb = uneven ? gpu->l2_bytes / MIB / 3 : 0;
}

static struct tile_order tile_shape(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    int group = problem->heads / problem->kv_heads;
    int pack = !(spec->flags & FLAG_MULTI_TOKEN) ? 1
               : spec->gather_q                  ? group
                                                 : int_min(group & -group, MAX_BOX_PACK);
    return (struct tile_order){
        .tile_rows = spec->tile_q * spec->cluster,
        .pack = divisor_make(pack),
        .splits = spec->flags & FLAG_TILED_HEAD_DIM ? 2 : 1,
        .head_packs = problem->heads / pack,
    };
}

// Of whole tiles. In a packed batch, each sequence rounds up by less than one block of rows.
static double tile_bound(const kerf_attn_problem *problem, const struct tile_order *order, int batch,
                         int seq_q, int total_q) {
    int64_t blocks = ((int64_t)seq_q * order->pack.value + order->tile_rows - 1) / order->tile_rows * batch;
    if (problem_has(problem, KERF_ATTN_VARLEN_Q) && blocks)
        blocks = (int64_t)total_q * order->pack.value / order->tile_rows + batch;
    return (double)blocks * order->head_packs * order->splits;
}

static double most_tiles(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    struct tile_order order = tile_shape(problem, spec);
    return tile_bound(problem, &order, problem->max_batch, problem->max_seq_q, problem->max_total_q);
}

static int most_blocks(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    int keys = problem->max_seq_k;
    if (problem->window_left >= 0 && problem->window_right >= 0)
        keys = int_min(keys, int_min(problem->window_left, keys) + int_min(problem->window_right, keys) +
                                 spec->tile_q);
    return ceil_div(keys, spec->tile_k);
}

static bool wants_pieces(const kerf_attn_problem *problem, const struct gpu *gpu,
                         const struct kernel_spec *spec) {
    if (problem_has(problem, KERF_ATTN_BATCH_INVARIANT) || (spec->sparse && !spec->user_mask) ||
        spec->dropout || spec->flags & FLAG_TILED_HEAD_DIM || most_blocks(problem, spec) < LONG_TILE_BLOCKS)
        return false;
    // Where the keys are no more than the queries, a long sequence brings many tiles with it.
    bool few_queries = problem_has_few_queries(problem);
    bool ragged = problem_has_lengths_on_device(problem) && problem->max_batch > 1;
    if (ragged && (few_queries || problem_has(problem, KERF_ATTN_CACHE)))
        return true;
    return most_tiles(problem, spec) < gpu->sm_count * (few_queries ? 3 : 0.75);
}

static bool fits_a_line(const kerf_attn_problem *problem, const struct kernel_spec *spec) {
    struct tile_order order = tile_shape(problem, spec);
    double longest_line = (double)problem->max_batch * order.head_packs *
                          (ceil_div(problem->max_seq_k, spec->tile_k) + GAP_KEYS);
    return !problem_has(problem, KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K) && longest_line <= MAX_TILES &&
           tile_bound(problem, &order, 1, problem->max_seq_q, 0) <=
               (double)MAX_LINE_COLUMNS * problem->kv_heads;
}

bool schedule_wants_line(const kerf_attn_problem *problem, const struct gpu *gpu,
                         const struct kernel_spec *spec) {
    struct tile_order order = tile_shape(problem, spec);
    return wants_pieces(problem, gpu, spec) && !spec->sparse && problem_has_few_queries(problem) &&
           fits_a_line(problem, spec) && line_pays(problem, &order, gpu->sm_count);
}

void schedule_choose_pieces(const kerf_attn_problem *problem, const struct gpu *gpu,
                            struct kernel_spec *spec) {
    spec->split_keys = wants_pieces(problem, gpu, spec);
    if (schedule_wants_line(problem, gpu, spec)) {
        spec->scheduler = SCHEDULER_LINE;
        log_host("scheduler line instead: every sequence has the same few tiles");
    }
}

bool schedule_complete(const kerf_attn_problem *problem, struct kernel_spec *spec, struct error *error) {
    // A line has no use for a number of pieces.
    if (spec->scheduler == SCHEDULER_LINE && (!spec->split_keys || spec->splits))
        spec->scheduler = SCHEDULER_DYNAMIC;
    if (spec->scheduler == SCHEDULER_LINE && !fits_a_line(problem, spec))
        return error_set(error, "scheduler=line needs no packed lengths, and at most %d tiles a KV head",
                         MAX_LINE_COLUMNS);
    if (spec->scheduler == SCHEDULER_CLC && spec->arch < 100)
        return error_set(error, "scheduler=clc needs sm_100 or later");
    if (spec->flags & FLAG_MULTI_TOKEN && (spec->dropout || spec->sparse == SPARSE_QUERY_MASK))
        return error_set(error, "flag %d packs heads, which dropout and a mask for each head rule out",
                         FLAG_MULTI_TOKEN);
    if (spec->rescale_slack > 8)
        return error_set(error, "rescale_slack is at most 8, which keeps the weights in range");
    double queries = problem_has(problem, KERF_ATTN_VARLEN_Q) ? int_min(problem->max_total_q, MAX_SEQUENCE)
                                                              : problem->max_seq_q;
    if (queries * tile_shape(problem, spec).pack.value > MAX_TILES)
        return error_set(error, "a sequence's queries times the heads of a KV head may be over 2^30");
    return (most_tiles(problem, spec) <= MAX_TILES &&
            (double)problem->max_batch * problem->heads <= MAX_TILES) ||
           error_set(error, "max_batch, max_seq_q and heads make more than 2^30 tiles");
}

static int worker_count(const struct kerf_attn_plan *plan, int tiles) {
    const struct kernel_spec *spec = &plan->spec;
    if (spec->scheduler == SCHEDULER_SINGLE || spec->scheduler == SCHEDULER_CLC)
        return tiles;
    int resident = int_max(plan->gpu.sm_count * spec->blocks_per_sm / spec->cluster, 1);
    return int_min(tiles, spec->max_workers ? int_min(spec->max_workers, resident) : resident);
}

// Where each part of the workspace starts. The counter comes first.
struct layout {
    int slots;
    size_t ranking, notes, masses, values, end;
};

static struct layout layout_of(const struct kerf_attn_plan *plan) {
    const kerf_attn_problem *problem = &plan->problem;
    const struct kernel_spec *spec = &plan->spec;
    struct layout at = {.ranking = sizeof(struct tile_queues)};
    if (spec->scheduler == SCHEDULER_LINE) {
        at.slots = partial_slot(int_max(plan->gpu.sm_count, MAX_LINE_COLUMNS * spec->cluster), false);
    } else if (spec->split_keys) {
        double blocks = most_tiles(problem, spec) * most_blocks(problem, spec);
        at.slots = SLOTS_A_WORKER * plan->gpu.sm_count;
        at.slots = blocks < at.slots ? (int)blocks : at.slots;
    }
    size_t rows = (size_t)at.slots * (size_t)spec->tile_q;
    size_t ranked =
        spec->split_keys || problem_has(problem, KERF_ATTN_VARLEN_Q) ? (size_t)problem->max_batch : 0;
    bool may_count =
        spec->scheduler == SCHEDULER_DYNAMIC && most_tiles(problem, spec) > worker_count(plan, INT32_MAX);
    at.notes =
        ranked || may_count ? workspace_round(at.ranking + ranked * sizeof(struct ranked_sequence)) : 0;
    at.masses = at.notes + workspace_round((size_t)at.slots * sizeof(struct piece_note));
    at.values = at.masses + rows * 2 * sizeof(float);
    at.end = at.values + rows * (size_t)(spec->head_dim_v * dtype_bytes(spec->out_dtype));
    return at;
}

size_t schedule_workspace_bytes(const struct kerf_attn_plan *plan) {
    return layout_of(plan).end;
}

struct tile_order schedule_order(const struct run *run) {
    const kerf_attn_problem *problem = &run->plan->problem;
    const struct kernel_spec *spec = &run->plan->spec;
    struct layout at = layout_of(run->plan);
    struct tile_order order = tile_shape(problem, spec);
    order.tiles = (int)tile_bound(problem, &order, run->args->batch, run->args->seq_q, run->args->total_q);

    int64_t key_bytes = (int64_t)(problem->head_dim + problem->head_dim_v) * dtype_bytes(spec->kv_dtype);
    int64_t section_keys =
        (int64_t)spec->section_mb * MIB / key_bytes * (order.head_packs / problem->kv_heads);
    order.section_keys = section_keys < INT32_MAX ? (int)section_keys : INT32_MAX;

    order.partial =
        (struct partial_results){0, (struct piece_note *)(run->workspace + at.notes),
                                 run->workspace + at.values, (float *)(run->workspace + at.masses)};
    if (spec->scheduler == SCHEDULER_LINE && order.tiles) {
        int gap_keys = IS_LATENT(problem->head_dim) ? LATENT_GAP_KEYS * spec->cluster : GAP_KEYS;
        order.gap = (gap_keys + spec->tile_k / 2) / spec->tile_k;
        line_seat_workers(problem, run->args->seq_q, worker_count(run->plan, INT32_MAX), &order);
        order.partial.slots = partial_slot(order.workers * spec->cluster, false);
        return order;
    }
    if (at.slots && order.tiles && run->args->batch <= MAX_CUT_BATCH && spec->splits != 1) {
        order.partial.slots = at.slots;
        order.tiles += at.slots;
        order.forced_pieces = spec->splits;
    }
    order.workers = worker_count(run->plan, order.tiles);
    if (order.partial.slots || problem_has(problem, KERF_ATTN_VARLEN_Q))
        order.ranking = (struct ranked_sequence *)(run->workspace + at.ranking);
    int rounds = order.ranking || problem_has_lengths_on_device(problem) || spec->sparse ? 1 : DEALT_ROUNDS;
    if (spec->scheduler == SCHEDULER_DYNAMIC && order.tiles > rounds * order.workers)
        order.counter = (int *)run->workspace;
    return order;
}

kerf_status schedule_launch(const struct run *run, const struct tile_order *order,
                            const void *const *arguments, struct error *error) {
    const struct kerf_attn_plan *plan = run->plan;
    const cu_kernel *helpers = plan->module->helpers;
    const void *const *plain = (const void *[]){&run->params, order};
    int ranking_warps = order->partial.slots ? PREPARE_CUT_THREADS / 32 : PREPARE_WARPS;
    const struct launch_step steps[] = {
        {helpers[HELPER_PREPARE_TILES],
         order->ranking ? ceil_div(run->params.batch, ranking_warps) : order->counter != NULL,
         order->ranking ? 32 * ranking_warps : 1, true, plain},
        {plan->module->main, order->workers * plan->spec.cluster, plan->spec.threads, true, arguments},
        {helpers[HELPER_MERGE_PIECES],
         order->partial.slots ? plan->gpu.sm_count * MERGE_PIECES_BLOCKS_PER_SM : 0, MERGE_PIECES_THREADS,
         true, plain},
    };
    return order->tiles ? launch_steps(run, steps, COUNT_OF(steps), error) : KERF_OK;
}
