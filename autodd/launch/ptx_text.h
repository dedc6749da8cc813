// What reducing a launch asks of its PTX.
#pragma once

#include "common/base/strbuf.h"

// Without comments, debugging information and the other kernels, and with one statement on a line.
void ptx_add_tidied(const char *ptx, const char *kernel, struct strbuf *out);
// With line information that points each instruction at its own line of the text, in a file of that name.
void ptx_add_with_lines(const char *ptx, const char *name, struct strbuf *out);
// How many registers are read before the text first writes them.
size_t ptx_count_unset(const char *ptx);
