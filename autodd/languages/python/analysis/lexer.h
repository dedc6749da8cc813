// Python's tokens, for counting them and for finding what the syntax tree leaves out. It accepts any bytes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum py_token_kind { PY_WORD, PY_NUMBER, PY_STRING, PY_OPERATOR, PY_COMMENT };

struct py_token {
    uint32_t start, end; // in bytes
    uint8_t kind;
    bool starts_line; // a logical one; a comment does if it stands alone outside brackets
};

// Set `text`, `at` and `end`, and zero the rest.
struct py_lexer {
    const char *text;
    uint32_t at, end, depth;
    bool inside_line;
};

// An f-string is one token.
bool py_lex(struct py_lexer *lexer, struct py_token *token);
// Comments aside.
size_t py_count_tokens(const char *text, size_t len);
uint32_t py_word_length(const char *text);
bool py_would_fuse(char left, char right);
