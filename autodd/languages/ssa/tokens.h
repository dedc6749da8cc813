// The tokens of LLVM IR and MLIR, with their brackets matched. Any bytes are accepted.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

enum ir_syntax { IR_LLVM, IR_MLIR };

// Punctuation is its own kind, and a name's kind is its sigil: % @ ! # ^ or $.
enum { IR_WORD = 'w', IR_NUMBER = '0', IR_STRING = '"', IR_ARROW = 'r', IR_OTHER = '?' };

struct ir_token {
    uint32_t start, stop; // bytes
    uint32_t partner;     // of a bracket
    char kind;
    bool starts_line;
    // These come from the parse.
    bool opens_region;
    bool holds;    // this use is a reason for its name to stay
    uint32_t op;   // the innermost
    uint32_t name; // that it defines or uses
    uint32_t type; // the first token of the type that is written for this MLIR operand alone
};

// Tokens [first, end), or bytes where it says so.
struct ir_span {
    uint32_t first, end;
};
typedef VEC(struct ir_span) ir_span_vec;
typedef VEC(uint32_t) ir_index_vec;

// at[1] to at[end - 1] are the tokens. One of kind 0 comes before them, and a few after.
struct ir_tokens {
    const char *text;
    struct ir_token *at;
    uint32_t end;
    ir_span_vec comments; // bytes
    bool is_balanced;
};

// `text` ends with a NUL, and outlives the tokens.
struct ir_tokens ir_tokens_read(enum ir_syntax syntax, const char *text);
void ir_tokens_release(struct ir_tokens *tokens);

static inline const char *ir_text(const struct ir_tokens *tokens, uint32_t t) {
    return tokens->text + tokens->at[t].start;
}

// The bytes from the start of token `first` to the end of the last one.
static inline int ir_len(const struct ir_tokens *tokens, uint32_t first, uint32_t end) {
    return first < end ? (int)(tokens->at[end - 1].stop - tokens->at[first].start) : 0;
}

// The arguments for "%.*s".
#define IR_PRINT(tokens, first, end) ir_len(tokens, first, end), ir_text(tokens, first)

// The token after `t`, or after the group that it opens.
static inline uint32_t ir_skip(const struct ir_tokens *tokens, uint32_t t) {
    return (tokens->at[t].partner > t ? tokens->at[t].partner : t) + 1;
}

// Whether the token is one of these words, which stand a space apart.
bool ir_is(const struct ir_tokens *tokens, uint32_t t, const char *words);
// Whether one of them is a part of the token.
bool ir_contains(const struct ir_tokens *tokens, uint32_t t, const char *words);
// The first token of a kind in [first, end) outside any brackets that open there, or 0.
uint32_t ir_find(const struct ir_tokens *tokens, uint32_t first, uint32_t end, char kind);
// The items of a comma list, which replace those in `items`.
void ir_split(const struct ir_tokens *tokens, uint32_t first, uint32_t end, ir_span_vec *items);
// The same for the list in the brackets that start at `open`.
void ir_split_group(const struct ir_tokens *tokens, uint32_t open, ir_span_vec *items);
