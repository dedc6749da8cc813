// A kernel family: one device source with the host code that configures and launches it.
// Every `problem` here has been through problem_normalize().
#pragma once

#include <kerf/attention.h>

#include "kernels/device/shared/params.h"
#include "kernels/host/gpu.h"
#include "kernels/host/spec.h"

enum { MAX_HELPER_KERNELS = 5 };

// One run, validated. The plan's GPU is current.
struct run {
    const struct kerf_attn_plan *plan;
    const kerf_attn_args *args; // of today's size, with defaults filled in and packed QKV taken apart
    struct attention_params params;
    char *workspace; // 256-byte aligned
    cu_stream stream;
};

struct kernel_family {
    const char *source;                                             // below kernels/device
    const char *helpers[MAX_HELPER_KERNELS];                        // kernels in that file beside KERNEL_NAME
    bool (*has_helper)(const struct kernel_spec *spec, int helper); // NULL: always

    // The gate: whether this family can take the problem, and if not, why. NULL for one that only assists.
    bool (*accepts)(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not);
    // Optional: whether it leaves a problem that it accepts to a later family, if there is one.
    bool (*is_slow)(const kerf_attn_problem *problem, const struct gpu *gpu);
    // Sets the CHOICE and LAUNCH fields to their defaults. It may round the head sizes further.
    void (*choose)(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec);
    // Runs after tuning: checks the choices and sets the DERIVED fields.
    bool (*complete)(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                     struct error *error);

    size_t (*workspace_bytes)(const struct kerf_attn_plan *plan);
    kerf_status (*launch)(const struct run *run, struct error *error);
};

const struct kernel_family *family_of(enum kernel_kind kind);

// Picks the family and the whole spec, and logs why. Needs no GPU: see gpu_describe().
// $KERF_KERNEL names a family to prefer; problem->tuning can demand one.
kerf_status family_select(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                          struct error *error);

// Rounds a part of the workspace up, so that the next is aligned too.
static inline size_t workspace_round(size_t bytes) {
    return (bytes + 255) & ~(size_t)255;
}
