// Tests under NVRTC, which runs in helper processes so that a crash or a hang costs only the helper.
#pragma once

#include "autodd/testers/local/worker.h"

// The first argument that makes autodd such a helper.
#define JIT_HELPER_FLAG "--nvrtc-helper"

// Compiles the worker's file, called `file`. With `reuse`, the helper stays for the next test.
void jit_compile(struct worker *worker, const struct strlist *options, const char *file, bool reuse,
                 struct limits limits, struct observation *observation);
void jit_stop(struct worker *worker);

// The helper's main function: compiles the file once for each byte on stdin. `options` ends in NULL.
int jit_serve(const char *file, const char *const *options);
