// The parts of one PTX instruction or variable; ptx_outline.h finds the statements. Any text is accepted.
// SASS has the same form, "@!P0 LDG.E.128 R4, [R2.64] ;", so this reads that too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Points into the text that was read.
struct ptx_text {
    const char *at;
    size_t len;
};

struct ptx_instruction {
    struct ptx_text guard;    // "!%p1", or empty
    struct ptx_text opcode;   // with its modifiers: "ld.global.v4.f32"
    struct ptx_text operands; // all of them, without the semicolon
};

struct ptx_instruction ptx_instruction_read(const char *text, size_t len);

bool ptx_text_is(struct ptx_text text, const char *word);
// Cuts the first operand off a list. A vector or an address, with its brackets, is one operand.
bool ptx_next_operand(struct ptx_text *operands, struct ptx_text *operand);
// Cuts the first part off an opcode: "ld", then "global", and so on.
bool ptx_next_part(struct ptx_text *opcode, struct ptx_text *part);
// Cuts the first name off a text: a register, a label or a symbol.
bool ptx_next_name(struct ptx_text *text, struct ptx_text *name);

// Whether the opcode without its modifiers is one of some blank-separated words.
bool ptx_is_one_of(const struct ptx_instruction *instruction, const char *operations);
// "shared" also stands for "shared::cta".
bool ptx_has_modifier(const struct ptx_instruction *instruction, const char *modifier);
// 32 for "f32"; 0 for what is no plain type.
int ptx_type_bits(struct ptx_text type);

enum ptx_flow {
    PTX_GOES_ON,
    PTX_BRANCHES, // to the labels among its operands
    PTX_CALLS,
    PTX_LEAVES, // the function or the kernel
};

// Also says whether the next instruction may be the one to follow.
enum ptx_flow ptx_flow_of(const struct ptx_instruction *instruction, bool *may_go_on);

// ".shared .align 4 .b8 tile[96];" or ".reg .f32 %f<8>;".
struct ptx_variable {
    struct ptx_text space; // "shared"
    struct ptx_text name;
    int alignment;  // in bytes
    int bits;       // of one element
    int64_t count;  // of elements, or of registers in a family; 0 for an array without a bound
    bool is_family; // %f<8> declares %f0 to %f7
};

// False if the text declares no variable of a plain type. Of several, this reads the first.
bool ptx_variable_read(const char *text, size_t len, struct ptx_variable *variable);
