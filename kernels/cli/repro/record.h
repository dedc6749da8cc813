// What the library would ask of the driver for one run, written as calls of repro/harness.cuh.
#pragma once

#include "kernels/cli/suite/workload.h"
#include "kernels/host/gpu.h"

struct recording {
    struct strbuf source; // of the kernels
    struct strbuf calls;
    size_t workspace_bytes;
};

// Buffer i of the workload, and after them the workspace, is taken to lie at FAKE_BASE + i * FAKE_STEP.
#define FAKE_BASE 0x7e5a000000000000ULL
#define FAKE_STEP 0x10000000000ULL

// Needs no GPU. Replaces the driver's functions, so this process cannot use one afterwards.
bool record_run(const struct workload *work, const struct gpu *gpu, struct recording *recording,
                struct error *error);
void recording_release(struct recording *recording);

// As a string literal of hexadecimal digits, over several lines.
void add_hex_literal(struct strbuf *out, const void *bytes, size_t count);
