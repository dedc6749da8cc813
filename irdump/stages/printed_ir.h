// Picks the IR out of all that a compiler printed. The log is cut into lines in place.
#pragma once

#include "common/base/strbuf.h"

// Adds the LLVM IR: the last whole module, or else the single functions.
void extract_llvm_ir(char *log, struct strbuf *out);
// Adds the states of machine IR, in the form that parse_mir() reads, without those that repeat.
void extract_machine_ir(char *log, struct strbuf *out);
