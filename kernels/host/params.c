#include "kernels/host/params.h"

#include "kernels/host/functions/extras.h"
#include "kernels/host/problem.h"

static struct head_values head_values_of(kerf_head_values values) {
    return (struct head_values){values.data, values.batch_stride, values.head_stride};
}

static int window_side(int side) {
    return side < 0 ? WINDOW_OPEN : int_min(side, WINDOW_OPEN);
}

// For a size that is 0 when its feature is off.
static struct divisor divisor_if_set(int value) {
    return divisor_make(int_clamp(value, 1, WINDOW_OPEN));
}

struct mask_rule mask_rule_of(const kerf_attn_problem *p) {
    return (struct mask_rule){window_side(p->window_left), window_side(p->window_right),
                              divisor_if_set(p->chunk), p->chunk > 0};
}

static struct block_selection selection_of(const kerf_attn_problem *p, const kerf_attn_args *a) {
    struct block_selection selection = {
        .indices = a->block_indices,
        .mask = a->block_mask,
        .max_selected = (int)a->max_selected,
        .block_q = divisor_if_set(p->sparse_block_q),
        .block_k = divisor_if_set(p->sparse_block_k),
    };
    if (!p->sparse_block_q)
        selection.block_q = divisor_make(WINDOW_OPEN);
    selection.key_blocks = ceil_div(a->seq_k, selection.block_k.value);
    long long head_entries = (long long)ceil_div(a->seq_q, selection.block_q.value) * selection.key_blocks;
    selection.head_stride = a->block_mask_heads > 1 ? head_entries : 0;
    selection.batch_stride = a->block_mask_batch > 1 ? head_entries * a->block_mask_heads : 0;
    return selection;
}

static struct dropout_rule dropout_of(const kerf_attn_problem *p, const kerf_attn_args *a) {
    struct dropout_rule rule = dropout_rule_make(p->dropout, a->dropout_seed, a->dropout_offset);
    rule.state = (const unsigned long long *)a->dropout_state;
    return rule;
}

// A block selection is laid out by the stated length, which otherwise only steers the division of the work.
static int packed_limit(const kerf_attn_problem *p, int stated) {
    return p->sparse_block_k || !stated ? stated : MAX_SEQUENCE;
}

struct attention_params params_of(const kerf_attn_problem *p, const kerf_attn_args *a) {
    bool packed_q = problem_has(p, KERF_ATTN_VARLEN_Q);
    struct attention_params params = {
        .q = tensor_of(a->q),
        .k = tensor_of(a->k),
        .v = tensor_of(a->v),
        .out = tensor_of(a->out),
        .lse = a->lse,
        .lse_batch_stride = packed_q ? 0 : (long long)p->heads * a->seq_q,
        .lse_head_stride = packed_q ? a->total_q : a->seq_q,
        .batch = a->batch,
        .heads = p->heads,
        .kv_heads = p->kv_heads,
        .head_dim = p->head_dim,
        .head_dim_v = p->head_dim_v,
        .group = divisor_make(p->heads / p->kv_heads),
        .max_seq_q = a->seq_q,
        .max_seq_k = a->seq_k,
        .limit_q = packed_limit(p, a->seq_q),
        .limit_k = packed_limit(p, a->seq_k),
        .total_q = a->total_q,
        .total_k = a->total_k,
        .cu_seqlens_q = a->cu_seqlens_q,
        .cu_seqlens_k = a->cu_seqlens_k,
        .cache_seqlens = a->cache_seqlens,
        .cache_batch_index = a->cache_batch_index,
        .cache_leftpad = a->cache_leftpad,
        .block_table = a->block_table,
        .block_table_stride = a->block_table_stride,
        .cache_slots = a->cache_slots,
        .seq_new = a->seq_new,
        .page_size = divisor_if_set(p->page_size),
        .mask = mask_rule_of(p),
        .scale = p->scale,
        .softcap = p->softcap,
        .alibi_slopes = head_values_of(a->alibi_slopes),
        .q_descale = head_values_of(a->q_descale),
        .k_descale = head_values_of(a->k_descale),
        .v_descale = head_values_of(a->v_descale),
        .sinks = a->sinks,
        .selection = selection_of(p, a),
        .dropout = dropout_of(p, a),
        .seqused_q = a->seqused_q,
        .seqused_k = a->seqused_k,
        .qv = tensor_of(a->qv),
    };
    extras_describe(p, a->extras, params.extras);
    return params;
}
