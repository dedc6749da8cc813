// The host side of device/decode/append.cu.
#include "kernels/host/decode/append.h"

#include "kernels/device/shared/append_params.h"
#include "kernels/device/shared/decode_layout.h"
#include "kernels/host/decode/decode.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"

const struct kernel_family append_family = {.source = "decode/append.cu"};

struct kernel_spec append_spec(const kerf_attn_problem *problem, const struct gpu *gpu) {
    return (struct kernel_spec){
        .kernel = KERNEL_APPEND,
        .arch = gpu->arch,
        .dtype = (int)problem->dtype,
        .kv_dtype = (int)problem->kv_dtype,
        .padded_pages = problem_has(problem, KERF_ATTN_PADDED_PAGES),
        .seqused = problem_has(problem, KERF_ATTN_SEQUSED),
        .unaligned = problem_has(problem, KERF_ATTN_ANY_STRIDES),
    };
}

static size_t rotated_q_bytes(const kerf_attn_problem *p) {
    if (!p->rotary_dim)
        return 0;
    size_t rows = problem_has(p, KERF_ATTN_VARLEN_Q) ? (size_t)p->max_total_q
                                                     : (size_t)p->max_batch * (size_t)p->max_seq_q;
    return workspace_round(rows * (size_t)p->heads * (size_t)p->head_dim *
                           (size_t)dtype_bytes((int)p->dtype));
}

size_t append_workspace_bytes(const kerf_attn_problem *p) {
    size_t lengths = problem_has(p, KERF_ATTN_VARLEN_NEW) ? (size_t)p->max_batch : 0;
    return rotated_q_bytes(p) + workspace_round(lengths * sizeof(int));
}

static struct append_params append_params_of(const struct run *run) {
    const kerf_attn_problem *p = &run->plan->problem;
    const kerf_attn_args *a = run->args;
    struct append_params append = {
        .k_new = tensor_of(a->k_new),
        .v_new = IS_LATENT(p->head_dim) ? (struct tensor){0} : tensor_of(a->v_new),
        .cu_seqlens = a->cu_seqlens_k_new,
        .grown_seqlens = (int *)(run->workspace + rotated_q_bytes(p)),
        .total = (int)a->total_new,
        .rotary_seqlens = a->rotary_seqlens,
        .cos = a->rotary_cos,
        .sin = a->rotary_sin,
        .rotary_dim = p->rotary_dim,
        .rotary_rows = a->seq_k ? a->rotary_rows : 0,
        .interleaved = problem_has(p, KERF_ATTN_ROTARY_INTERLEAVED),
        .queries_advance = p->window_left >= 0 || p->window_right >= 0 || p->chunk,
    };
    long long row = (long long)p->heads * p->head_dim;
    if (p->rotary_dim)
        append.rotated_q =
            (struct tensor){run->workspace, a->cu_seqlens_q ? 0 : row * a->seq_q, row, p->head_dim};
    return append;
}

kerf_status append_launch(struct run *run, struct error *error) {
    const struct attention_params *p = &run->params;
    struct append_params append = append_params_of(run);
    if (!p->batch)
        return KERF_OK;
    // Each packed sequence also needs a thread for its length.
    double keys = append.cu_seqlens ? int_max(append.total, p->batch) : (double)p->batch * p->seq_new;
    double key_elements = keys * p->kv_heads * int_max(p->head_dim, p->head_dim_v);
    double query_elements = append.rotary_dim ? (double)p->batch * p->max_seq_q * p->heads * p->head_dim : 0;
    double threads = (key_elements > query_elements ? key_elements : query_elements) / APPEND_CHUNK;
    if (threads > INT32_MAX) {
        error_set(error, "the rows to append or rotate hold over 2^34 elements; run them in smaller batches");
        return KERF_UNSUPPORTED;
    }
    struct launch launch = {
        .kernel = run->plan->append->main,
        .grid = {(unsigned)ceil_div((int)threads, APPEND_THREADS),
                 append.rotary_dim ? APPEND_JOBS : APPEND_QUERIES},
        .threads = APPEND_THREADS,
        .stream = run->stream,
    };
    if (launch.grid[0] && !module_launch(&launch, (const void *[]){p, &append}, error))
        return KERF_CUDA_ERROR;
    if (append.rotary_dim)
        run->params.q = append.rotated_q;
    if (append.cu_seqlens)
        run->params.cache_seqlens = append.grown_seqlens;
    run->workspace += append_workspace_bytes(&run->plan->problem);
    return KERF_OK;
}
