// Shared by the tests of the passes.
#pragma once

#include <string.h>

#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/reader.h"
#include "autodd/languages/ptx/ptx.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/syntax/lexer.h"
#include "tests/support/check_main.h"

static inline struct candidate *candidate_of(const struct language *language, const char *text) {
    return candidate_of_text(language, "/src/main.cu", text, strlen(text));
}

static inline void *open_reader(void) {
    return cuda_reader_open(&(struct language_setup){0});
}

static inline const char *main_text(const struct candidate *candidate) {
    return candidate->files.items[0]->text;
}

static inline const struct language *language_with_pass(const char *name) {
    return str_starts_with(name, "ptx-") ? &ptx_language : &cuda_language;
}

static inline const struct pass *pass_named(const char *name) {
    const struct language *language = language_with_pass(name);
    for (size_t i = 0; i < language->pass_count; i++)
        if (str_equal(language->passes[i].name, name))
            return &language->passes[i];
    ck_abort_msg("no pass %s", name);
    return NULL;
}

// The tokens, one space apart. The caller frees it.
static inline char *spaced_tokens(const char *text) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + strlen(text)};
    struct strbuf out = {0};
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);)
        if (lexeme.kind > LEXEME_COMMENT)
            strbuf_addf(&out, "%.*s ", (int)lexeme.len, lexer.at - lexeme.len);
    return strbuf_detach(&out);
}

// The first edit of a list that turns the candidate into `expected`, spacing aside. Otherwise NULL, and
// `offers` lists what the edits give.
static inline const struct edit *find_edit(const struct edit_list *list, const struct candidate *candidate,
                                           const char *expected, struct strbuf *offers) {
    char *wanted = spaced_tokens(expected);
    const struct edit *found = NULL;
    for (size_t i = 0; i < list->edits.len && !found; i++) {
        const struct edit *edit = &list->edits.items[i];
        struct candidate *result = candidate_apply(candidate, &edit, 1, NULL);
        char *got = spaced_tokens(main_text(result));
        found = str_equal(got, wanted) ? edit : NULL;
        strbuf_addf(offers, "\n  %s", got);
        free(got);
        candidate_release(result);
    }
    free(wanted);
    return found;
}

// Fails unless the pass offers `expected`, or, when that is NULL, nothing. Returns a copy of the edit, of
// which only the key and the figures are valid.
static inline struct edit expect_offer(void *reader, struct candidate *candidate, const char *pass,
                                       const char *expected) {
    struct edit_list list = {0};
    struct strbuf offers = {0};
    cuda_reader_propose(reader, candidate, pass_named(pass), &list);
    const struct edit *found = find_edit(&list, candidate, expected ? expected : "?", &offers);
    ck_assert_msg(expected ? found != NULL : !list.edits.len, "%s should give\n  %s\nbut gives%.1500s", pass,
                  expected ? expected : "nothing", strbuf_text(&offers));
    struct edit copy = found ? *found : (struct edit){0};
    strbuf_release(&offers);
    edit_list_release(&list);
    return copy;
}

struct rewrite {
    const char *pass, *before, *after;
};

static inline void check_rewrite(const struct rewrite *rewrite) {
    void *reader = open_reader();
    struct candidate *candidate = candidate_of(language_with_pass(rewrite->pass), rewrite->before);
    expect_offer(reader, candidate, rewrite->pass, rewrite->after);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
