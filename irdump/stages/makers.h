// The artifacts that cost another run of a tool. Each is a function from a target to a text.
#pragma once

#include "irdump/dump/dump.h"

// UNSUPPORTED is remembered in the manifest; trouble that the user may put right is not.
enum outcome { MADE, UNSUPPORTED, TROUBLE };

// What an artifact is made from.
enum ground { FROM_FATBIN, FROM_COMPILER, FROM_CUBIN, FROM_PTX };

struct maker {
    enum artifact artifact;
    enum ground ground;
    const char *file;
    enum outcome (*make)(const struct dump *dump, const struct target *target, struct strbuf *out,
                         struct error *error);
};

// The slowest first. The last has no file.
extern const struct maker makers[];

// Of a module, which may be huge, only the kernels that are chosen or that ran are disassembled.
// This is the target where that leaves some out, and otherwise NULL.
const struct target *part_of(const struct dump *dump, const struct target *target);
