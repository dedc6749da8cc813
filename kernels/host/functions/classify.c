#include "kernels/host/functions/classify.h"

#include "kernels/host/functions/functions.h"
#include "kernels/host/problem.h"

enum { BLOCK_SIDE = 128 };

const struct kernel_family classify_family = {.source = "score/classify.cu"};

bool classifies_blocks(const kerf_attn_problem *problem) {
    return has_mask_function(problem) &&
           !problem_has(problem, KERF_ATTN_BLOCK_MASK | KERF_ATTN_BLOCK_INDICES);
}

struct kernel_spec classify_spec(const kerf_attn_problem *problem, const struct gpu *gpu) {
    struct kernel_spec spec = {
        .kernel = KERNEL_CLASSIFY,
        .arch = gpu->arch,
        .seqused = problem_has(problem, KERF_ATTN_SEQUSED),
        .threads = BLOCK_SIDE,
    };
    functions_describe(problem, &spec);
    spec.extra_gradients = 0;
    return spec;
}

// Sequences of their own lengths differ for any function.
static int mask_batch(const kerf_attn_problem *p, int batch) {
    return functions_of(p)->mask_reads_batch || problem_has_lengths_on_device(p) ? batch : 1;
}

static int mask_heads(const kerf_attn_problem *p) {
    return !functions_of(p)->mask_reads_head ? 1 : p->sparse_block_q ? p->heads : p->kv_heads;
}

static double entry_count(const kerf_attn_problem *p, int batch, int seq_q, int seq_k) {
    int rows = p->sparse_block_q ? ceil_div(seq_q, p->sparse_block_q) : seq_q > 0;
    return batch ? (double)mask_batch(p, batch) * mask_heads(p) * rows * ceil_div(seq_k, p->sparse_block_k)
                 : 0;
}

static double most_entries(const kerf_attn_problem *p) {
    return entry_count(p, p->max_batch, p->max_seq_q, p->max_seq_k);
}

// One row for all of a few queries lets a tile hold all the heads of a KV head.
bool classify_choose_blocks(kerf_attn_problem *problem, struct error *error) {
    if (!problem->sparse_block_k) {
        problem->sparse_block_k = BLOCK_SIDE;
        problem->sparse_block_q = problem->max_seq_q > BLOCK_SIDE ? BLOCK_SIDE : 0;
    }
    return most_entries(problem) <= INT32_MAX ||
           error_set(error, "the mask function would have more than 2^31 blocks to classify");
}

size_t classify_workspace_bytes(const kerf_attn_problem *problem) {
    return classifies_blocks(problem) ? workspace_round((size_t)most_entries(problem)) : 0;
}

void classify_size_mask(const kerf_attn_problem *problem, kerf_attn_args *args) {
    args->block_mask_batch = mask_batch(problem, args->batch);
    args->block_mask_heads = mask_heads(problem);
}

kerf_status classify_launch(struct run *run, struct error *error) {
    const kerf_attn_problem *p = &run->plan->problem;
    const kerf_attn_args *a = run->args;
    run->params.selection.mask = (const unsigned char *)run->workspace;
    run->workspace += classify_workspace_bytes(p);
    int heads = functions_of(p)->mask_reads_head ? p->heads / mask_heads(p) : 1;
    struct launch launch = {
        .kernel = run->plan->classify->main,
        .grid = {(unsigned)entry_count(p, a->batch, a->seq_q, a->seq_k)},
        .threads = BLOCK_SIDE,
        .stream = run->stream,
    };
    return !launch.grid[0] || module_launch(&launch, (const void *[]){&run->params, &heads}, error)
               ? KERF_OK
               : KERF_CUDA_ERROR;
}
