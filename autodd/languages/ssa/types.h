// Where types stand in the text. The parse uses these to give each value its type, as far as the text tells.
#pragma once

#include "autodd/languages/ssa/module.h"

#define LLVM_CONSTANT_OPCODES                                                                                \
    "getelementptr bitcast addrspacecast inttoptr ptrtoint trunc zext sext add sub mul shl xor splat "       \
    "blockaddress"

// The token after the type that starts at `t`, or `t` if none does.
uint32_t ir_type_end(const struct ir_module *m, uint32_t t);

// The types that an MLIR operation lists, without the parentheses around them.
struct ir_signature {
    struct ir_span inputs;  // after the colon
    struct ir_span outputs; // after an arrow or a "to", or before a "from"
    uint32_t colon, arrow;
};

struct ir_signature ir_signature_in(const struct ir_module *m, uint32_t first, uint32_t end);
// Whether a scalar, or the element of a shaped type, is a floating-point number.
bool mlir_is_float(const char *type);

// For the parse.
const char *ir_intern_type(struct ir_module *m, const char *text, size_t len);
// The type that starts at `t`, or NULL.
const char *ir_type_at(struct ir_module *m, uint32_t t);
uint32_t llvm_type_end(const struct ir_module *m, uint32_t t);
uint32_t mlir_type_end(const struct ir_module *m, uint32_t t);
void llvm_infer_types(struct ir_module *m);
void mlir_infer_types(struct ir_module *m, const struct strlist *corrections);
