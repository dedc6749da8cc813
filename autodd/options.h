// autodd's command line.
#pragma once

#include "autodd/testers/local/oracle.h"
#include "common/options/table.h"

struct options {
    const char *input, *output, *json, *report, *project, *test_script, *language, *kernel;
    struct strlist inputs;       // `input` is the first
    struct strlist after_dashes; // a command, or flags
    struct failure_spec failure;
    struct strlist arguments; // all of them
    const char *slurm;
    int jobs;                      // 0 with --slurm: as many as one srun gives
    int simulated_jobs;            // for benchmarks, from $KERF_SIMULATED_JOBS; see testers/simulated
    int simulated_seconds;         // likewise, from $KERF_SIMULATED_SECONDS
    const char *simulated_records; // likewise, from $KERF_SIMULATED_RECORDS
    double time_limit;             // 0: none
    bool nvrtc, standalone, to_ptx, resume, keep_flags, no_libclang, quiet, trace;
};

// Returns OPTIONS_READY, or the status to exit with after printing the help or an error.
int options_parse(struct options *options, int argc, char **argv);
void options_release(struct options *options);
