#include "kernels/host/backward/backward.h"

#include "common/base/alloc.h"
#include "kernels/host/log.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"

enum { HELPER_RANK_SEQUENCES, HELPER_OPEN_RECORDS, HELPER_WRITE_DQ, HELPER_WRITE_DSINKS };

enum {
    MAX_COUNT = 1 << 30, // of tiles, and of records
    RANK_WARPS = 4,
    DSINKS_THREADS = 1024,
    MIB = 1024 * 1024,
};

bool backward_accepts(const kerf_attn_problem *problem, struct error *why_not) {
    if (!problem_has(problem, KERF_ATTN_BACKWARD))
        return error_set(why_not, "it is a backward kernel");
    if (problem->kv_dtype == KERF_FP8_E4M3)
        return error_set(why_not, "gradients need dtype and kv_dtype to be fp16 or bf16");
    if (problem->head_dim > 256)
        return error_set(why_not, "gradients need a head_dim of at most 256");
    if (problem_has(problem, KERF_ATTN_CACHE))
        return error_set(why_not, "a KV cache has no gradients");
    return !problem->sparse_block_k || error_set(why_not, "block-sparse attention has no gradients");
}

void backward_choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec) {
    spec->deterministic = problem_has(problem, KERF_ATTN_DETERMINISTIC);
    spec->scheduler = SCHEDULER_DYNAMIC;
    log_host("scheduler dynamic: the backward kernels have no other");
    // Mixing heads evens out the end of a run, and keeps blocks that take turns from starting together.
    bool mixes = spec->mask != MASK_NONE || spec->deterministic;
    spec->section_mb = mixes ? gpu->l2_bytes / MIB / 3 : 0;
}

// A bound on the blocks of a batch. In a packed one, each sequence rounds up by less than one.
static int64_t block_count(bool packed, int batch, int seq, int total, int tile) {
    return packed && batch ? (int64_t)total / tile + batch : (int64_t)batch * ceil_div(seq, tile);
}

static int64_t most_records(const kerf_attn_problem *p, const struct kernel_spec *spec) {
    bool packed = problem_has(p, KERF_ATTN_VARLEN_Q);
    return block_count(packed, p->max_batch, p->max_seq_q, p->max_total_q, spec->tile_q) * p->heads;
}

bool backward_check(const kerf_attn_problem *p, const struct kernel_spec *spec, struct error *error) {
    if (spec->flags & ~FLAG_SOFTCAP)
        return error_set(error, "the flags %d are not this kernel's", spec->flags & ~FLAG_SOFTCAP);
    if (spec->scheduler != SCHEDULER_DYNAMIC || spec->cluster != 1)
        return error_set(error, "scheduler must be dynamic, and cluster 1");
    bool packed = problem_has(p, KERF_ATTN_VARLEN_K);
    int64_t key_blocks = block_count(packed, p->max_batch, p->max_seq_k, p->max_total_k, spec->tile_k);
    return (key_blocks * p->kv_heads <= MAX_COUNT && most_records(p, spec) <= MAX_COUNT) ||
           error_set(error, "max_batch, the lengths and heads make more than 2^30 tiles");
}

// Where each part of the workspace starts. The tile counter comes first.
struct layout {
    size_t ranking, turns, row_terms, dq_sums, end;
};

static struct layout layout_of(const struct kerf_attn_plan *plan) {
    const struct kernel_spec *spec = &plan->spec;
    size_t records = (size_t)most_records(&plan->problem, spec);
    size_t ranked = problem_has(&plan->problem, KERF_ATTN_VARLEN_K) ? (size_t)plan->problem.max_batch : 0;
    struct layout at = {.ranking = workspace_round(sizeof(unsigned long long))};
    at.turns = at.ranking + workspace_round(ranked * sizeof(struct ranked_sequence));
    at.row_terms = at.turns + workspace_round(spec->deterministic ? records * sizeof(int) : 0);
    at.dq_sums = at.row_terms + workspace_round(records * (size_t)backward_term_bytes(spec));
    at.end = at.dq_sums + records * (size_t)(spec->tile_q * spec->head_dim) * sizeof(float);
    return at;
}

size_t backward_workspace_bytes(const struct kerf_attn_plan *plan) {
    return layout_of(plan).end;
}

static struct attention_params exchange_queries_and_keys(const struct attention_params *p) {
    return (struct attention_params){
        .batch = p->batch,
        .max_seq_q = p->max_seq_k,
        .max_seq_k = p->max_seq_q,
        .total_q = p->total_k,
        .total_k = p->total_q,
        .cu_seqlens_q = p->cu_seqlens_k,
        .cu_seqlens_k = p->cu_seqlens_q,
    };
}

static struct tile_order order_of(const struct run *run, const struct layout *at) {
    const struct kernel_spec *spec = &run->plan->spec;
    const struct attention_params *p = &run->params;
    // The tiles of a KV head share its queries' q, dout and sums of dq.
    int64_t query_bytes = (int64_t)p->group.value * (6 * p->head_dim + 2 * p->head_dim_v);
    int64_t blocks = block_count(p->cu_seqlens_k, p->batch, p->max_seq_k, p->total_k, spec->tile_k);
    return (struct tile_order){
        .tile_rows = spec->tile_k,
        .splits = 1,
        .head_packs = p->kv_heads,
        .section_keys = (int)((int64_t)spec->section_mb * MIB / query_bytes),
        .tiles = (int)blocks * p->kv_heads,
        .ranking = p->cu_seqlens_k ? (struct ranked_sequence *)(run->workspace + at->ranking) : NULL,
        .counter = (unsigned long long *)run->workspace,
    };
}

static struct backward_params backward_params_of(const struct run *run) {
    const struct attention_params *p = &run->params;
    struct layout at = layout_of(run->plan);
    return (struct backward_params){
        .dout = tensor_of(run->args->dout),
        .dq = tensor_of(run->args->dq),
        .dk = tensor_of(run->args->dk),
        .dv = tensor_of(run->args->dv),
        .dsinks = run->args->dsinks,
        .query_blocks =
            (int)block_count(p->cu_seqlens_q, p->batch, p->max_seq_q, p->total_q, run->plan->spec.tile_q),
        .row_terms = (float *)(run->workspace + at.row_terms),
        .dq_sums = (float *)(run->workspace + at.dq_sums),
        .turns = (int *)(run->workspace + at.turns),
        .exchanged = exchange_queries_and_keys(p),
        .order = order_of(run, &at),
    };
}

static int worker_count(const struct kerf_attn_plan *plan, int tiles) {
    int workers = int_min(tiles, plan->gpu.sm_count * plan->spec.blocks_per_sm);
    return plan->spec.max_workers ? int_min(workers, plan->spec.max_workers) : workers;
}

kerf_status backward_launch(const struct run *run, const struct backward_maps *maps, struct error *error) {
    const struct kerf_attn_plan *plan = run->plan;
    const struct attention_params *p = &run->params;
    const cu_kernel *helpers = plan->module->helpers;
    struct backward_params g = backward_params_of(run);
    const void *const *ranking = (const void *[]){&g.exchanged, &g.order};
    const void *const *mapped = (const void *[]){maps, p, &g}, *const *plain = mapped + 1;
    int records = g.query_blocks * p->heads, record_threads = 2 * plan->spec.tile_q;
    bool overlaps = plan->gpu.arch >= 90;
    const struct {
        cu_kernel kernel;
        int blocks, threads, shared_bytes;
        bool overlap_previous;
        const void *const *arguments;
    } steps[] = {
        {helpers[HELPER_RANK_SEQUENCES], g.order.ranking ? ceil_div(p->batch, RANK_WARPS) : 0,
         32 * RANK_WARPS, 0, false, ranking},
        // It also clears the tile counter, so it runs even without records.
        {helpers[HELPER_OPEN_RECORDS], int_max(records, 1), record_threads, 0, false, plain},
        {plan->module->main, worker_count(plan, g.order.tiles), plan->spec.threads, plan->spec.shared_bytes,
         overlaps, maps ? mapped : plain},
        {helpers[HELPER_WRITE_DQ], records, record_threads, 0, overlaps, plain},
        {helpers[HELPER_WRITE_DSINKS], g.dsinks ? p->heads : 0, DSINKS_THREADS, 0, false, plain},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct launch launch = {
            .kernel = steps[i].kernel,
            .grid = {(unsigned)steps[i].blocks},
            .threads = steps[i].threads,
            .shared_bytes = steps[i].shared_bytes,
            .overlap_previous = steps[i].overlap_previous,
            .stream = run->stream,
        };
        if (steps[i].blocks && !module_launch(&launch, steps[i].arguments, error))
            return KERF_CUDA_ERROR;
    }
    return KERF_OK;
}
