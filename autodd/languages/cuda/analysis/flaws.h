// Missing returns and endless loops, as far as tokens tell. No compiler warns of the second, and one that
// crashes may never get to the first.
#pragma once

#include "autodd/model/language.h"
#include "common/syntax/outline.h"

// For struct language.
void visit_cuda_flaws(const char *text, size_t len, flaw_visitor *visit, void *context);
// Whether a function's type, which is not deduced, asks for a value.
bool owes_a_value(const struct tokens *tokens, const struct node *function);
