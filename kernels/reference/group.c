#include "kernels/reference/group.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/parallel.h"
#include "common/base/vec.h"
#include "kernels/device/shared/dropout.h"
#include "kernels/reference/element.h"
#include "kernels/reference/operands.h"

struct batch_of_groups {
    VEC(struct group) groups;
    void (*compute)(const struct group *group, void *results);
    void *results;
};

static int64_t block_count(int32_t length, int32_t block) {
    return ((int64_t)length + block - 1) / block;
}

static bool *list_blocks(const struct group *group) {
    const kerf_attn_problem *problem = &group->input->problem;
    const kerf_attn_args *args = &group->input->args;
    int64_t blocks = block_count(group->seq_k, problem->sparse_block_k);
    int64_t first = ((int64_t)group->batch * problem->kv_heads + group->kv_head) * args->max_selected;
    bool *listed = xcalloc(blocks + 1, sizeof *listed);
    for (int64_t i = first; i < first + args->max_selected; i++)
        if (args->block_indices[i] >= 0 && args->block_indices[i] < blocks)
            listed[args->block_indices[i]] = true;
    return listed;
}

static void compute_group(void *context, size_t index) {
    struct batch_of_groups *batch = context;
    struct group *group = &batch->groups.items[index];
    if (group->input->problem.features & KERF_ATTN_BLOCK_INDICES)
        group->listed = list_blocks(group);
    batch->compute(group, batch->results);
    free(group->listed);
}

void for_each_group(const struct ref_request *request, bool rows_are_keys,
                    void (*compute)(const struct group *group, void *results), void *results) {
    const struct ref_input *input = request->input;
    int32_t heads_per_kv = rows_are_keys ? 1 : input->problem.heads / input->problem.kv_heads;
    struct batch_of_groups batch = {.compute = compute, .results = results};
    for (size_t i = 0; i < request->count; i++) {
        const struct ref_row *row = &request->rows[i];
        int32_t kv_head = row->head / heads_per_kv;
        struct group *last = batch.groups.len ? &vec_last(&batch.groups) : NULL;
        if (last && last->batch == row->batch && last->kv_head == kv_head && last->count < GROUP_MAX_ROWS) {
            last->count++;
            continue;
        }
        vec_push(&batch.groups, (struct group){.input = input,
                                               .precision = request->precision,
                                               .rows = row,
                                               .first = i,
                                               .count = 1,
                                               .batch = row->batch,
                                               .kv_head = kv_head,
                                               .seq_q = ref_query_count(input, row->batch),
                                               .seq_k = ref_key_count(input, row->batch)});
    }
    parallel_for(batch.groups.len, request->threads, compute_group, &batch);
    vec_release(&batch.groups);
}

static bool block_is_selected(const struct group *group, struct ref_row query, int32_t key) {
    const kerf_attn_problem *problem = &group->input->problem;
    const kerf_attn_args *args = &group->input->args;
    if (group->listed)
        return group->listed[key / problem->sparse_block_k];
    if (!(problem->features & KERF_ATTN_BLOCK_MASK))
        return true;
    int64_t line = args->block_mask_batch == 1 ? 0 : group->batch;
    if (args->block_mask_heads != 1)
        line = problem->sparse_block_q ? line * problem->heads + query.head
                                       : line * problem->kv_heads + group->kv_head;
    if (problem->sparse_block_q)
        line = line * block_count(args->seq_q, problem->sparse_block_q) + query.row / problem->sparse_block_q;
    int64_t blocks = block_count(args->seq_k, problem->sparse_block_k);
    return args->block_mask[line * blocks + key / problem->sparse_block_k];
}

static int64_t position_of(const struct group *group, struct ref_row query) {
    return (int64_t)query.row + (group->input->top_left ? 0 : group->seq_k - group->seq_q);
}

static struct ref_pair pair_of(const struct group *group, struct ref_row query, int32_t key) {
    return (struct ref_pair){query.batch, query.head, query.row, key, group->seq_q, group->seq_k};
}

bool group_sees(const struct group *group, struct ref_row query, int32_t key) {
    const kerf_attn_problem *problem = &group->input->problem;
    int64_t position = position_of(group, query);
    if ((problem->features & KERF_ATTN_CAUSAL) && key > position)
        return false;
    if (problem->window_left >= 0 && key < position - problem->window_left)
        return false;
    if (problem->window_right >= 0 && key > position + problem->window_right)
        return false;
    if (problem->chunk && (position < 0 || key / problem->chunk != position / problem->chunk))
        return false;
    const struct ref_functions *functions = &group->input->functions;
    return block_is_selected(group, query, key) &&
           (!functions->mask || functions->mask(group->input, pair_of(group, query, key)));
}

struct score group_score(const struct group *group, struct ref_row query, int32_t key, double dot,
                         const struct ref_sums *sums) {
    const kerf_attn_problem *problem = &group->input->problem;
    struct score score = {group_round(group, dot * problem->scale), problem->scale};
    if (problem->softcap != 0) {
        double squashed = tanh(score.logit / problem->softcap);
        score.logit = group_round(group, problem->softcap * squashed);
        score.slope *= 1 - squashed * squashed;
    }
    double alibi = head_value_or(group->input->args.alibi_slopes, query.batch, query.head, 0);
    score.logit -= alibi * (double)llabs(position_of(group, query) - key);
    const struct ref_functions *functions = &group->input->functions;
    if (!functions->score)
        return score;
    struct ref_logit own = functions->score(group->input, pair_of(group, query, key), score.logit, sums);
    // A logit may be larger than any 16-bit float, and no implementation would round that one.
    double rounded = group_round(group, own.value);
    return (struct score){isinf(rounded) ? own.value : rounded, score.slope * own.slope};
}

double group_dropout_factor(const struct group *group, struct ref_row query, int32_t key) {
    const kerf_attn_args *args = &group->input->args;
    float probability = group->input->problem.dropout;
    if (probability == 0)
        return 1;
    const uint64_t *state = args->dropout_state;
    struct dropout_rule rule = dropout_rule_make(probability, args->dropout_seed + (state ? state[0] : 0),
                                                 args->dropout_offset + (state ? state[1] : 0));
    bool kept = dropout_keeps(&rule, dropout_stream(&rule, query.batch, query.head), query.row, key);
    return kept ? 1 / (1.0 - probability) : 0;
}

double group_round(const struct group *group, double value) {
    return group->precision == REF_NAIVE ? element_round(group->input->problem.out_dtype, value) : value;
}

void group_round_all(const struct group *group, double *values, size_t count) {
    if (group->precision == REF_NAIVE)
        elements_round(group->input->problem.out_dtype, values, count);
}
