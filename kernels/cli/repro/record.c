#include "kernels/cli/repro/record.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/toolchain/nvrtc.h"
#include "kernels/cli/suite/instance.h"
#include "kernels/host/decode/append.h"
#include "kernels/host/problem.h"
#include "kernels/host/source.h"

// Values of CUlaunchAttributeID.
enum { LAUNCH_CLUSTER_DIMENSION = 4, LAUNCH_PROGRAMMATIC_SERIALIZATION = 6 };

// The driver's functions take no context.
static struct {
    struct strbuf *calls;
    const char *ptx;
    int ordinal;
    uint64_t tensor_maps, allocations;
} recorder;

void add_hex_literal(struct strbuf *out, const void *bytes, size_t count) {
    enum { BYTES_A_LINE = 2048 };
    strbuf_add_char(out, '"');
    for (size_t i = 0; i < count; i++)
        strbuf_addf(out, i && i % BYTES_A_LINE == 0 ? "\"\n        \"%02x" : "%02x",
                    ((const uint8_t *)bytes)[i]);
    strbuf_add_char(out, '"');
}

static int current_device(int *ordinal) {
    *ordinal = recorder.ordinal;
    return 0;
}

static int allocate(void **memory, size_t bytes) {
    (void)bytes;
    *memory = (void *)(FAKE_BASE + recorder.allocations++ * FAKE_STEP);
    return 0;
}

// The size of the parameter that a line of a PTX entry declares, as in ".param .align 8 .b8 name[432],".
static size_t parameter_size(const char *line) {
    size_t length = strcspn(line, "\n");
    const char *bracket = memchr(line, '[', length);
    if (bracket)
        return strtoul(bracket + 1, NULL, 10);
    const char *type = line + strlen(".param");
    return strtoul(type + strcspn(type, "0123456789"), NULL, 10) / 8;
}

static void add_arguments(const char *kernel, void **arguments) {
    char *heading = xformat(".entry %s(", kernel);
    const char *line = strstr(recorder.ptx, heading);
    if (!line)
        BUG("the PTX has no kernel %s", kernel);
    const char *end = strchr(line, ')');
    for (size_t i = 0; (line = strstr(line + 1, ".param")) && line < end; i++) {
        strbuf_add_str(recorder.calls, i ? ",\n        " : "\n        ");
        add_hex_literal(recorder.calls, arguments[i], parameter_size(line));
    }
    free(heading);
}

// A kernel's handle is its name.
static int launch(const struct cu_launch_config *config, cu_kernel kernel, void **arguments, void **extra) {
    unsigned cluster = 1, overlaps = 0;
    (void)extra;
    for (const struct cu_launch_attribute *a = config->attributes;
         a < config->attributes + config->attribute_count; a++) {
        cluster = a->id == LAUNCH_CLUSTER_DIMENSION ? a->value.words[0] : cluster;
        overlaps |= a->id == LAUNCH_PROGRAMMATIC_SERIALIZATION;
    }
    strbuf_addf(recorder.calls, "    launch((const void *)%s, dim3(%u, %u, %u), %u, %u, %u, %s, {",
                (const char *)kernel, config->grid[0], config->grid[1], config->grid[2], config->block[0],
                config->shared_bytes, cluster, overlaps ? "true" : "false");
    add_arguments((const char *)kernel, arguments);
    strbuf_add_str(recorder.calls, "});\n");
    return 0;
}

static void add_list(unsigned count, const void *numbers, size_t size) {
    for (unsigned i = 0; i < count; i++) {
        unsigned long long number =
            size == sizeof(unsigned) ? ((const unsigned *)numbers)[i] : ((const uint64_t *)numbers)[i];
        strbuf_addf(recorder.calls, "%s%llu", i ? ", " : "{", number);
    }
    strbuf_add_str(recorder.calls, count ? "}, " : "{}, ");
}

// The descriptor is opaque and holds an address, so a mark stands in for it until the harness encodes it.
static int encode_tensor_map(void *map, int type, unsigned rank, void *address, const uint64_t *sizes,
                             const uint64_t *strides, const unsigned *box, const unsigned *steps,
                             int interleave, int swizzle, int promotion, int fill) {
    const uint64_t mark[16] = {FAKE_BASE - FAKE_STEP + recorder.tensor_maps++};
    memcpy(map, mark, sizeof mark);
    strbuf_addf(recorder.calls, "    add_tensor_map(%d, %#llx, ", type,
                (unsigned long long)(uintptr_t)address);
    add_list(rank, sizes, sizeof *sizes);
    add_list(rank - 1, strides, sizeof *strides);
    add_list(rank, box, sizeof *box);
    add_list(rank, steps, sizeof *steps);
    strbuf_addf(recorder.calls, "%d, %d, %d, %d);\n", interleave, swizzle, promotion, fill);
    return 0;
}

static int fill_bytes(void *to, unsigned char value, size_t count, cu_stream stream) {
    (void)stream;
    strbuf_addf(recorder.calls, "    fill(%#llx, %#x, 1, %zu);\n", (unsigned long long)(uintptr_t)to, value,
                count);
    return 0;
}

static int fill_words(void *to, unsigned value, size_t count, cu_stream stream) {
    (void)stream;
    strbuf_addf(recorder.calls, "    fill(%#llx, %#x, 4, %zu);\n", (unsigned long long)(uintptr_t)to, value,
                count);
    return 0;
}

static int name_error(int result, const char **text) {
    (void)result;
    *text = "not possible while recording";
    return 0;
}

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

static bool record_plan(const struct workload *work, const kerf_attn_plan *plan, struct recording *recording,
                        struct error *error) {
    struct card card = {0};
    struct instance instance;
    driver = (struct driver){.cuCtxGetDevice = current_device,
                             .cuGetErrorString = name_error,
                             .cuMemAlloc = allocate,
                             .cuLaunchKernelEx = launch,
                             .cuTensorMapEncodeTiled = encode_tensor_map,
                             .cuMemsetD8Async = fill_bytes,
                             .cuMemsetD32Async = fill_words};
    kerf_attn_workspace_size(plan, &recording->workspace_bytes);
    instance_init(&instance, &card, work, recording->workspace_bytes, NULL);
    return kerf_attn_run(plan, &instance.args, instance_workspace(&instance), instance.workspace_bytes,
                         NULL) == KERF_OK ||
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
static bool add_append_module(const kerf_attn_plan *plan, struct module *module, struct strbuf *source,
                              struct error *error) {
    struct kernel_spec spec = append_spec(&plan->problem, &plan->gpu);
    strbuf_add_str(source, "namespace appending {\n");
    bool ok = add_module(&spec, module, source, error);
    strbuf_addf(source, "} // namespace appending\nusing appending::%s;\n#undef KERNEL_NAME\n", module->name);
    for (const struct spec_field *field = spec_fields; field->name; field++)
        strbuf_addf(source, "#undef %s\n", field->macro);
    return ok;
}

bool record_run(const struct workload *work, const struct gpu *gpu, struct recording *recording,
                struct error *error) {
    struct module module = {0}, append = {0};
    kerf_attn_plan plan = {.gpu = *gpu, .module = &module};
    kerf_attn_problem problem = work->shape.problem;
    problem.tuning = work->words->tuning;
    if (problem_normalize(&problem, &plan.problem, error) != KERF_OK ||
        family_select(&plan.problem, gpu, &plan.spec, error) != KERF_OK || !nvrtc_open(error))
        return false;
    plan.workspace_bytes =
        append_workspace_bytes(&plan.problem) + family_of(plan.spec.kernel)->workspace_bytes(&plan);
    plan.append = problem_has(&plan.problem, KERF_ATTN_APPEND) ? &append : NULL;

    struct nvrtc_result compiled = {0};
    bool ok = (!plan.append || add_append_module(&plan, &append, &recording->source, error)) &&
              add_module(&plan.spec, &module, &recording->source, error) &&
              make_ptx(&plan, recording->source.data, &compiled, error);
    recorder.calls = &recording->calls;
    recorder.ptx = strbuf_text(&compiled.ptx);
    recorder.ordinal = gpu->ordinal;
    ok = ok && record_plan(work, &plan, recording, error);
    nvrtc_result_release(&compiled);
    free(module.name);
    free(append.name);
    return ok;
}

void recording_release(struct recording *recording) {
    strbuf_release(&recording->source);
    strbuf_release(&recording->calls);
}
