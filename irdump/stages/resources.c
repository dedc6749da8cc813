#include "irdump/stages/resources.h"

#include "common/base/str.h"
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

static void read_log(struct target *target, char *cursor) {
    struct kernel *compiled = NULL, *described = NULL;
    for (char *text, *name; (text = scan_line(&cursor));) {
        if ((name = skip_past(text, "Compiling entry function '"))) {
            *strchrnul(name, '\'') = '\0';
            compiled = (struct kernel *)target_find_kernel(target, name);
        } else if ((name = skip_past(text, "Function properties for "))) {
            described = (struct kernel *)target_find_kernel(target, name);
        } else if (described && strstr(text, " bytes stack frame")) {
            described->stack_bytes = str_number_before(text, " bytes stack frame");
            described->spill_store_bytes = str_number_before(text, " bytes spill stores");
            described->spill_load_bytes = str_number_before(text, " bytes spill loads");
        } else if (compiled && strstr(text, ": Used ")) {
            compiled->registers = str_number_before(text, " registers");
            compiled->shared_bytes = str_number_before(text, " bytes smem");
        }
    }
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
