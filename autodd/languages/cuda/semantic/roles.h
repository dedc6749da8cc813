// The part that a declaration plays in a program, as far as its own text tells.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Whether it is defined outside the class or namespace that it belongs to.
bool is_qualified(const struct pass_context *c, const struct node *node);
// Whether another declaration has its name, in any scope that is not local.
bool has_namesake(const struct pass_context *c, uint32_t n);
bool is_overloaded(const struct pass_context *c, uint32_t n);
// Whether the calls that spell a function's name are sure to mean it.
bool is_the_callee(const struct pass_context *c, uint32_t function);
// Whether a member matters to its class even if nothing names it.
bool is_implicit_member(const struct pass_context *c, uint32_t n);
// Whether a compiler emits code for it even if nothing names it.
bool is_entry_point(const struct pass_context *c, uint32_t n);
// The next node in preorder that lies directly in the file, a namespace or a class; 0 at the end.
uint32_t next_item(const struct pass_context *c, uint32_t n);
