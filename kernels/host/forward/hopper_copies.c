#include "kernels/host/forward/hopper_copies.h"

#include "kernels/device/shared/hopper_params.h"
#include "kernels/host/problem.h"

enum {
    // The rows of queries on a KV head from which a copy is quicker. Wide heads lose more by widening as they
    // go.
    MANY_ROWS = 2048,
    MANY_WIDE_ROWS = 512,
    MAX_WIDENED_BYTES = 512 << 20,
};

bool copies_pay_for_cache(const kerf_attn_problem *p, const struct kernel_spec *spec) {
    if (spec->kv_dtype == spec->dtype || spec->sparse || problem_has(p, KERF_ATTN_BATCH_INVARIANT))
        return false;
    double queries = p->max_seq_q, keys = (double)p->max_batch * p->max_seq_k;
    if (problem_has(p, KERF_ATTN_VARLEN_Q))
        queries = (double)p->max_total_q / p->max_batch;
    if (problem_has(p, KERF_ATTN_VARLEN_K))
        keys = p->max_total_k;
    return queries * p->heads / p->kv_heads >= (spec->head_dim_v > 128 ? MANY_WIDE_ROWS : MANY_ROWS) &&
           keys * p->kv_heads * 2 * (spec->head_dim + spec->head_dim_v) <= MAX_WIDENED_BYTES;
}

// A bound on first_copied_block() of the sequence after the last.
static int64_t block_bound(const struct kerf_attn_plan *plan, int batch, int seq_k, int total_k) {
    if (problem_has(&plan->problem, KERF_ATTN_VARLEN_K))
        return (int64_t)total_k / plan->spec.tile_k + batch;
    return (int64_t)batch * ceil_div(seq_k, plan->spec.tile_k);
}

static int blocks_of(const struct run *run) {
    return (int)block_bound(run->plan, run->params.batch, run->params.max_seq_k, run->params.total_k);
}

static size_t tensor_bytes(const struct kerf_attn_plan *plan, int dim) {
    const kerf_attn_problem *p = &plan->problem;
    return (size_t)(block_bound(plan, p->max_batch, p->max_seq_k, p->max_total_k) * p->kv_heads * dim *
                    plan->spec.tile_k * dtype_bytes(plan->spec.dtype));
}

static size_t value_bytes(const struct kerf_attn_plan *plan) {
    return copies_has_values(&plan->spec) ? tensor_bytes(plan, plan->spec.head_dim_v) : 0;
}

size_t copies_bytes(const struct kerf_attn_plan *plan) {
    return value_bytes(plan) + (plan->spec.widen_ahead ? tensor_bytes(plan, plan->spec.head_dim) : 0);
}

static char *values_of(const struct run *run) {
    return run->workspace + schedule_workspace_bytes(run->plan);
}

static char *keys_of(const struct run *run) {
    return values_of(run) + value_bytes(run->plan);
}

// Each block and head is a matrix of its own.
static struct tma_view view_of(const struct run *run, char *data, int rows, int columns) {
    const struct kernel_spec *spec = &run->plan->spec;
    long long elements = (long long)rows * columns;
    struct tensor tensor = {data, elements * run->params.kv_heads, columns, elements};
    struct tma_shape shape = {columns, run->params.kv_heads, rows, blocks_of(run)};
    return tma_view_of(&tensor, dtype_bytes(spec->dtype), shape, columns, 1, rows / spec->cluster,
                       run->plan->gpu.ordinal);
}

struct tma_view copies_key_view(const struct run *run) {
    return view_of(run, keys_of(run), run->plan->spec.tile_k, run->plan->spec.head_dim);
}

struct tma_view copies_value_view(const struct run *run) {
    const struct kernel_spec *spec = &run->plan->spec;
    return spec->widen_ahead ? view_of(run, values_of(run), spec->tile_k, spec->head_dim_v)
                             : view_of(run, values_of(run), spec->head_dim_v, spec->tile_k);
}

bool copies_make(const struct run *run, struct error *error) {
    bool widens = run->plan->spec.widen_ahead;
    if (!copies_has_values(&run->plan->spec) || !blocks_of(run))
        return true;
    char *values = values_of(run), *keys = keys_of(run);
    struct launch launch = {
        .kernel = run->plan->module->helpers[widens ? HELPER_WIDEN_CACHE : HELPER_TRANSPOSE_VALUES],
        .grid = {(unsigned)(blocks_of(run) * run->params.kv_heads), widens ? 2 : 1},
        .threads = COPY_THREADS,
        .stream = run->stream,
    };
    return module_launch(&launch, (const void *[]){&run->params, &values, &keys}, error);
}
