// Removes the command's flags, each with its values.
#include "autodd/languages/cuda/passes.h"
#include "common/base/str.h"

void propose_arguments(struct pass_context *c) {
    const struct strlist *args = &c->unit->candidate->args;
    for (uint32_t first = 0, end; first < args->len; first = end) {
        const char *flag = args->items[first];
        // The value of -Xptxas and its kin is itself a flag.
        bool passes_on =
            !strchr(flag, '=') && (str_starts_with(flag, "-X") || str_ends_with(flag, "-options"));
        uint64_t variant = hash_text(flag);
        for (end = first + 1;
             end < args->len && (args->items[end][0] != '-' || (passes_on && end == first + 1)); end++)
            variant = mix_numbers(variant, hash_text(args->items[end]));
        vec_push(&c->draft, (struct replacement){.kind = REPLACE_DROP_ARGS, .start = first, .end = end});
        draft_emit(c, 0, variant, 0.6f);
    }
}
