// Why a kernel spills, how many registers it would need, and where that costs most.
#pragma once

#include "common/toolchain/ptxas_log.h"
#include "irdump/analysis/pressure.h"

// What the dump has; any may be NULL or empty.
struct evidence {
    const struct listing *ptx, *sass;
    const struct ptxas_log *log;
    const struct ptxas_log *unbound; // of a run without limits on registers
    struct ptx_text cubin;
};

enum spill_cause {
    CAUSE_LAUNCH_BOUND,
    CAUSE_MAXRREGCOUNT,
    CAUSE_MAXNREG,
    CAUSE_SETMAXNREG,
    CAUSE_HARDWARE,
    CAUSE_PTXAS, // its own choice
    CAUSE_COUNT,
};
extern const char *const cause_names[CAUSE_COUNT];

struct spill_report {
    enum spill_cause cause;
    int limit, wanted; // registers; `wanted` is 0 when unknown
    bool is_exact;     // ptxas takes that many without the limit; otherwise it is the values at the peak
    struct pressure pressure;
};

// Also adds all that to `message`, as the rest of a sentence and some more.
void spills_explain(struct spill_report *report, const struct evidence *evidence, const struct kernel *kernel,
                    struct strbuf *message);
