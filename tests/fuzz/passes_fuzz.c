// The bracket tree, the outline, the PTX parser and every pass take any text, and their edits apply.
#include "autodd/languages/cuda/pass.h"
#include "tests/fuzz/fuzz.h"

static void apply_edits(const struct candidate *candidate, const struct edit_list *list) {
    VEC(const struct edit *) edits = {0};
    for (size_t i = 0; i < list->edits.len; i++) {
        const struct edit *edit = &list->edits.items[i];
        for (uint32_t j = 0; j < edit->count; j++) {
            const struct replacement *replacement = &edit->replacements[j];
            REQUIRE(replacement->start <= replacement->end &&
                    replacement->end <= candidate->files.items[0]->len);
        }
        vec_push(&edits, edit);
    }
    candidate_release(candidate_apply(candidate, edits.items, edits.len, NULL));
    vec_release(&edits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!source_check((const char *)data, size, NULL))
        return 0;
    for (enum language language = LANGUAGE_CUDA; language <= LANGUAGE_PTX; language++) {
        struct candidate *candidate = candidate_create(language);
        candidate_add_file(candidate, "input", (const char *)data, size);
        struct proposer *proposer = proposer_create();
        if (size % 2)
            proposer_expect_runs(proposer);
        for (enum pass_stage stage = 0; stage < STAGE_COUNT; stage++) {
            struct edit_list list = {0};
            proposer_propose(proposer, candidate, stage, &list);
            apply_edits(candidate, &list);
            edit_list_release(&list);
        }
        proposer_free(proposer);
        candidate_release(candidate);
    }
    return 0;
}
