// kerf_attn_warm_up(). Rather than know the families' rules a second time, it asks them about a grid of
// sizes.
#include "kernels/host/warm_up.h"

#include <stdatomic.h>

#include "common/base/parallel.h"
#include "kernels/host/log.h"
#include "kernels/host/problem.h"
#include "kernels/host/status.h"

// The rules count single queries up to a few tiles' rows, but only compare the other sizes.
enum { EVERY_QUERY_UP_TO = 64, QUERY_STEPS = 8, OTHER_STEPS = 1, TOTAL_FACTOR = 8 };

// Sizes fall by a 1 / (steps + 1) share of themselves, and at least by one.
static int32_t smaller(int32_t size, int steps) {
    return size - int_max(size / (steps + 1), 1);
}

static void add_if_new(example_vec *examples, const kerf_attn_problem *problem, const struct gpu *gpu) {
    struct kernel_example example = {.problem = *problem};
    struct error ignored;
    if (family_select(problem, gpu, &example.spec, &ignored) != KERF_OK)
        return;
    for (size_t i = examples->len; i--;)
        if (spec_same_kernel(&examples->items[i].spec, &example.spec))
            return;
    vec_push(examples, example);
}

static int32_t most_rows(int32_t batch, int32_t seq, int32_t total) {
    return (int64_t)batch * seq < total ? batch * seq : total;
}

// Packed sequences may all be the longest, or only one of them.
static void try_totals(example_vec *examples, kerf_attn_problem p, const struct gpu *gpu) {
    p.max_total_q = most_rows(p.max_batch, p.max_seq_q, p.max_total_q);
    p.max_total_k = most_rows(p.max_batch, p.max_seq_k, p.max_total_k);
    add_if_new(examples, &p, gpu);
    while (problem_has(&p, KERF_ATTN_VARLEN_Q) && p.max_total_q > p.max_seq_q) {
        p.max_total_q = int_max(p.max_total_q / TOTAL_FACTOR, p.max_seq_q);
        add_if_new(examples, &p, gpu);
    }
}

example_vec list_kernel_examples(const kerf_attn_problem *largest, const struct gpu *gpu) {
    example_vec examples = {0};
    kerf_attn_problem p = *largest;
    log_mute(true);
    add_if_new(&examples, largest, gpu);
    for (; p.max_seq_q > 0;
         p.max_seq_q = p.max_seq_q > EVERY_QUERY_UP_TO ? smaller(p.max_seq_q, QUERY_STEPS) : p.max_seq_q - 1)
        for (p.max_seq_k = largest->max_seq_k; p.max_seq_k > 0;
             p.max_seq_k = smaller(p.max_seq_k, OTHER_STEPS))
            for (p.max_batch = largest->max_batch; p.max_batch > 0;
                 p.max_batch = smaller(p.max_batch, OTHER_STEPS))
                try_totals(&examples, p, gpu);
    log_mute(false);
    return examples;
}

struct warming {
    example_vec examples;
    _Atomic kerf_status status; // of the first that fails
    struct error *error;
};

static void load_example(void *context, size_t index) {
    struct warming *warming = context;
    kerf_attn_plan *plan;
    kerf_status fine = KERF_OK,
                status = kerf_attn_plan_create(&warming->examples.items[index].problem, &plan);
    if (status != KERF_OK && atomic_compare_exchange_strong(&warming->status, &fine, status))
        error_set(warming->error, "%s", kerf_last_error());
    kerf_attn_plan_destroy(plan);
}

static kerf_status warm_up(const kerf_attn_problem *given, size_t *kernels, struct error *error) {
    kerf_attn_problem largest;
    struct kernel_spec spec;
    struct gpu gpu;
    kerf_status status = problem_normalize(given, &largest, error);
    if (status != KERF_OK)
        return status;
    if (!gpu_open(largest.device, &gpu, error))
        return KERF_UNAVAILABLE;
    status = family_select(&largest, &gpu, &spec, error);
    if (status != KERF_OK)
        return status;
    largest.device = gpu.ordinal; // the other threads have no current one
    struct warming warming = {list_kernel_examples(&largest, &gpu), KERF_OK, error};
    log_host("warming up %zu kernels", warming.examples.len);
    parallel_for(warming.examples.len, 0, load_example, &warming);
    if (kernels)
        *kernels = warming.examples.len;
    vec_release(&warming.examples);
    return warming.status;
}

kerf_status kerf_attn_warm_up(const kerf_attn_problem *largest, size_t *kernels) {
    struct error error;
    return status_report(warm_up(largest, kernels, &error), &error);
}
