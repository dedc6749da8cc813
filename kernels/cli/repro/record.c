#include "kernels/cli/repro/record.h"

#include "common/toolchain/nvrtc.h"
#include "kernels/cli/suite/instance.h"
#include "kernels/host/decode/append.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/problem.h"
#include "kernels/host/source.h"
#include "replay/record/dry_run.h"

static bool make_ptx(const kerf_attn_plan *plan, const char *source, struct nvrtc_result *result,
                     struct error *error) {
    char arch[32];
    snprintf(arch, sizeof arch, "-arch=compute_%d%s", plan->spec.arch, plan->spec.arch == 90 ? "a" : "");
    const char *options[] = {arch, "-std=c++17", NULL};
    struct nvrtc_request request = {.library =
                                        nvrtc_choose((struct nvrtc_need){.arch = plan->spec.arch}, error),
                                    .source = source,
                                    .options = options,
                                    .want_ptx = true};
    return request.library && nvrtc_compile(&request, result, error);
}

// The workspace follows the workload's buffers.
static void describe_buffers(const struct workload *work, struct bundle *bundle) {
    for (size_t i = 0; i < bundle->buffers.len; i++) {
        const struct buffer *host = i < work->buffer_count ? &work->buffers[i] : NULL;
        struct bundle_buffer *buffer = &bundle->buffers.items[i];
        buffer->name = host ? host->name : "the workspace";
        buffer->fill = POISON;
        if (host && !host->is_output)
            vec_push(&buffer->pieces, (struct bundle_piece){0, {.data = host->host, .size = host->bytes}});
    }
}

static bool record_plan(const struct workload *work, const kerf_attn_plan *plan, struct bundle *bundle,
                        struct error *error) {
    struct card card = {0};
    struct instance instance;
    size_t workspace_bytes;
    dry_run_start(bundle, plan->gpu.ordinal);
    kerf_attn_workspace_size(plan, &workspace_bytes);
    instance_init(&instance, &card, work, workspace_bytes, NULL);
    describe_buffers(work, bundle);
    return kerf_attn_run(plan, &instance.args, instance_workspace(&instance), workspace_bytes, NULL) ==
               KERF_OK ||
           error_set(error, "kerf_attn_run: %s", kerf_last_error());
}

static bool add_module(const struct kernel_spec *spec, struct module *module, struct strbuf *source,
                       struct error *error) {
    struct strbuf name = {0};
    spec_add_name(spec, &name);
    module->name = strbuf_detach(&name);
    module->main = (cu_kernel)module->name;
    for (int i = 0; i < MAX_HELPER_KERNELS; i++)
        module->helpers[i] = (cu_kernel)family_of(spec->kernel)->helpers[i];
    return source_emit(spec, source, error);
}

// A second source in the same file needs a namespace, and must leave none of its spec's macros behind.
static bool add_companion(const char *space, struct kernel_spec spec, struct module *module,
                          struct strbuf *source, struct error *error) {
    strbuf_addf(source, "namespace %s {\n", space);
    bool ok = add_module(&spec, module, source, error);
    strbuf_addf(source, "} // namespace %s\nusing %s::%s;\n#undef KERNEL_NAME\n", space, space, module->name);
    for (const struct spec_field *field = spec_fields; field->name; field++)
        strbuf_addf(source, "#undef %s\n", field->macro);
    return ok;
}

bool record_run(const struct workload *work, const struct gpu *gpu, struct bundle *bundle,
                struct error *error) {
    struct module module = {0}, append = {0}, classify = {0};
    kerf_attn_plan plan = {.gpu = *gpu, .module = &module};
    kerf_attn_problem problem = work->shape.problem;
    problem.tuning = work->words->tuning;
    if (problem_normalize(&problem, &plan.problem, error) != KERF_OK ||
        plan_choose(&plan, error) != KERF_OK || !nvrtc_open(error))
        return false;
    plan.classify = classifies_blocks(&plan.problem) ? &classify : NULL;
    plan.append = problem_has(&plan.problem, KERF_ATTN_APPEND) ? &append : NULL;

    struct nvrtc_result compiled = {0};
    struct strbuf source = {0};
    bool ok = (!plan.append ||
               add_companion("appending", append_spec(&plan.problem, gpu), &append, &source, error)) &&
              (!plan.classify ||
               add_companion("classifying", classify_spec(&plan.problem, gpu), &classify, &source, error)) &&
              add_module(&plan.spec, &module, &source, error) &&
              make_ptx(&plan, source.data, &compiled, error);
    bundle->capability = (unsigned)gpu->arch;
    vec_push(&bundle->modules,
             (struct bundle_module){.source = bundle_copy_bytes(bundle, source.data, source.len),
                                    .ptx = bundle_copy_bytes(bundle, compiled.ptx.data, compiled.ptx.len)});
    ok = ok && record_plan(work, &plan, bundle, error);
    nvrtc_result_release(&compiled);
    strbuf_release(&source);
    free(module.name);
    free(append.name);
    free(classify.name);
    return ok;
}
