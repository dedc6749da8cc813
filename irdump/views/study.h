// A target's code with all that is known about it, for the commands that judge kernels.
#pragma once

#include "irdump/analysis/findings.h"
#include "irdump/views/view.h"

struct study {
    struct evidence evidence;
    const struct listing *code; // the SASS, or without it the PTX
    struct listing ptx, sass;
    struct ptxas_log log, unbound;
    struct strbuf cubin;
};

// Live ranges are always had for a kernel that spills. Release the study either way.
bool study_open(struct study *study, const struct view *view, bool with_live_ranges, struct error *error);
void study_release(struct study *study);

// The kernel's name, architecture and module or file on one line; and the same as the start of a report.
void print_kernel_heading(const struct view *view, const struct kernel *kernel, bool names_file);
json_t *kernel_report(const struct view *view, const struct kernel *kernel);
// Prints the classes after the total, then a row for each group from `first_group` on.
json_t *report_mix(struct printer *printer, const struct mix *mix, enum artifact stage, int indent,
                   enum opcode_group first_group);
// "62% long scoreboard, 20% wait".
void describe_stalls(const struct profile *profile, const struct sample *sample, struct strbuf *out);
// The samples of the whole function, and then of each loop with those inside it. The caller frees them.
struct sample *flow_samples(const struct flow *flow);
