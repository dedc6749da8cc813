#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/reference/element.h"
#include "kernels/reference/group.h"
#include "kernels/reference/operands.h"

// FP8 weights are scaled up before rounding, or most would flush to zero.
enum { FP8_WEIGHT_SCALE = 256 };

struct forward_results {
    double *out, *lse;
};

// Fills in scores[key][row], with -inf where the key is hidden.
static void compute_scores(const struct group *group, double *scores) {
    const kerf_attn_problem *problem = &group->input->problem;
    // qv continues its query, and the value its key.
    bool has_qv = problem->features & KERF_ATTN_QV;
    int dim = problem->head_dim + (has_qv ? problem->head_dim_v : 0);
    double(*queries)[2 * REF_MAX_DIM] = xmalloc(group->count * sizeof *queries), key_values[2 * REF_MAX_DIM];
    for (int i = 0; i < group->count; i++) {
        load_query(group->input, group->rows[i], queries[i]);
        if (has_qv)
            load_qv(group->input, group->rows[i], queries[i] + problem->head_dim);
    }
    for (int32_t key = 0; key < group->seq_k; key++) {
        bool loaded = false;
        for (int i = 0; i < group->count; i++, scores++) {
            *scores = -INFINITY;
            if (!group_sees(group, group->rows[i], key))
                continue;
            struct ref_row row = {group->batch, group->kv_head, key};
            if (!loaded)
                load_key(group->input, row, key_values);
            if (!loaded && has_qv)
                load_value(group->input, row, key_values + problem->head_dim);
            loaded = true;
            *scores =
                group_score(group, group->rows[i], key, vector_dot(queries[i], key_values, dim), NULL).logit;
        }
    }
    free(queries);
}

static double round_weight(const struct group *group, double weight) {
    if (group->precision == REF_NAIVE && group->input->problem.dtype == KERF_FP8_E4M3)
        return element_round(KERF_FP8_E4M3, weight * FP8_WEIGHT_SCALE) / FP8_WEIGHT_SCALE;
    return group_round(group, weight);
}

// Turns one row's scores into its weights, and returns its log-sum-exp.
static double softmax_row(const struct group *group, int row, double *scores) {
    struct ref_row query = group->rows[row];
    const float *sinks = group->input->args.sinks;
    size_t end = (size_t)group->seq_k * group->count;
    double sink = sinks ? sinks[query.head] : -INFINITY, max = sink;
    for (size_t at = row; at < end; at += group->count)
        max = scores[at] > max ? scores[at] : max;
    double sum = sinks ? exp(sink - max) : 0;
    for (size_t at = row; at < end; at += group->count) {
        scores[at] = scores[at] == -INFINITY ? 0 : exp(scores[at] - max);
        sum += scores[at];
    }
    int32_t key = 0;
    for (size_t at = row; at < end; at += group->count, key++)
        if (scores[at] != 0)
            scores[at] = round_weight(group, scores[at]) * group_dropout_factor(group, query, key) / sum;
    return sum == 0 ? -INFINITY : max + log(sum);
}

static void mix_values(const struct group *group, const double *weights, double *out) {
    int dim = group->input->problem.head_dim_v;
    double values[REF_MAX_DIM];
    memset(out, 0, sizeof *out * group->count * dim);
    for (int32_t key = 0; key < group->seq_k; key++) {
        bool loaded = false;
        for (size_t i = 0; i < (size_t)group->count; i++, weights++) {
            if (*weights == 0)
                continue;
            if (!loaded)
                load_value(group->input, (struct ref_row){group->batch, group->kv_head, key}, values);
            loaded = true;
            vector_add_scaled(out + i * dim, *weights, values, dim);
        }
    }
    group_round_all(group, out, (size_t)group->count * dim);
}

static void forward_group(const struct group *group, void *context) {
    struct forward_results *results = context;
    double *scores = xmalloc(sizeof *scores * ((size_t)group->seq_k * group->count + 1));
    compute_scores(group, scores);
    for (int row = 0; row < group->count; row++)
        results->lse[group->first + row] = softmax_row(group, row, scores);
    mix_values(group, scores, results->out + group->first * group->input->problem.head_dim_v);
    free(scores);
}

void ref_forward(const struct ref_request *queries, double *out, double *lse) {
    for_each_group(queries, false, forward_group, &(struct forward_results){out, lse});
}
