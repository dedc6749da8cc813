// Runs the steps of a compile, side by side where they do not need each other, and records them in the dump.
#pragma once

#include "irdump/dump/dump.h"
#include "irdump/stages/line_tables.h"

struct job {
    const char *name, *arch;
    struct strlist argv;
    const char *output;           // below the dump folder, or NULL
    const char *log;              // where what it prints is kept, below the dump folder, or NULL
    bool prints_output;           // its stdout is the output
    bool is_done;                 // a build has run it already
    enum line_tables line_tables; // of an output that is PTX
    VEC(size_t) needs;            // earlier jobs that must pass first
    size_t step;                  // set by jobs_run(): its index in the dump's steps
};

typedef VEC(struct job) job_list;

// Runs every job whose needs are met, even after a failure. What the compilers print goes to
// build/messages.txt. False only for trouble that is not the compile's, such as a full disk.
bool jobs_run(struct dump *dump, job_list *jobs, struct error *error);
bool job_passed(const struct dump *dump, const struct job *job);
void jobs_release(job_list *jobs);
