// The parts of a function and of its calls, in LLVM IR and in both forms of MLIR.
#pragma once

#include "autodd/languages/ssa/module.h"

struct ir_function {
    uint32_t parameters;    // the parenthesis of their list; 0 for a generic function that has none
    uint32_t types;         // in MLIR's generic form, the parenthesis of the list of their types
    struct ir_span results; // their types, in MLIR without parentheses
    uint32_t arrow;         // before those
};

struct ir_function ir_function_of(const struct ir_module *m, uint32_t op);
// The parenthesis of the arguments if this use of a function is a call, or 0.
uint32_t ir_call_arguments(const struct ir_module *m, uint32_t use);
// Where LLVM IR writes a function's type at its use, as it does with typed pointers, the parenthesis of the
// parameters' types. Otherwise 0.
uint32_t ir_types_at_use(const struct ir_module *m, uint32_t use);
bool ir_is_called(const struct ir_module *m, uint32_t op);
// The token that says that no other file needs the function, or 0.
uint32_t ir_local_linkage(const struct ir_module *m, uint32_t op);
// Its name fixes its type.
bool ir_is_intrinsic(const struct ir_module *m, uint32_t op);
