// The tokens of a text with their brackets matched: a bracket tree in a flat array. Any text is accepted; a
// bracket without a partner is an ordinary token. Spaces and comments are the gaps between tokens.
#pragma once

#include "common/syntax/lexer.h"
#include "common/syntax/words.h"

enum token_kind {
    TOKEN_NONE, // the blanks before the first token and after the last
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_NUMBER,
    TOKEN_STRING, // or a character
    TOKEN_PUNCTUATION,
    TOKEN_DIRECTIVE, // a whole preprocessor line, without its end
};

// ">>" is two tokens, since it may close two templates.
struct token {
    uint32_t start;
    uint32_t word;
    uint32_t partner; // of (), [], {}, <<<>>> and the <> of templates; else 0
    uint8_t kind;
    bool starts_line, follows_space;
};

// Real tokens are [1, end). One blank precedes them and several follow, so a look-ahead needs no bound.
struct tokens {
    const char *text; // borrowed
    struct token *at;
    uint32_t end;
    struct word_table table;
};

// `len` is below 4 GiB.
void tokens_read(struct tokens *tokens, enum lexer_language language, const char *text, size_t len);
void tokens_release(struct tokens *tokens);

static inline struct word token_text(const struct tokens *tokens, uint32_t t) {
    return tokens->table.words.items[tokens->at[t].word];
}

// The offset just past a token.
static inline uint32_t token_stop(const struct tokens *tokens, uint32_t t) {
    return tokens->at[t].start + token_text(tokens, t).len;
}

// The token after `t`, or after the group that it opens.
static inline uint32_t token_skip(const struct tokens *tokens, uint32_t t) {
    return (tokens->at[t].partner > t ? tokens->at[t].partner : t) + 1;
}

// Whether `t` is the given bracket and has a partner after it.
static inline bool token_opens(const struct tokens *tokens, uint32_t t, uint32_t bracket) {
    return tokens->at[t].word == bracket && tokens->at[t].partner > t;
}

bool token_is(const struct tokens *tokens, uint32_t t, const char *spelling);
// The first `word` in [t, end) outside any group, or `end`.
uint32_t token_find(const struct tokens *tokens, uint32_t t, uint32_t end, uint32_t word);
// The first token that starts at or after a byte.
uint32_t token_at_offset(const struct tokens *tokens, uint32_t offset);
// The text of a directive after its name, if it has that name; else NULL.
const char *directive_rest(const struct tokens *tokens, uint32_t t, const char *name);
