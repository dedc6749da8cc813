#include <string.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "common/base/strbuf.h"
#include "common/syntax/outline.h"
#include "common/syntax/ptx_outline.h"
#include "tests/support/check_main.h"

static const struct {
    const char *text;
    size_t tokens;
} counts[] = {
    {"", 0},
    {"\xef\xbb\xbfint x;\r\n", 3},
    {"a /* b */ c // d\ne", 3},
    {"k<<<1, 2>>>(a<b<c>> >>= x->y...);", 20},
    {"R\"x(a)\" b)x\" L\"a\\\"b\" '\\''", 4},
    {"1'000 1e+5f .5 0x1p-3 1.2.3", 5},
    {"#define A(x) x ## \\\n y", 9},
    {"\"open\n/* never closed", 6},
    {"a<=>b ->* c", 7},
};

START_TEST(counts_tokens) {
    ck_assert_uint_eq(count_tokens(counts[_i].text, strlen(counts[_i].text)), counts[_i].tokens);
}
END_TEST

// Without a NUL after it, so that a read past the end shows under AddressSanitizer.
static char *random_text(struct rng *rng, size_t *len) {
    static const char *const pieces[] = {
        "\"",   "'",     "R\"(", ")\"",        "/*",    "*/",        "//",        "\\",      "\n",
        "\r\n", " ",     " ",    "#",          "<",     ">",         "<<<",       ">>>",     "(",
        ")",    "{",     "}",    "[",          "]",     ";",         ",",         "::",      ":",
        "=",    "a",     "b ",   "1e+",        ".",     "\xef\xbb",  "template ", "struct ", "operator ",
        "if ",  "else ", "int ", "namespace ", "enum ", "requires ", ".entry ",   ".loc ",   ".target ",
        "@",    "%r",    "~",    "using ",     "do ",   "try ",      "*",         "public"};
    struct strbuf text = {0};
    for (uint64_t count = rng_below(rng, 80); count--;) {
        if (rng_below(rng, 30))
            strbuf_add_str(&text, pieces[rng_below(rng, COUNT_OF(pieces))]);
        else
            strbuf_add_char(&text, (char)rng_next(rng));
    }
    *len = text.len;
    char *exact = memcpy(xmalloc(text.len + !text.len), strbuf_text(&text), text.len);
    strbuf_release(&text);
    return exact;
}

START_TEST(lexing_loses_no_byte) {
    struct rng rng = {1};
    for (int round = 0; round < 5000; round++) {
        size_t len, total = 0;
        char *text = random_text(&rng, &len);
        struct lexer lexer = {.language = (enum lexer_language)_i, .at = text, .end = text + len};
        bool is_contiguous = true;
        for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
            total += lexeme.len;
            is_contiguous &= lexeme.len && lexer.at == text + total;
        }
        ck_assert_msg(is_contiguous && total == len, "round %d", round);
        free(text);
    }
}
END_TEST

static bool brackets_nest(const struct tokens *tokens) {
    for (uint32_t t = 1; t < tokens->end; t++) {
        uint32_t partner = tokens->at[t].partner;
        if (token_stop(tokens, t) > tokens->at[t + 1].start || (partner && tokens->at[partner].partner != t))
            return false;
        for (uint32_t inner = t + 1; inner < partner; inner++)
            if (tokens->at[inner].partner &&
                (tokens->at[inner].partner < t || tokens->at[inner].partner > partner))
                return false;
    }
    return true;
}

static bool nodes_nest(const struct tokens *tokens) {
    struct outline outline;
    outline_read(&outline, tokens);
    bool nests = true;
    for (uint32_t n = 0; n < outline.count; n++) {
        uint32_t t = outline.at[n].first;
        FOR_CHILDREN (child, outline.at, n) {
            nests &= outline.at[child].parent == n && outline.at[child].first >= t &&
                     outline.at[child].end > outline.at[child].first;
            t = outline.at[child].end;
        }
        nests &= t <= outline.at[n].end;
    }
    outline_release(&outline);
    return nests;
}

static bool statements_are_ordered(const struct tokens *tokens) {
    ptx_statement_vec statements = {0};
    ptx_outline_read(&statements, tokens);
    bool is_ordered = true;
    for (size_t i = 0; i < statements.len; i++) {
        const struct ptx_statement *statement = &statements.items[i];
        is_ordered &= statement->first < statement->end && statement->end <= tokens->end &&
                      (!i || statement[-1].first < statement->first);
    }
    vec_release(&statements);
    return is_ordered;
}

START_TEST(any_text_gives_a_tree) {
    struct rng rng = {2};
    for (int round = 0; round < 10000; round++) {
        size_t len;
        char *text = random_text(&rng, &len);
        struct tokens tokens;
        tokens_read(&tokens, (enum lexer_language)_i, text, len);
        ck_assert_msg(brackets_nest(&tokens) &&
                          (_i == LANGUAGE_PTX ? statements_are_ordered : nodes_nest)(&tokens),
                      "round %d: %.*s", round, (int)len, text);
        tokens_release(&tokens);
        free(text);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, counts_tokens, 0, COUNT_OF(counts));
    tcase_add_loop_test(tests, lexing_loses_no_byte, LANGUAGE_CUDA, LANGUAGE_PTX + 1);
    tcase_add_loop_test(tests, any_text_gives_a_tree, LANGUAGE_CUDA, LANGUAGE_PTX + 1);
}
