// Runs a target's device compiler again with LLVM's debugging options. NVIDIA documents none of them and a
// wrong one may be ignored in silence, so callers judge by what comes back.
#pragma once

#include "irdump/dump/dump.h"

struct replay {
    const char *const *optimizer_options; // each list ends with NULL, and may be NULL
    const char *const *codegen_options;
    bool time_trace;
};

struct replay_result {
    char *dir; // private; goes when the result is released
    char *ptx_path, *trace_path;
    struct strbuf log; // all that the compiler printed
    bool passed;
};

// Whether the commands in the manifest may run here and would see the same input.
bool replay_is_possible(const struct dump *dump, const struct target *target, struct error *error);
// Safe on several threads at once. False if the compiler did not start. Release the result either way.
bool replay_run(const struct dump *dump, const struct target *target, const struct replay *replay,
                struct replay_result *result, struct error *error);
void replay_result_release(struct replay_result *result);
