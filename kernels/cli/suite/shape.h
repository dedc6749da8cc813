// What a case comes to once its defaults and lengths are worked out. No tensor is made yet.
#pragma once

#include "kernels/cli/suite/case.h"

struct shape {
    kerf_attn_problem problem; // with the defaults filled in, and no tuning
    int32_t batch, seq_q, seq_k, total_q, total_k;
    int32_t *lens_q, *lens_k; // by sequence; lens_k counts the appended keys
};

// Refuses only what no data can be made for. The library judges the rest.
bool shape_init(struct shape *shape, const struct attn_case *c, struct error *error);
void shape_release(struct shape *shape);

// Of one sequence in a cache.
int32_t left_padding(const struct attn_case *c, int32_t batch);
int32_t appended_keys(const struct attn_case *c, int32_t batch);
int32_t pages_used(const struct shape *shape, const struct attn_case *c, int32_t batch);

// `second` may be NULL. The caller frees the result.
char *join_tunings(const char *first, const char *second);
// Makes the tuning part of the case's words.
bool case_add_tuning(struct attn_case *c, const char *tuning, struct error *error);
// How many of `blocks` the case's selection keeps.
int32_t kept_blocks(const struct attn_case *c, int32_t blocks);
// The run whose out and lse a backward problem reads.
kerf_attn_problem forward_problem_of(kerf_attn_problem problem);
