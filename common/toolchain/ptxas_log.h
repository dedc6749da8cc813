// What `ptxas -v` says of each function, alone or in the log of nvcc or NVRTC.
#pragma once

#include "common/base/strmap.h"
#include "common/base/vec.h"

// A figure that the log does not give is -1.
struct ptxas_function {
    int registers, shared_bytes, stack_bytes, spill_store_bytes, spill_load_bytes;
    const char *serialized; // "wgmma.mma_async instructions are serialized due to ...", or NULL
};

struct ptxas_log {
    VEC(struct ptxas_function) functions;
    struct strmap index;
    struct arena arena;
};

void ptxas_log_read(struct ptxas_log *log, const char *text);
void ptxas_log_release(struct ptxas_log *log);
// By mangled name. NULL when the log does not mention it.
const struct ptxas_function *ptxas_log_find(const struct ptxas_log *log, const char *name);
// Whether a line holds only what -v adds, and no warning or advice.
bool ptxas_log_is_figures(const char *line);
