#include "kernels/host/backward/workspace.h"

#include "kernels/host/params.h"
#include "kernels/host/problem.h"

enum { MIB = 1024 * 1024 };

// Where each part of the workspace starts. The tile counter comes first.
struct layout {
    size_t ranking, turns, row_terms, dq_sums, dk_parts, dv_parts, end;
};

int64_t backward_most_records(const kerf_attn_problem *p, const struct kernel_spec *spec) {
    bool packed = problem_has(p, KERF_ATTN_VARLEN_Q);
    return backward_block_count(packed, p->max_batch, p->max_seq_q, p->max_total_q, spec->tile_q) * p->heads;
}

static struct layout layout_of(const struct kerf_attn_plan *plan) {
    const kerf_attn_problem *p = &plan->problem;
    const struct kernel_spec *spec = &plan->spec;
    bool packed = problem_has(p, KERF_ATTN_VARLEN_K);
    size_t records = (size_t)backward_most_records(p, spec);
    size_t keys = packed ? (size_t)p->max_total_k : (size_t)p->max_batch * (size_t)p->max_seq_k;
    size_t part_rows = spec->splits > 1 ? keys * (size_t)(p->kv_heads * spec->splits) : 0;
    struct layout at = {.ranking = workspace_round(sizeof(int))};
    at.turns =
        at.ranking + workspace_round(packed ? (size_t)p->max_batch * sizeof(struct ranked_sequence) : 0);
    at.row_terms = at.turns + workspace_round(records * sizeof(int));
    at.dq_sums = at.row_terms + workspace_round(records * (size_t)backward_term_bytes(spec));
    at.dk_parts = at.dq_sums + records * (size_t)(spec->tile_q * spec->head_dim) * sizeof(float);
    at.dv_parts = at.dk_parts + workspace_round(part_rows * 2 * (size_t)p->head_dim);
    at.end = at.dv_parts + part_rows * 2 * (size_t)p->head_dim_v;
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
        .limit_q = p->limit_k,
        .limit_k = p->limit_q,
        .total_q = p->total_k,
        .total_k = p->total_q,
        .cu_seqlens_q = p->cu_seqlens_k,
        .cu_seqlens_k = p->cu_seqlens_q,
        .seqused_q = p->seqused_k,
        .seqused_k = p->seqused_q,
    };
}

static struct tile_order order_of(const struct attention_params *p, const struct kernel_spec *spec) {
    // The tiles of a KV head share its queries' q, dout and sums of dq.
    int64_t query_bytes = (int64_t)p->group.value * backward_query_bytes(p->head_dim, p->head_dim_v);
    int64_t blocks = backward_block_count(p->cu_seqlens_k, p->batch, p->max_seq_k, p->total_k, spec->tile_k);
    return (struct tile_order){
        .tile_rows = spec->tile_k,
        .pack = divisor_make(1),
        .splits = 1,
        .head_packs = p->kv_heads,
        .section_keys = (int)((int64_t)spec->section_mb * MIB / query_bytes),
        .tiles = (int)blocks * p->kv_heads,
    };
}

static struct tensor contiguous_keys(char *data, const struct attention_params *p, int dim) {
    long long row_stride = (long long)p->kv_heads * dim;
    return (struct tensor){data, row_stride * p->max_seq_k, row_stride, dim};
}

struct backward_run backward_run_of(const struct run *run) {
    const struct kernel_spec *spec = &run->plan->spec;
    const kerf_attn_args *args = run->args;
    struct layout at = layout_of(run->plan);
    struct attention_params p = run->params;
    p.kv_heads *= spec->splits;
    p.group = divisor_make(p.heads / p.kv_heads);
    bool split = spec->splits > 1;
    struct backward_params g = {
        .dout = tensor_of(args->dout),
        .dq = tensor_of(args->dq),
        .dk = split ? contiguous_keys(run->workspace + at.dk_parts, &p, p.head_dim) : tensor_of(args->dk),
        .dv = split ? contiguous_keys(run->workspace + at.dv_parts, &p, p.head_dim_v) : tensor_of(args->dv),
        .dlse = args->dlse,
        .dsinks = args->dsinks,
        .splits = divisor_make(spec->splits),
        .whole_dk = tensor_of(args->dk),
        .whole_dv = tensor_of(args->dv),
        .query_blocks =
            (int)backward_block_count(p.cu_seqlens_q, p.batch, p.max_seq_q, p.total_q, spec->tile_q),
        .row_terms = (float *)(run->workspace + at.row_terms),
        .dq_sums = (float *)(run->workspace + at.dq_sums),
        .turns = (int *)(run->workspace + at.turns),
        .exchanged = exchange_queries_and_keys(&p),
        .order = order_of(&p, spec),
    };
    g.order.counter = (int *)run->workspace;
    if (p.cu_seqlens_k)
        g.order.ranking = (struct ranked_sequence *)(run->workspace + at.ranking);
    return (struct backward_run){p, g};
}
