// The public steps: create a plan, ask its workspace size, run it.
#include "kernels/host/plan.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "kernels/host/args.h"
#include "kernels/host/decode/append.h"
#include "kernels/host/decode/check_indices.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"
#include "kernels/host/status.h"
#include "kernels/host/unused_rows.h"

static kerf_status null_argument(const char *name) {
    error_set(thread_error(), "%s is NULL", name);
    return KERF_INVALID_ARGUMENT;
}

static kerf_status load_kernels(kerf_attn_plan *plan, struct error *error) {
    bool pushed;
    if (!gpu_enter(&plan->gpu, &pushed, error))
        return KERF_CUDA_ERROR;
    kerf_status status = module_get(&plan->spec, &plan->gpu, &plan->module, error);
    if (status == KERF_OK && problem_has(&plan->problem, KERF_ATTN_APPEND)) {
        struct kernel_spec append = append_spec(&plan->problem, &plan->gpu);
        status = module_get(&append, &plan->gpu, &plan->append, error);
    }
    if (status == KERF_OK && problem_has(&plan->problem, KERF_ATTN_CLEAR_UNUSED_ROWS)) {
        struct kernel_spec unused_rows = unused_rows_spec(&plan->problem, &plan->gpu);
        status = module_get(&unused_rows, &plan->gpu, &plan->unused_rows, error);
    }
    if (status == KERF_OK && classifies_blocks(&plan->problem)) {
        struct kernel_spec classify = classify_spec(&plan->problem, &plan->gpu);
        status = module_get(&classify, &plan->gpu, &plan->classify, error);
    }
    gpu_leave(pushed);
    return status;
}

kerf_status plan_choose(kerf_attn_plan *plan, struct error *error) {
    kerf_status status = family_select(&plan->problem, &plan->gpu, &plan->spec, error);
    if (status != KERF_OK)
        return status;
    plan->problem.tuning = NULL;
    plan->workspace_bytes = append_workspace_bytes(&plan->problem) +
                            classify_workspace_bytes(&plan->problem) +
                            family_of(plan->spec.kernel)->workspace_bytes(plan);
    return KERF_OK;
}

static kerf_status make_plan(const kerf_attn_problem *problem, kerf_attn_plan *plan, struct error *error) {
    kerf_status status = problem_normalize(problem, &plan->problem, error);
    if (status != KERF_OK)
        return status;
    if (!gpu_open(plan->problem.device, &plan->gpu, error))
        return KERF_UNAVAILABLE;
    status = plan_choose(plan, error);
    return status == KERF_OK ? load_kernels(plan, error) : status;
}

kerf_status kerf_attn_plan_create(const kerf_attn_problem *problem, kerf_attn_plan **plan) {
    if (!plan)
        return null_argument("plan");
    struct error error;
    *plan = xcalloc(1, sizeof **plan);
    kerf_status status = make_plan(problem, *plan, &error);
    if (status != KERF_OK) {
        free(*plan);
        *plan = NULL;
    }
    return status_report(status, &error);
}

void kerf_attn_plan_destroy(kerf_attn_plan *plan) {
    free(plan);
}

const char *kerf_attn_plan_kernel_name(const kerf_attn_plan *plan) {
    return plan ? plan->module->name : "";
}

static size_t workspace_with_slack(const kerf_attn_plan *plan) {
    return plan->workspace_bytes ? plan->workspace_bytes + workspace_round(1) : 0;
}

kerf_status kerf_attn_workspace_size(const kerf_attn_plan *plan, size_t *bytes) {
    if (!plan || !bytes)
        return null_argument(plan ? "bytes" : "plan");
    *bytes = workspace_with_slack(plan);
    return KERF_OK;
}

static bool check_workspace(const kerf_attn_plan *plan, const void *workspace, size_t bytes,
                            struct error *error) {
    size_t needed = workspace_with_slack(plan);
    if (bytes < needed)
        return error_set(error, "workspace_bytes is %zu, but the plan needs %zu", bytes, needed);
    return workspace || !needed ||
           error_set(error, "workspace is NULL, but the plan needs %zu bytes", needed);
}

kerf_status launch_steps(const struct run *run, const struct launch_step *steps, size_t count,
                         struct error *error) {
    const kerf_attn_plan *plan = run->plan;
    for (const struct launch_step *step = steps; step < steps + count; step++) {
        bool is_main = step->kernel == plan->module->main;
        struct launch launch = {
            .kernel = step->kernel,
            .grid = {(unsigned)step->blocks},
            .threads = step->threads,
            .shared_bytes = is_main ? plan->spec.shared_bytes : 0,
            .cluster = is_main ? plan->spec.cluster : 1,
            .overlap_previous = step->overlap_previous && plan->gpu.arch >= 90,
            .stream = run->stream,
        };
        if (step->blocks && !module_launch(&launch, step->arguments, error))
            return KERF_CUDA_ERROR;
    }
    return KERF_OK;
}

static kerf_status launch(struct run *run, struct error *error) {
    kerf_status status = check_indices_if_asked(run, error);
    if (status == KERF_OK && run->plan->append)
        status = append_launch(run, error);
    if (status == KERF_OK && run->plan->classify)
        status = classify_launch(run, error);
    if (status == KERF_OK)
        status = family_of(run->plan->spec.kernel)->launch(run, error);
    return status == KERF_OK && run->plan->unused_rows ? unused_rows_launch(run, error) : status;
}

kerf_status kerf_attn_run(const kerf_attn_plan *plan, const kerf_attn_args *args, void *workspace,
                          size_t workspace_bytes, struct CUstream_st *stream) {
    if (!plan)
        return null_argument("plan");
    struct error error;
    kerf_attn_args checked;
    if (!args_normalize(&plan->problem, args, &checked, &error) ||
        !check_workspace(plan, workspace, workspace_bytes, &error))
        return status_report(KERF_INVALID_ARGUMENT, &error);

    struct run run = {plan, &checked, params_of(&plan->problem, &checked),
                      (char *)workspace_round((uintptr_t)workspace), stream};
    bool pushed;
    if (!gpu_enter(&plan->gpu, &pushed, &error))
        return status_report(KERF_CUDA_ERROR, &error);
    kerf_status status = launch(&run, &error);
    gpu_leave(pushed);
    return status_report(status, &error);
}
