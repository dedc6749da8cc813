#include "autodd/search/flags.h"

#include <xxhash.h>

#include "common/base/str.h"

#define PRIOR 0.6f

const struct pass flags_pass = {"arguments", STAGE_FINE, .role = ROLE_FLAGS};

void flags_propose(const struct strlist *flags, struct edit_list *out) {
    for (uint32_t first = 0, end; first < flags->len; first = end) {
        const char *flag = flags->items[first];
        // The value of -Xptxas and its kin is itself a flag.
        bool passes_on =
            !strchr(flag, '=') && (str_starts_with(flag, "-X") || str_ends_with(flag, "-options"));
        uint64_t key = XXH3_64bits(flag, strlen(flag));
        for (end = first + 1;
             end < flags->len && (flags->items[end][0] != '-' || (passes_on && end == first + 1)); end++)
            key = XXH3_64bits_withSeed(flags->items[end], strlen(flags->items[end]), key);
        struct replacement *drop = arena_alloc(&out->arena, sizeof *drop);
        *drop = (struct replacement){.kind = REPLACE_DROP_ARGS, .start = first, .end = end, .text = ""};
        vec_push(&out->edits,
                 (struct edit){key | 1, &flags_pass, drop, 1, (int32_t)(end - first), PRIOR, false});
    }
}
