// Cheap builds of a CUDA program. Most edits change only device code, so only nvcc's steps for that are run,
// and their fatbin takes the place of the old one in a program that was linked before.
#pragma once

#include "autodd/testers/local/detour.h"
#include "autodd/testers/local/poison.h"
#include "autodd/testers/local/worker.h"

// Any number of threads may share one.
struct rebuild;

// `argv` is an nvcc command that makes a program, whose steps keep their files in `dir`. NULL if the steps
// cannot be run one by one.
struct rebuild *rebuild_create(const struct strlist *argv, const char *dir, const struct worker *worker);
void rebuild_free(struct rebuild *rebuild); // accepts NULL

// Has clang compile the host's side, which with precompiled headers takes a fraction of nvcc's time. `clang`
// names the file but no output; an empty one goes back to nvcc. No build may be running.
void rebuild_set_host_compiler(struct rebuild *rebuild, const struct strlist *clang);

struct rebuild_order {
    const char *text; // which is staged
    size_t len;
    const char *program; // where to put it, from the working folder
    // These alter the PTX, which is that of an earlier build if the sandbox holds one.
    enum poison poison;
    struct detour detour;
    bool reuse_host;
    bool has_spare_core;   // on which the host's front end may run beside the device's steps
    uint64_t *fingerprint; // unless NULL, becomes that of the code in the program, or stays 0
    struct limits limits;
};

bool rebuild_run(struct rebuild *rebuild, struct worker *worker, const struct rebuild_order *order,
                 struct observation *observation);
// After a build: whether nvcc too accepts the host's side. clang's has the input's includes, even if they are
// gone.
bool rebuild_check_host(struct rebuild *rebuild, struct worker *worker, struct limits limits,
                        struct observation *observation);
// False if the device code of the worker's last build has no shared memory.
bool rebuild_may_share_memory(const struct rebuild *rebuild, const struct worker *worker);
