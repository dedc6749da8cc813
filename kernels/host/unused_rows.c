// The host side of device/unused_rows.cu.
#include "kernels/host/unused_rows.h"

#include "kernels/device/shared/unused_rows_params.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"

const struct kernel_family unused_rows_family = {.source = "unused_rows.cu"};

struct kernel_spec unused_rows_spec(const kerf_attn_problem *problem, const struct gpu *gpu) {
    return (struct kernel_spec){
        .kernel = KERNEL_UNUSED_ROWS,
        .arch = gpu->arch,
        .seqused = problem_has(problem, KERF_ATTN_SEQUSED),
        .unaligned = problem_has(problem, KERF_ATTN_ANY_STRIDES),
    };
}

static unsigned list_results(const struct run *run, struct packed_result *results) {
    const kerf_attn_problem *problem = &run->plan->problem;
    const struct attention_params *p = &run->params;
    const kerf_attn_args *a = run->args;
    bool backward = problem_has(problem, KERF_ATTN_BACKWARD);
    unsigned count = 0;
    if (problem_has(problem, KERF_ATTN_VARLEN_Q) && p->total_q)
        results[count++] = (struct packed_result){backward ? tensor_of(a->dq) : p->out,
                                                  backward ? NULL : p->lse,
                                                  p->cu_seqlens_q,
                                                  p->seqused_q,
                                                  p->total_q,
                                                  p->heads,
                                                  backward ? p->head_dim : p->head_dim_v};
    if (problem_has(problem, KERF_ATTN_VARLEN_K) && p->total_k && backward) {
        results[count++] = (struct packed_result){
            tensor_of(a->dk), NULL, p->cu_seqlens_k, p->seqused_k, p->total_k, p->kv_heads, p->head_dim};
        results[count++] = (struct packed_result){
            tensor_of(a->dv), NULL, p->cu_seqlens_k, p->seqused_k, p->total_k, p->kv_heads, p->head_dim_v};
    }
    return count;
}

kerf_status unused_rows_launch(const struct run *run, struct error *error) {
    struct unused_rows_params params = {.batch = run->params.batch};
    struct launch launch = {
        .kernel = run->plan->unused_rows->main,
        .grid = {(unsigned)run->plan->gpu.sm_count, list_results(run, params.results)},
        .threads = CLEAR_THREADS,
        .overlap_previous = run->plan->gpu.arch >= 90,
        .stream = run->stream,
    };
    return !launch.grid[1] || module_launch(&launch, (const void *[]){&params}, error) ? KERF_OK
                                                                                       : KERF_CUDA_ERROR;
}
