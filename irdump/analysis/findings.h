// What a kernel's author would want to be told, each tied to the source lines that cause it.
#pragma once

#include "irdump/analysis/spills.h"

enum finding_kind {
    FINDING_SPILL,
    FINDING_LOCAL,
    FINDING_DOUBLE,
    FINDING_WGMMA,
    FINDING_PRINTF,
    FINDING_COUNT
};
extern const char *const finding_names[FINDING_COUNT];

struct site {
    int file, line;
    int instructions;
};

struct finding {
    bool found;
    struct strbuf message;
    VEC(struct site) sites; // in source order
};

struct findings {
    struct finding of[FINDING_COUNT];
    struct spill_report spill;
};

// Covers the functions that the kernel calls too.
void findings_collect(struct findings *findings, const struct evidence *evidence,
                      const struct kernel *kernel);
void findings_release(struct findings *findings);
