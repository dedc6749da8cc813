#include "autodd/search/flags.h"

#include <xxhash.h>

#include "common/base/str.h"

#define PRIOR 0.6f

const struct pass flags_pass = {"arguments", STAGE_FINE, .role = ROLE_FLAGS};

void flags_propose(const struct strlist *flags, struct edit_list *out) {
    for (uint32_t i = 0; i < flags->len; i++) {
        uint64_t key = XXH3_64bits(flags->items[i], strlen(flags->items[i]));
        struct replacement *drop = arena_alloc(&out->arena, sizeof *drop);
        *drop = (struct replacement){.kind = REPLACE_DROP_ARGS, .start = i, .end = i + 1, .text = ""};
        vec_push(&out->edits, (struct edit){key | 1, &flags_pass, drop, 1, 1, PRIOR, .alone = false});
    }
}
