#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/reference/element.h"
#include "kernels/reference/group.h"
#include "kernels/reference/operands.h"

struct query_state {
    struct ref_row at;
    double q[REF_MAX_DIM], dout[REF_MAX_DIM];
    double lse;
    double delta; // dout . out, the weighted mean of the weights' gradients, less dlse
};

struct key_state {
    int32_t row;
    double k[REF_MAX_DIM], v[REF_MAX_DIM];
};

// What one query and one key add to the gradients.
struct pair {
    double weight, dot, logit_gradient, dot_gradient;
};

struct key_results {
    double *dk, *dv;
};

static void load_query_state(const struct ref_input *input, struct ref_row at, struct query_state *query) {
    const kerf_attn_args *args = &input->args;
    int dim = input->problem.head_dim_v;
    double out[REF_MAX_DIM];
    query->at = at;
    load_query(input, at, query->q);
    load_out_gradient(input, at, query->dout);
    elements_load(input->problem.out_dtype, args->out.data, ref_query_offset(input, &args->out, at), out,
                  dim);
    query->delta = vector_dot(query->dout, out, dim);
    if (input->out_error != 0) {
        for (int i = 0; i < dim; i++)
            out[i] *= query->dout[i];
        query->delta += input->out_error * sqrt(vector_dot(out, out, dim));
    }
    query->lse = args->lse[ref_lse_offset(input, at)];
    if (args->dlse && query->lse != -INFINITY)
        query->delta -= args->dlse[ref_lse_offset(input, at)];
}

static void load_key_state(const struct group *group, int32_t row, struct key_state *key) {
    struct ref_row at = {group->batch, group->kv_head, row};
    key->row = row;
    load_key(group->input, at, key->k);
    load_value(group->input, at, key->v);
}

static struct pair differentiate(const struct group *group, const struct query_state *query,
                                 const struct key_state *key) {
    const kerf_attn_problem *problem = &group->input->problem;
    double dot = vector_dot(query->q, key->k, problem->head_dim);
    struct score score = group_score(group, query->at, key->row, dot, NULL);
    if (score.logit == -INFINITY)
        return (struct pair){0};
    double weight = group_round(group, exp(score.logit - query->lse));
    double kept = group_dropout_factor(group, query->at, key->row);
    double weight_gradient = kept * group_round(group, vector_dot(query->dout, key->v, problem->head_dim_v));
    double logit_gradient = group_round(group, weight * (weight_gradient - query->delta));
    return (struct pair){weight * kept, dot, logit_gradient, logit_gradient * score.slope};
}

static void query_gradients(const struct group *group, void *results) {
    size_t dim = group->input->problem.head_dim, count = group->count;
    double *dq = memset((double *)results + group->first * dim, 0, sizeof *dq * count * dim);
    struct query_state *queries = xmalloc(count * sizeof *queries);
    struct key_state key = {.row = -1};
    for (size_t i = 0; i < count; i++)
        load_query_state(group->input, group->rows[i], &queries[i]);
    for (int32_t row = 0; row < group->seq_k; row++) {
        for (size_t i = 0; i < count; i++) {
            if (!group_sees(group, group->rows[i], row))
                continue;
            if (key.row != row)
                load_key_state(group, row, &key);
            vector_add_scaled(dq + i * dim, differentiate(group, &queries[i], &key).dot_gradient, key.k, dim);
        }
    }
    group_round_all(group, dq, count * dim);
    free(queries);
}

static void add_query_to_keys(const struct group *group, struct ref_row at, const struct key_state *keys,
                              struct key_results sums) {
    size_t dim = group->input->problem.head_dim, dim_v = group->input->problem.head_dim_v;
    struct query_state query;
    bool loaded = false;
    for (size_t i = 0; i < (size_t)group->count; i++) {
        if (!group_sees(group, at, keys[i].row))
            continue;
        if (!loaded)
            load_query_state(group->input, at, &query);
        loaded = true;
        struct pair pair = differentiate(group, &query, &keys[i]);
        vector_add_scaled(sums.dk + i * dim, pair.dot_gradient, query.q, dim);
        vector_add_scaled(sums.dv + i * dim_v, pair.weight, query.dout, dim_v);
    }
}

static void key_gradients(const struct group *group, void *context) {
    const kerf_attn_problem *problem = &group->input->problem;
    const struct key_results *results = context;
    size_t dim = problem->head_dim, dim_v = problem->head_dim_v, count = group->count;
    struct key_results sums = {results->dk + group->first * dim, results->dv + group->first * dim_v};
    memset(sums.dk, 0, sizeof(double) * count * dim);
    memset(sums.dv, 0, sizeof(double) * count * dim_v);
    struct key_state *keys = xmalloc(count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        load_key_state(group, group->rows[i].row, &keys[i]);
    int32_t heads_per_kv = problem->heads / problem->kv_heads;
    for (int32_t head = group->kv_head * heads_per_kv; head < (group->kv_head + 1) * heads_per_kv; head++)
        for (int32_t row = 0; row < group->seq_q; row++)
            add_query_to_keys(group, (struct ref_row){group->batch, head, row}, keys, sums);
    group_round_all(group, sums.dk, count * dim);
    group_round_all(group, sums.dv, count * dim_v);
    free(keys);
}

static void extra_gradients(const struct group *group, void *context) {
    struct ref_sums *sums = context;
    struct query_state query;
    struct key_state key;
    for (const struct ref_row *at = group->rows; at < group->rows + group->count; at++) {
        load_query_state(group->input, *at, &query);
        for (int32_t row = 0; row < group->seq_k; row++) {
            if (!group_sees(group, *at, row))
                continue;
            load_key_state(group, row, &key);
            struct pair pair = differentiate(group, &query, &key);
            sums->factor = pair.logit_gradient;
            if (sums->factor != 0)
                group_score(group, *at, row, pair.dot, sums);
        }
    }
}

void ref_extra_gradients(const struct ref_request *all_queries, const struct ref_sums *sums) {
    struct ref_request in_turn = *all_queries;
    struct ref_sums scaled = *sums;
    in_turn.threads = 1;
    for_each_group(&in_turn, false, extra_gradients, &scaled);
}

void ref_query_gradients(const struct ref_request *queries, double *dq) {
    for_each_group(queries, false, query_gradients, dq);
}

void ref_key_gradients(const struct ref_request *keys, double *dk, double *dv) {
    for_each_group(keys, true, key_gradients, &(struct key_results){dk, dv});
}

void ref_sink_gradients(const struct ref_input *input, double *dsinks) {
    struct query_state query;
    for (int32_t head = 0; head < input->problem.heads; head++) {
        dsinks[head] = 0;
        for (int32_t batch = 0; batch < input->args.batch; batch++) {
            for (int32_t row = 0; row < ref_query_count(input, batch); row++) {
                load_query_state(input, (struct ref_row){batch, head, row}, &query);
                dsinks[head] -= exp(input->args.sinks[head] - query.lse) * query.delta;
            }
        }
    }
}
