// Kinds of preprocessor line.
#pragma once

#include "common/syntax/tokens.h"

enum conditional_role { CONDITIONAL_NONE, CONDITIONAL_IF, CONDITIONAL_ELSE, CONDITIONAL_END };

enum conditional_role conditional_role(const struct tokens *tokens, uint32_t t);
// A pragma that is about the declaration or loop after it.
bool is_attached_pragma(const struct tokens *tokens, uint32_t t);
// The first token of a pragma, in either spelling, that unrolls a loop at `t`; or 0.
uint32_t unroll_pragma_before(const struct tokens *tokens, uint32_t t);
bool is_line_marker(const struct tokens *tokens, uint32_t t);
// A pragma or a line marker: it declares nothing, and may go with the code around it.
bool is_inert_directive(const struct tokens *tokens, uint32_t t);
