// Checking a kerf_attn_problem.
#pragma once

#include <kerf/attention.h>

#include "common/base/error.h"

// Keeps positions, packed rows and open windows within an int.
enum { MAX_SEQUENCE = 1 << 26 };

// Copies a caller's struct, which starts with its size, into today's. Fields that it lacks become 0.
bool sized_struct_copy(void *to, size_t to_size, size_t first_size, const void *from, const char *name,
                       struct error *error);

// Validates `given` and fills in every default. A causal problem gets window_right = 0.
kerf_status problem_normalize(const kerf_attn_problem *given, kerf_attn_problem *problem,
                              struct error *error);

static inline bool problem_has(const kerf_attn_problem *problem, uint64_t features) {
    return (problem->features & features) != 0;
}

// The rows of one sequence that share a KV head.
static inline int64_t problem_rows(const kerf_attn_problem *problem, int seq_q) {
    return (int64_t)seq_q * (problem->heads / problem->kv_heads);
}

static inline bool problem_has_few_queries(const kerf_attn_problem *problem) {
    return problem->max_seq_k / 4 >= problem->max_seq_q;
}

static inline bool problem_has_lengths_on_device(const kerf_attn_problem *problem) {
    return problem_has(problem, KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K | KERF_ATTN_CACHE);
}
