// Choosing how a decode run is divided among blocks. The lengths are on the device, so only bounds are known.
#include "kernels/host/decode/decode.h"

enum {
    LINE_LIMIT = 1 << 29,
    // A block streams a short share in less time than a second kernel costs. Up to a modest one, cutting
    // ragged sequences evenly loses little more than that.
    SHORT_SHARE_BYTES = 128 << 10,
    MODEST_SHARE_BYTES = 512 << 10,
    LONG_SEQUENCE_BYTES = 2 << 20,
    // Evicting the keys first spares what L2 holds, but slows the reads by a few percent. It pays up to this
    // many L2s.
    EVICT_FIRST_LIMIT = 2,
    TEAMS_FOR_TWO_SMS = 8,
    MIN_PACED_TILES = 32,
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

// Four teams on each SM keep memory busy, when they have little to compute and seldom start afresh.
static int wanted_parts(const struct kerf_attn_plan *plan, int columns, int batch, double sequence_bytes) {
    const struct kernel_spec *spec = &plan->spec;
    int sms = plan->gpu.sm_count, most = decode_max_blocks(plan) / columns;
    bool restarts = (long long)columns * batch > sms && sequence_bytes < LONG_SEQUENCE_BYTES;
    if (spec->tile_q > 16 || restarts || spec->max_workers)
        return most;
    bool half = decode_teams(spec) >= TEAMS_FOR_TWO_SMS && spec->kv_dtype != TYPE_E4M3;
    return int_min(most, half ? (sms + columns) / (2 * columns) : sms / columns);
}

// When the lengths are equal, cuts that fall between sequences or divide them evenly save a restart in each
// block.
static int align_parts(int parts, int batch) {
    for (int fewer = parts; 4 * fewer > 3 * parts; fewer--)
        if (fewer % batch == 0 || batch % fewer == 0)
            return fewer;
    return parts;
}

// How many pieces to cut every sequence into whatever the lengths are, or 0 if they should have a say.
static int certain_pieces(const struct kerf_attn_plan *plan, const struct attention_params *p, int parts,
                          double sequence_bytes) {
    const struct kernel_spec *spec = &plan->spec;
    int limit = plan->gpu.arch >= 90 ? MAX_CLUSTER : 1, pieces = 1;
    if (spec->splits && spec->splits <= limit)
        return spec->splits;
    if (parts == 1 || spec->splits || spec->max_workers)
        return parts == 1;
    while (2 * pieces <= int_min(limit, parts / p->batch))
        pieces *= 2;
    // The work of a list of blocks depends less on the length.
    double share = sequence_bytes / pieces, modest = MODEST_SHARE_BYTES * (p->selection.indices ? 2 : 1);
    bool equal_lengths = p->batch == 1 || !(p->cache_seqlens || p->cu_seqlens_k);
    bool fills_gpu = p->batch <= parts && 4 * pieces * p->batch > 3 * parts;
    return share <= SHORT_SHARE_BYTES || (fills_gpu && (equal_lengths || share <= modest)) ? pieces : 0;
}

// A cluster's SMs must be neighbours, so clusters cannot count on all of them.
static bool column_fits_cluster(const struct kerf_attn_plan *plan, int columns, int parts) {
    return decode_has_large_blocks(&plan->spec) && parts <= MAX_CLUSTER &&
           3LL * columns * parts <= 2LL * plan->gpu.sm_count;
}

// The barrier empties L1, which costs a page table more than the pace gains. A short run has no time to
// drift.
static bool keeps_pace(const struct kernel_spec *spec, const struct decode_order *order, int tiles) {
    return decode_has_large_blocks(spec) && order->cluster > 1 && !spec->paged && !spec->sparse &&
           tiles / (order->pieces.value * decode_teams(spec)) >= MIN_PACED_TILES;
}

static void cut_columns(const struct kerf_attn_plan *plan, const struct attention_params *p, int tiles,
                        double sequence_bytes, struct decode_order *order) {
    // As many parts as the GPU runs at once, but with a tile for every team.
    int columns = decode_columns(p, order), batch = p->batch;
    int most_pieces = plan->spec.splits ? plan->spec.splits : int_max(tiles / decode_teams(&plan->spec), 1);
    int parts = int_max(wanted_parts(plan, columns, batch, sequence_bytes), 1);
    parts = most_pieces <= parts / batch ? most_pieces * batch : parts;

    int certain = certain_pieces(plan, p, parts, sequence_bytes);
    parts = certain ? certain * batch : align_parts(parts, batch);
    int pieces = parts % batch ? 1 : parts / batch;
    order->parts = divisor_make(parts);
    order->pieces = divisor_make(pieces);
    order->may_be_even = parts % batch == 0;
    order->may_be_balanced = !certain;
    order->cluster = certain ? certain : column_fits_cluster(plan, columns, parts) ? parts : 1;
    order->merge_lanes = parts / batch > MERGE_AT_ONCE ? MERGE_LANES : 1;
}

// Where a short run may fill most of the pages, any row is likely to be wanted while L2 still has it, so a
// block can ask for some without waiting for the table. Spread thinly, they help all tiles alike.
static int guess_stride(const struct kerf_attn_plan *plan, const struct attention_params *p, int parts) {
    int64_t pool = (int64_t)p->cache_slots * plan->problem.page_size;
    if (pool > 2LL * p->batch * p->max_seq_k || pool > INT32_MAX)
        return 0;
    return (int)(pool / ((int64_t)parts * decode_teams(&plan->spec) * plan->spec.tile_k));
}

struct decode_order decode_order_of(const struct kerf_attn_plan *plan, const struct attention_params *p) {
    int tile_k = plan->spec.tile_k;
    int behind = int_min(p->mask.left, p->mask.chunked ? p->mask.chunk.value : WINDOW_OPEN);
    struct decode_order order = {
        .reach = int_min(behind + p->max_seq_q, p->max_seq_k),
        .block_tiles = divisor_make(ceil_div(p->selection.block_k.value, tile_k)),
    };
    tile_queries(plan, p, &order);
    int tiles = tile_bound(p, &order, p->max_seq_k, tile_k);
    double sequence_bytes = (double)tiles * tile_k * decode_key_bytes(&plan->spec);
    cut_columns(plan, p, tiles, sequence_bytes, &order);
    order.keeps_pace = keeps_pace(&plan->spec, &order, tiles);

    order.least_weight = ceil_div(order.parts.value, p->batch);
    while ((long long)p->batch * (tiles >> order.weight_shift) > LINE_LIMIT)
        order.weight_shift++;
    // A mask is taken to keep a fifth. Keys that several columns read must stay in L2 for the others.
    double bytes = sequence_bytes * p->batch * p->kv_heads / (p->selection.mask ? 5 : 1);
    order.evict_first =
        decode_columns(p, &order) == p->kv_heads && bytes <= (double)EVICT_FIRST_LIMIT * plan->gpu.l2_bytes;
    order.guess_stride = order.evict_first ? guess_stride(plan, p, order.parts.value) : 0;
    return order;
}
