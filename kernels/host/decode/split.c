// Choosing how a decode run is divided among blocks. The lengths are on the device, so only bounds are known.
#include "kernels/host/decode/decode.h"

enum {
    MAX_CLUSTER = 16,
    LINE_LIMIT = 1 << 29,
    // A block streams this much in about the time that the merging kernel takes.
    SHORT_SHARE_BYTES = 128 << 10,
};

int decode_columns(const struct attention_params *p, const struct decode_order *order) {
    return p->heads / order->pack.value * order->row_tiles.value;
}

int decode_max_blocks(const struct kerf_attn_plan *plan) {
    return plan->spec.max_workers ? plan->spec.max_workers : plan->gpu.sm_count * plan->spec.blocks_per_sm;
}

static void tile_queries(const struct kerf_attn_plan *plan, const struct attention_params *p,
                         struct decode_order *order) {
    bool mask_for_each_head = plan->spec.sparse == SPARSE_QUERY_MASK;
    order->pack = mask_for_each_head ? divisor_make(1) : p->group;
    int rows = int_max(p->max_seq_q * order->pack.value, 1);
    order->tile_rows = int_min(rows, plan->spec.tile_q);
    while (mask_for_each_head && plan->problem.sparse_block_q % order->tile_rows)
        order->tile_rows--;
    order->row_tiles = divisor_make(ceil_div(rows, order->tile_rows));
}

static int longest_sequence_tiles(const struct kerf_attn_plan *plan, const struct attention_params *p,
                                  const struct decode_order *order) {
    int reach = int_min(p->mask.left, p->mask.chunked ? p->mask.chunk.value : WINDOW_OPEN);
    return tile_bound(p, order, int_min(p->max_seq_k, reach + p->max_seq_q), plan->spec.tile_k);
}

// When the lengths are equal, cuts that fall between sequences or divide them evenly save a restart in each
// block.
static int align_parts(int parts, int batch) {
    for (int fewer = parts; 4 * fewer > 3 * parts; fewer--)
        if (fewer % batch == 0 || batch % fewer == 0)
            return fewer;
    return parts;
}

// How many pieces to cut every sequence into, or 0 if the run should be balanced.
static int even_pieces(const struct kerf_attn_plan *plan, const struct attention_params *p, int parts,
                       int tiles) {
    const struct kernel_spec *spec = &plan->spec;
    int limit = plan->gpu.arch == 90 ? MAX_CLUSTER : plan->gpu.arch > 90 ? MAX_CLUSTER / 2 : 1, pieces = 1;
    if (spec->splits && spec->splits <= limit)
        return spec->splits;
    if (parts == 1 || spec->splits || spec->max_workers)
        return parts == 1;
    while (2 * pieces <= int_min(limit, parts / p->batch))
        pieces *= 2;
    long long tile_bytes =
        (long long)spec->tile_k * (p->head_dim + p->head_dim_v) * dtype_bytes(spec->kv_dtype);
    return ceil_div(tiles, pieces) * tile_bytes <= 2 * SHORT_SHARE_BYTES ? pieces : 0;
}

struct decode_order decode_order_of(const struct kerf_attn_plan *plan, const struct attention_params *p) {
    struct decode_order order = {
        .block_tiles = divisor_make(ceil_div(p->selection.block_k.value, plan->spec.tile_k)),
    };
    tile_queries(plan, p, &order);
    int tiles = longest_sequence_tiles(plan, p, &order);

    // As many parts as the GPU runs at once, but with a tile for every team.
    long long useful =
        (long long)p->batch *
        (plan->spec.splits ? plan->spec.splits : int_max(tiles / decode_teams(&plan->spec), 1));
    int parts = int_max(decode_max_blocks(plan) / decode_columns(p, &order), 1);
    parts = useful < parts ? (int)useful : parts;

    int pieces = even_pieces(plan, p, parts, tiles);
    order.balanced = !pieces;
    order.pieces = divisor_make(int_max(pieces, 1));
    order.parts = divisor_make(pieces ? pieces * p->batch : align_parts(parts, p->batch));
    order.least_weight = ceil_div(order.parts.value, p->batch);
    while ((long long)p->batch * (ceil_div(p->max_seq_k, plan->spec.tile_k) >> order.weight_shift) >
           LINE_LIMIT)
        order.weight_shift++;
    return order;
}
