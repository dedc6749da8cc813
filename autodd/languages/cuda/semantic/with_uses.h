// Removes a declaration together with whatever uses it.
#pragma once

#include "autodd/languages/cuda/draft.h"

// The innermost node around a token that can go by itself, or 0.
uint32_t removable_around(const struct pass_context *c, uint32_t t);
// Drafts the removal of a node, of the statements and declarations that use it, and so on. Returns the
// chance that the rest compiles, or 0, with nothing drafted, if they are too many.
float draft_delete_with_uses(struct pass_context *c, uint32_t n);
// Ends such a draft. With fewer uses it is a new edit, since the one that mattered may be gone.
void draft_emit_with_uses(struct pass_context *c, uint32_t anchor, float compiles);
