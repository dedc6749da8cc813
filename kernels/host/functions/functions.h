// The user's score and mask functions. Equal ones are kept once, for the life of the process, like their
// kernels.
#pragma once

#include <kerf/attention.h>

#include "kernels/host/spec.h"

struct functions {
    kerf_attn_functions given; // a copy, which a normalized problem points to
    char *source;              // defines user_score() and user_mask()
    int id;                    // positive, and from the source, so that a kernel's name lasts
    bool has_gradients;
    bool mask_reads_batch, mask_reads_head;
    struct functions *next;
};

// Checks the problem's functions, and points it at their lasting copy, or at NULL if there are none.
bool functions_normalize(kerf_attn_problem *problem, struct error *error);
const struct functions *functions_with_id(int id);
// Sets the fields that follow from the functions.
void functions_describe(const kerf_attn_problem *problem, struct kernel_spec *spec);

// These take a normalized problem.
static inline const struct functions *functions_of(const kerf_attn_problem *problem) {
    return (const struct functions *)problem->functions;
}

static inline bool has_mask_function(const kerf_attn_problem *problem) {
    return problem->functions && problem->functions->mask;
}

static inline bool has_extra_gradients(const kerf_attn_problem *problem) {
    return problem->features & KERF_ATTN_BACKWARD && problem->functions &&
           functions_of(problem)->has_gradients;
}
