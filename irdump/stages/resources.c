#include "irdump/stages/resources.h"

#include "common/base/str.h"
#include "common/toolchain/ptxas_log.h"
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

static void read_log(struct target *target, const char *text) {
    struct ptxas_log log;
    ptxas_log_read(&log, text);
    for (size_t i = 0; i < target->kernels.len; i++) {
        struct kernel *kernel = &target->kernels.items[i];
        const struct ptxas_function *function = ptxas_log_find(&log, kernel->name);
        if (!function)
            continue;
        kernel->registers = function->registers;
        kernel->shared_bytes = function->shared_bytes;
        kernel->stack_bytes = function->stack_bytes;
        if (function->spill_store_bytes >= kernel->spill_store_bytes) { // the cubin also counts callees
            kernel->spill_store_bytes = function->spill_store_bytes;
            kernel->spill_load_bytes = function->spill_load_bytes;
        }
    }
    ptxas_log_release(&log);
}

static bool read_cubin(struct dump *dump, struct target *target, struct error *error) {
    struct strbuf cubin = {0};
    struct target built = {0};
    bool ok = dump_read(dump, target->files[ARTIFACT_CUBIN], &cubin, error);
    cubin_read(dump, &built, cubin.data, cubin.len);
    for (size_t i = 0; i < target->kernels.len; i++) {
        const struct kernel *kernel = target_find_kernel(&built, target->kernels.items[i].name);
        target->kernels.items[i] = kernel ? *kernel : target->kernels.items[i];
    }
    vec_release(&built.kernels);
    strbuf_release(&cubin);
    return ok;
}

bool resources_read(struct dump *dump, struct target *target, struct error *error) {
    if (!target->files[STAGE_PTX])
        return true;
    struct listing ptx;
    bool ok = listing_load(&ptx, dump, target, STAGE_PTX, NULL, error);
    for (size_t i = 0; i < ptx.functions.len; i++) {
        const struct function *function = &ptx.functions.items[i];
        if (!function->is_kernel)
            continue;
        struct kernel kernel = kernel_named(dump_string(dump, "%s", function->name));
        int most = ptx_function_setting(&ptx, function->name, ".maxntid");
        kernel.block_size = most > 0 ? most : ptx_function_setting(&ptx, function->name, ".reqntid");
        vec_push(&target->kernels, kernel);
    }
    listing_release(&ptx);
    ok = ok && (!target->files[ARTIFACT_CUBIN] || read_cubin(dump, target, error));
    struct strbuf log = {0};
    if (ok && target->files[ARTIFACT_PTXAS_LOG] &&
        (ok = dump_read(dump, target->files[ARTIFACT_PTXAS_LOG], &log, error)))
        read_log(target, log.data);
    strbuf_release(&log);
    return ok;
}
