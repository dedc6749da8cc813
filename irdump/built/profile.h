// A report of Nsight Compute: the kernels that ran, their cubins, and where their warps were when sampled.
// NVIDIA publishes the format with Nsight Compute, in extras/FileFormat.
#pragma once

#include "common/base/file.h"
#include "common/syntax/ptx_instruction.h"
#include "irdump/dump/dump.h"

enum { MOST_REASONS = 32 };

struct sample {
    uint64_t count, executed;
    uint64_t stalls[MOST_REASONS];
};

// All the launches of one kernel, summed.
struct profiled_kernel {
    const char *name;
    size_t module;
    int launches, threads, dynamic_shared_bytes; // the last two of its first launch
    uint64_t total;                              // of its samples
    struct sample *samples;                      // for each instruction
    size_t instructions;
    bool is_found; // in the dump
};

struct profiled_module {
    uint64_t id;
    struct ptx_text cubin;
};

struct profile {
    struct mapped_file file;
    struct arena arena;
    struct strlist reasons; // "long scoreboard"
    VEC(struct profiled_module) modules;
    VEC(struct profiled_kernel) kernels;
};

bool profile_is_one(const char *bytes, size_t size);
// Release the profile either way.
bool profile_read(struct profile *profile, const char *path, struct error *error);
void profile_release(struct profile *profile);

// The kernel of that name whose instructions are the cubin's, or NULL.
struct profiled_kernel *profile_find(const struct profile *profile, const char *name, struct ptx_text cubin);
// NULL where nothing was recorded.
const struct sample *profile_sample_at(const struct profiled_kernel *kernel, int address);
void sample_add(struct sample *sum, const struct sample *sample);
