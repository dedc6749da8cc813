// What one run of a command, or of some of nvcc's steps, did.
#pragma once

#include <stdint.h>

#include "common/base/process.h"
#include "common/base/vec.h"

// One of nvcc's steps, such as the second run of cicc.
struct step_name {
    char tool[32]; // empty when unknown
    int repeat;
};

struct step_mark {
    size_t offset; // in the output, where the step began
    struct step_name name;
};

// A zeroed one is empty.
struct observation {
    enum process_end end;
    int status;            // as a shell reports it
    struct strbuf output;  // both streams
    struct strbuf printed; // a program's stdout alone
    bool truncated;        // the middle of the output is gone
    VEC(struct step_mark) steps;
    char culprit[16]; // after a limit
    double seconds, cpu_seconds;
    size_t peak_memory;
    uint64_t fingerprint; // of the program that a cheap build made, or 0; see fingerprint.h
};

void observation_release(struct observation *observation);

void observation_begin_step(struct observation *observation, const char *tool);
// Adds a finished child. With `verbose`, the lines of `nvcc -v` become step marks.
void observation_add(struct observation *observation, const struct process_result *result, bool verbose);
// Adds the steps of another, and takes on how they ended.
void observation_add_steps(struct observation *observation, const struct observation *more);
// The step that printed the byte at `offset`; past the end, the last step.
struct step_name observation_step_at(const struct observation *observation, size_t offset);

static inline bool observation_finished(const struct observation *observation) {
    return observation->end == PROCESS_EXITED || observation->end == PROCESS_SIGNALED;
}

static inline bool observation_succeeded(const struct observation *observation) {
    return observation->end == PROCESS_EXITED && observation->status == 0;
}
