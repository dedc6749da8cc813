// Asks a language's passes what they offer for a text.
#pragma once

#include "autodd/model/language.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

struct offer {
    const char *pass, *before, *after;
};

static inline struct candidate *candidate_with(const struct language *language, const char *text) {
    return candidate_of_text(language, "input", text, strlen(text));
}

// Adds the text that each edit gives: those of one pass, or with NULL of all.
static inline void list_offers(const struct language *language, const char *pass, const char *text,
                               struct strlist *offers) {
    struct candidate *candidate = candidate_with(language, text);
    struct language_setup setup = {0};
    void *reader = language->open(&setup);
    struct edit_list list = {0};
    for (size_t i = 0; i < language->pass_count; i++)
        if (!pass || str_equal(language->passes[i].name, pass))
            language->propose(reader, candidate, &language->passes[i], &list);
    for (const struct edit *edit = list.edits.items; edit < list.edits.items + list.edits.len; edit++) {
        struct candidate *result = candidate_apply(candidate, &edit, 1, NULL);
        strlist_add(offers, result->files.items[0]->text);
        candidate_release(result);
    }
    edit_list_release(&list);
    language->close(reader);
    candidate_release(candidate);
}

// `is_same` compares a text that is offered with the one that is wanted.
static inline void check_offer(const struct language *language, const struct offer *offer,
                               bool (*is_same)(const char *, const char *)) {
    struct strlist offers = {0};
    struct strbuf shown = {0};
    bool found = false;
    list_offers(language, offer->pass, offer->before, &offers);
    for (size_t i = 0; i < offers.len; i++) {
        found |= is_same(offers.items[i], offer->after);
        strbuf_addf(&shown, "\n--\n%s", offers.items[i]);
    }
    ck_assert_msg(found, "%s should give\n%s\nbut gives%.2000s", offer->pass, offer->after,
                  strbuf_text(&shown));
    strbuf_release(&shown);
    strlist_release(&offers);
}
