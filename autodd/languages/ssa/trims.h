// What can be trimmed from an operation without touching its operands: attributes, flags, metadata,
// locations, and the parts of types.
#pragma once

#include <xxhash.h>

#include "autodd/languages/ssa/passes.h"

enum scope {
    SCOPE_ANY,  // goes alone, with its kind, or with all others
    SCOPE_KIND, // alone or with its kind
    SCOPE_SAME, // only with its kind, which must agree
    SCOPE_SELF, // only alone
};

struct trim {
    uint64_t kind;
    struct ir_span span;
    enum scope scope;
    float prior;
    bool is_item;
    struct ir_span kept; // stays in its place
    const char *text;    // or this does
};
typedef VEC(struct trim) trim_vec;

static inline uint64_t kind_of(const struct ir_module *m, uint32_t first, uint32_t end) {
    return XXH3_64bits(ir_text(&m->tokens, first), (size_t)ir_len(&m->tokens, first, end));
}

void find_llvm_trims(const struct ir_module *m, uint32_t op, trim_vec *trims);
void find_mlir_trims(struct pass_context *c, uint32_t op, trim_vec *trims);
