#include "kernels/host/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"
#include "common/toolchain/ptxas_log.h"
#include "kernels/host/log.h"
#include "kernels/host/source.h"

static bool compile(const struct nvrtc_library *nvrtc, const char *source, const char *const *options,
                    struct cubin *cubin, struct error *error) {
    struct nvrtc_request request = {
        .library = nvrtc, .source = source, .options = options, .want_cubin = true};
    struct nvrtc_result result;
    bool compiled = nvrtc_compile(&request, &result, error);
    if (compiled) {
        strbuf_add(&cubin->code, result.cubin.data, result.cubin.len);
        strbuf_add(&cubin->log, result.log.data, result.log.len);
    }
    nvrtc_result_release(&result);
    return compiled;
}

static kerf_status compile_source(const struct kernel_spec *spec, const struct nvrtc_library *nvrtc,
                                  const char *source, struct cubin *cubin, enum jit_origin *origin,
                                  struct error *error) {
    char arch[32];
    snprintf(arch, sizeof arch, "-arch=sm_%d%s", spec->arch, spec->arch == 90 ? "a" : "");
    // NVRTC's own cache, from 12.9 on, would hide what ptxas says.
    const char *uncached = nvrtc->major * 100 + nvrtc->minor >= 1209 ? "--no-cache" : NULL;
    const char *options[] = {arch, "-std=c++17", "--ptxas-options=-v", uncached, NULL};

    struct strbuf inputs = {0};
    strbuf_addf(&inputs, "NVRTC %d.%d", nvrtc->major, nvrtc->minor);
    for (const char **option = options; *option; option++)
        strbuf_addf(&inputs, " %s", *option);
    strbuf_addf(&inputs, "\n%s", source);

    kerf_status status = KERF_OK;
    if (cubin_cache_load(&inputs, cubin))
        *origin = JIT_FROM_CACHE;
    else if (compile(nvrtc, source, options, cubin, error))
        *origin = cubin_cache_store(&inputs, cubin, error) ? JIT_COMPILED : JIT_COMPILED_BUT_NOT_STORED;
    else
        status = KERF_COMPILE_FAILED;
    strbuf_release(&inputs);
    return status;
}

kerf_status jit_compile(const struct kernel_spec *spec, struct cubin *cubin, enum jit_origin *origin,
                        struct error *error) {
    // A cubin that the driver cannot load is still good for its figures.
    const struct nvrtc_library *nvrtc =
        nvrtc_choose((struct nvrtc_need){spec->arch, cuda_driver_version(NULL)}, NULL);
    if (!nvrtc && !(nvrtc = nvrtc_choose((struct nvrtc_need){.arch = spec->arch}, error)))
        return KERF_UNAVAILABLE;
    double start = clock_seconds();
    struct strbuf source = {0}, name = {0};
    spec_add_name(spec, &name);
    kerf_status status = source_emit(spec, &source, error)
                             ? compile_source(spec, nvrtc, source.data, cubin, origin, error)
                             : KERF_COMPILE_FAILED;
    if (status != KERF_OK)
        error_prefix(error, "compiling %s", name.data);
    else if (*origin == JIT_FROM_CACHE)
        log_host("%s: found in the cache", name.data);
    else
        log_host("%s: compiled in %.2f s", name.data, clock_seconds() - start);
    if (status == KERF_OK && *origin == JIT_COMPILED_BUT_NOT_STORED)
        log_host("%s: not cached: %s", name.data, error->message);
    strbuf_release(&source);
    strbuf_release(&name);
    return status;
}

struct kernel_resources jit_resources(const struct kernel_spec *spec, const struct cubin *cubin) {
    struct ptxas_log log;
    ptxas_log_read(&log, strbuf_text(&cubin->log));
    struct kernel_resources resources = {0};
    for (size_t i = 0; i < log.functions.len; i++) {
        const struct ptxas_function *function = &log.functions.items[i];
        resources.wgmma_serialized |= function->serialized != NULL;
        if (function->stack_bytes >= 0)
            resources.spill_bytes += function->spill_store_bytes + function->spill_load_bytes;
    }
    struct strbuf name = {0};
    spec_add_name(spec, &name);
    const struct ptxas_function *kernel = ptxas_log_find(&log, name.data);
    resources.registers = kernel ? kernel->registers : 0;
    strbuf_release(&name);
    ptxas_log_release(&log);
    return resources;
}
