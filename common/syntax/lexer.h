// A tolerant lexer for CUDA C++ and PTX. It accepts any bytes and loses none: the lexemes of a text, joined,
// are that text.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum lexer_language { LANGUAGE_CUDA, LANGUAGE_PTX };

enum lexeme_kind {
    LEXEME_SPACE,   // also a byte order mark, and a backslash that joins lines
    LEXEME_COMMENT, // without the line's end
    LEXEME_WORD,    // in PTX also .directives, %registers and whole.opcodes
    LEXEME_NUMBER,
    LEXEME_STRING,
    LEXEME_CHARACTER,
    LEXEME_PUNCTUATION, // also any stray byte
};

struct lexeme {
    enum lexeme_kind kind;
    size_t len;
};

// Set the first three fields and zero the rest.
struct lexer {
    enum lexer_language language;
    const char *at, *end;
    bool no_comment_end, no_raw_string_end; // searches that failed once are not repeated
    const char *no_quote_end_before[2];
};

// Reads the lexeme at lexer->at and moves past it. Returns false at the end.
bool lexer_next(struct lexer *lexer, struct lexeme *lexeme);

// Where the name starts in a preprocessor line whose '#' is at `hash`.
const char *directive_name(const char *hash, const char *end);

// The size of a program: its C++ lexemes other than spaces and comments. PTX is measured the same way.
size_t count_tokens(const char *text, size_t len);

// Whether a C++ lexeme that ends with `left` needs a space before one that starts with `right`.
bool lexemes_would_fuse(char left, char right);
