#include "irdump/stages/resources.h"

#include "common/base/str.h"
#include "common/toolchain/ptxas_log.h"
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

// The product of the numbers in ".maxntid 128, 1, 1" or ".reqntid", or -1.
static int launch_bound(const struct listing *ptx, const struct function *function) {
    for (size_t i = function->first; i < function->end && *ptx->lines.items[i].text != '{'; i++) {
        const char *text = ptx->lines.items[i].text, *at = skip_past(text, ".maxntid");
        if (!at && !(at = skip_past(text, ".reqntid")))
            continue;
        int64_t threads = 1;
        while (threads <= INT32_MAX && char_is_digit(*(at += strspn(at, ", \t")))) {
            threads *= scan_number(at);
            at += word_length(at);
        }
        return threads <= INT32_MAX ? (int)threads : -1;
    }
    return -1;
}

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
        kernel->spill_store_bytes = function->spill_store_bytes;
        kernel->spill_load_bytes = function->spill_load_bytes;
    }
    ptxas_log_release(&log);
}

bool resources_read(struct dump *dump, struct target *target, struct error *error) {
    if (!target->files[STAGE_PTX])
        return true;
    struct listing ptx;
    bool ok = listing_load(&ptx, dump, target, STAGE_PTX, error);
    for (size_t i = 0; i < ptx.functions.len; i++) {
        const struct function *function = &ptx.functions.items[i];
        if (function->is_kernel)
            vec_push(&target->kernels, (struct kernel){dump_string(dump, "%s", function->name), -1, -1, -1,
                                                       -1, -1, launch_bound(&ptx, function)});
    }
    listing_release(&ptx);
    struct strbuf log = {0};
    if (ok && target->files[ARTIFACT_PTXAS_LOG] &&
        (ok = dump_read(dump, target->files[ARTIFACT_PTXAS_LOG], &log, error)))
        read_log(target, log.data);
    strbuf_release(&log);
    return ok;
}
