#include "replay/inject/capture.h"

#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "replay/bundle/describe.h"
#include "replay/inject/descriptors.h"
#include "replay/inject/inject.h"
#include "replay/inject/python.h"
#include "replay/inject/snapshot.h"
#include "replay/run/launch_config.h"

struct capture {
    struct bundle bundle;
    struct bundle_writer writer;
    cu_stream stream;
    extent_vec idle;
};

void capture_arguments(const struct launch *launch, cu_kernel function, struct strbuf *bytes,
                       parameter_vec *parameters) {
    const char *packed = NULL;
    size_t packed_size = 0, offset, size;
    for (void **extra = launch->extra; extra && *extra; extra += 2) {
        packed = extra[0] == CU_EXTRA_BYTES ? extra[1] : packed;
        packed_size = extra[0] == CU_EXTRA_SIZE ? *(const size_t *)extra[1] : packed_size;
    }
    for (size_t i = 0; !driver.cuFuncGetParamInfo(function, i, &offset, &size); i++) {
        while (bytes->len < offset + size)
            strbuf_add_char(bytes, 0);
        if (launch->parameters && bytes->data)
            memcpy(bytes->data + offset, launch->parameters[i], size);
        if (parameters)
            vec_push(parameters, (struct bundle_parameter){offset, size});
    }
    if (packed && bytes->len)
        memcpy(bytes->data, packed, packed_size < bytes->len ? packed_size : bytes->len);
}

static unsigned function_attribute(cu_kernel function, int attribute) {
    int value = 0;
    driver.cuFuncGetAttribute(&value, attribute, function);
    return (unsigned)value;
}

static void describe_machine(struct bundle *bundle) {
    char name[256] = "";
    int device = 0;
    driver.cuCtxGetDevice(&device);
    driver.cuDeviceGetName(name, sizeof name, device);
    bundle->gpu = bundle_copy_text(bundle, name);
    bundle->capability = device_capability(device);
    bundle->command = session->command;
}

static struct bundle_launch *add_launch(struct bundle *bundle, const struct launch *launch,
                                        const struct kernel *kernel, uint64_t number) {
    size_t stack_bytes = 0;
    driver.cuCtxGetLimit(&stack_bytes, CU_LIMIT_STACK);
    struct bundle_launch saved = {.kernel = bundle_copy_text(bundle, kernel->name),
                                  .number = number,
                                  .carveout = function_attribute(kernel->function, CU_FUNCTION_CARVEOUT) + 1,
                                  .stack_bytes = (unsigned)stack_bytes,
                                  .in_graph = launch->in_graph};
    for (int i = 0; i < 3; i++)
        saved.cluster[i] = function_attribute(kernel->function, CU_FUNCTION_CLUSTER_WIDTH + i);
    launch_take_config(&saved, &launch->config);
    describe_machine(bundle);
    vec_push(&bundle->launches, saved);
    return &vec_last(&bundle->launches);
}

bool capture_code(const struct launch *launch, const struct kernel *kernel, uint64_t number, bool with_module,
                  const char *path, struct error *error) {
    struct bundle bundle = {.code_only = true};
    struct python_answer answer = python_ask(false);
    add_launch(&bundle, launch, kernel, number)->place = answer.place;
    if (!with_module)
        vec_push(&bundle.modules, (struct bundle_module){0});
    bool ok =
        (!with_module || modules_add_code(kernel, &bundle, error)) && bundle_write(&bundle, path, error);
    python_answer_release(&answer);
    bundle_release(&bundle);
    return ok;
}

struct capture *capture_begin(const struct launch *launch, const struct kernel *kernel, uint64_t number,
                              const char *path, struct error *error) {
    struct capture *capture = xcalloc(1, sizeof *capture);
    struct bundle *bundle = &capture->bundle;
    struct bundle_launch *saved = add_launch(bundle, launch, kernel, number);
    struct python_answer answer = python_ask(true);
    struct strbuf arguments = {0};
    capture_arguments(launch, kernel->function, &arguments, &saved->parameters);
    saved->arguments = bundle_copy_bytes(bundle, arguments.data, arguments.len);
    saved->place = bundle_copy_text(bundle, answer.place);
    descriptors_find(bundle, saved);
    capture->stream = launch->config.stream;
    writer_open(&capture->writer, path);
    bool ok = driver_check(driver.cuStreamSynchronize(capture->stream), "the work before it", error) &&
              modules_add_code(kernel, bundle, error);
    if (ok)
        capture->idle = snapshot_before(bundle, &capture->writer, kernel->module, &answer, capture->stream);
    else
        capture_abandon(capture);
    python_answer_release(&answer);
    strbuf_release(&arguments);
    return ok ? capture : NULL;
}

bool capture_finish(struct capture *capture, int ending, struct error *error) {
    struct bundle *bundle = &capture->bundle;
    bundle->fault = (unsigned)ending;
    if (ending) {
        bundle->fault_text = "unknown error";
        driver.cuGetErrorString(ending, &bundle->fault_text);
    } else {
        bundle->has_outputs = snapshot_after(bundle, &capture->writer, capture->stream);
    }
    snapshot_drop_idle(bundle, &capture->idle);
    vec_release(&capture->idle);
    struct strbuf summary = {0};
    describe_briefly(bundle, &summary);
    snprintf(session->summary, sizeof session->summary, "%s", summary.data);
    strbuf_release(&summary);
    bool written = writer_finish(&capture->writer, bundle, error);
    bundle_release(bundle);
    free(capture);
    return written;
}

void capture_abandon(struct capture *capture) {
    writer_abandon(&capture->writer);
    vec_release(&capture->idle);
    bundle_release(&capture->bundle);
    free(capture);
}
