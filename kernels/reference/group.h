// The unit of the reference's work: a few rows of one sequence and KV head, and the rules for their scores.
#pragma once

#include "kernels/reference/reference.h"

enum { GROUP_MAX_ROWS = 32 };

struct group {
    const struct ref_input *input;
    enum ref_precision precision;
    const struct ref_row *rows;
    size_t first; // the index of rows[0] in the request
    int count;
    int32_t batch, kv_head, seq_q, seq_k;
    bool *listed; // by key block, from block_indices; else NULL
};

// Splits the request into groups and computes them on its threads.
void for_each_group(const struct ref_request *request, bool rows_are_keys,
                    void (*compute)(const struct group *group, void *results), void *results);

bool group_sees(const struct group *group, struct ref_row query, int32_t key);

struct score {
    double logit;
    double slope; // of the logit against the dot product
};

// `sums` may be NULL.
struct score group_score(const struct group *group, struct ref_row query, int32_t key, double dot,
                         const struct ref_sums *sums);
// 0 for a dropped weight, else what makes up for the dropped ones.
double group_dropout_factor(const struct group *group, struct ref_row query, int32_t key);
// Rounds to the type of the output under REF_NAIVE.
double group_round(const struct group *group, double value);
void group_round_all(const struct group *group, double *values, size_t count);
