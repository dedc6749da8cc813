// The text that clang is given. libclang does not list instantiations, so a probe goes at the start of each
// template's body: a declaration that draws a warning when, and only when, the body is instantiated. Launch
// configurations are blanked out, so that the text parses as plain C++ whatever the versions of clang and
// CUDA.
#pragma once

#include "common/base/strbuf.h"
#include "common/base/vec.h"

#include <stdint.h>

// What is left of the keyword of an asm statement with operands.
#define ASM_MARKER "0uL"

// Declares what the probes use.
extern const char probe_prelude[];

struct probed_text {
    struct strbuf text;
    VEC(uint32_t) braces; // offsets in the original, in order; a probe follows each
};

void probes_insert(struct probed_text *probed, const char *text, size_t len);
void probes_release(struct probed_text *probed);
// Turns an offset in the probed text into one in the original. Inside a probe, that is its brace.
uint32_t probes_locate(const struct probed_text *probed, uint32_t offset, bool *is_in_probe);
