// Every pass of every language takes any text that its parser does, and its edits apply.
#include "autodd/languages/python/python.h"
#include "autodd/languages/table.h"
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
    struct language_setup setup = {.runs = size % 2};
    for (size_t i = 0; i < language_count; i++) {
        const struct language *language = languages[i];
        if (language ==
            &python_language) // whose parser is a process that takes a thousand runs' time to start
            continue;
        if (language->parses && !language->parses(&setup, (const char *)data, size, NULL))
            continue;
        struct candidate *candidate = candidate_of_text(language, "input", (const char *)data, size);
        void *reader = language->open(&setup);
        for (enum pass_stage stage = 0; stage < STAGE_COUNT; stage++) {
            struct edit_list list = {0};
            for (size_t j = 0; j < language->pass_count; j++)
                if (language->passes[j].stage == stage)
                    language->propose(reader, candidate, &language->passes[j], &list);
            apply_edits(candidate, &list);
            edit_list_release(&list);
        }
        if (language->rename)
            candidate_release(language->rename(reader, candidate, ""));
        if (language->format)
            candidate_release(language->format(reader, candidate));
        language->close(reader);
        candidate_release(candidate);
    }
    return 0;
}
