// The statements of PTX, found from the shape of the tokens alone. Any text is accepted.
#pragma once

#include "common/syntax/ptx_instruction.h"
#include "common/syntax/tokens.h"

enum ptx_kind {
    PTX_SETTING, // .version, .target, .address_size, .pragma
    PTX_DEBUG,   // .loc, .file, .section
    PTX_FUNCTION,
    PTX_DECLARATION,
    PTX_LABEL,
    PTX_SCOPE, // braces inside a function
    PTX_INSTRUCTION,
};

// Statements come in preorder. Fields that name a token are 0 when there is none.
struct ptx_statement {
    enum ptx_kind kind;
    uint32_t first, end;
    uint32_t name;       // what it declares, or an instruction's opcode
    uint32_t parameters; // the ( after a function's name
    uint32_t body;       // a {
    uint32_t depth;      // 0 outside functions
};
typedef VEC(struct ptx_statement) ptx_statement_vec;

void ptx_outline_read(ptx_statement_vec *statements, const struct tokens *tokens);
// For ptx_instruction_read() and ptx_variable_read().
struct ptx_text ptx_statement_text(const struct tokens *tokens, const struct ptx_statement *statement);
bool ptx_is_kernel(const struct tokens *tokens, const struct ptx_statement *function);

// Cuts the text up to the next kernel's name. It needs no tokens, since a library may hold gigabytes of PTX.
bool ptx_next_kernel(struct ptx_text *text, struct ptx_text *name);
// The same for the kernel of that name. What is left starts with its parameters.
bool ptx_find_kernel(struct ptx_text *text, const char *name);
// The architecture in .target, such as sm_90a; empty if there is none.
struct ptx_text ptx_target(struct ptx_text text);

static inline bool ptx_is_directive(const struct tokens *tokens, uint32_t t) {
    return tokens->at[t].kind == TOKEN_NAME && tokens->text[tokens->at[t].start] == '.';
}
