// A block needs a few microseconds to find its first tile, which memory would spend idle. So it first asks L2
// for keys that some block is sure to want. A wrong guess costs only time.
#pragma once

#include "kernels/device/decode/key_stream.cuh"

constexpr int CACHE_LINE = 128;

DEVICE void prefetch_array(const void *array, int bytes) {
    if (CACHE_LINE / 2 * threadIdx.x < bytes)
        prefetch_global((const char *)array + CACHE_LINE / 2 * threadIdx.x);
}

DEVICE void prefetch_key(const Work &work, int slot, int row) {
    const attention_params &p = work.p;
    const char *key = tensor_row(&p.k, KV_BYTES, slot, row, work.heads.kv_head);
    const char *value = tensor_row(&p.v, KV_BYTES, slot, row, work.heads.kv_head);
    UNROLL
    for (int byte = 0; byte < KV_BYTES * max(HEAD_DIM, HEAD_DIM_V); byte += CACHE_LINE) {
        if (byte < KV_BYTES * p.head_dim)
            prefetch_global(key + byte);
        if (!LATENT && byte < KV_BYTES * p.head_dim_v)
            prefetch_global(value + byte);
    }
}

// Behind a page table, the queries would otherwise be asked for late.
DEVICE void prefetch_queries(const Work &work, int batch) {
    const attention_params &p = work.p;
    constexpr int Q_BYTES = DTYPE == TYPE_E4M3 ? 1 : 2;
    query_row row = column_row(&work.order, work.heads, lane_index());
    if (lane_index() >= work.order.tile_rows || row.token >= p.max_seq_q)
        return;
    UNROLL
    for (int byte = 0; byte < Q_BYTES * HEAD_DIM; byte += CACHE_LINE)
        if (byte < Q_BYTES * p.head_dim)
            prefetch_global(tensor_row(&p.q, Q_BYTES, batch, row.token, row.head) + byte);
}

// Counting through all pages, whoever owns them.
DEVICE void prefetch_pool_row(const Work &work, int row) {
    int page = divide(row, work.p.page_size);
    prefetch_key(work, page, row - page * work.p.page_size.value);
}

// A selected block for the turn-th of `turns` teams, or -1.
DEVICE int some_selected_block(const Work &work, int batch, int turn, int turns) {
    const block_selection &selection = work.p.selection;
    if (SPARSE == SPARSE_INDICES) {
        prefetch_array(listed_blocks(work, batch), 4 * selection.max_selected);
        return turn < selection.max_selected ? listed_blocks(work, batch)[turn] : -1;
    }
    const unsigned char *mask = masked_blocks(work, batch);
    prefetch_array(mask, selection.key_blocks);
    int block = turn + lane_index() * turns;
    u32 kept = __ballot_sync(ALL_LANES, block < selection.key_blocks && mask[block]);
    return kept ? turn + (__ffs(kept) - 1) * turns : -1;
}

// For the piece that the block will have if the sequences are cut evenly.
DEVICE void take_head_start(const Work &work, const Role &role, int batch, int piece) {
    const attention_params &p = work.p;
    if (MASK == MASK_LOCAL || !p.cache_seqlens || p.cache_batch_index || p.cache_leftpad)
        return;
    prefetch_global(p.cache_seqlens + batch);
    if (PAGED)
        prefetch_array(p.block_table + batch * p.block_table_stride, 4 * divide(p.max_seq_k, p.page_size));
    if (PAGED && !SPARSE && role.warp == WARPS - 1 && !p.cu_seqlens_q)
        prefetch_queries(work, batch);
    int turn = piece * TEAMS + role.team, key = TILE_K * turn + lane_index();
    bool has_key = lane_index() < TILE_K && role.warp % TEAM_WARPS == 0;
    if (PAGED && !SPARSE && work.order.guess_stride) {
        int earlier = batch * work.order.pieces.value * TEAMS * TILE_K;
        if (has_key)
            prefetch_pool_row(work, (earlier + key) * work.order.guess_stride);
        return;
    }
    // The length is worth waiting for only beside another load.
    int length = PAGED || SPARSE ? p.cache_seqlens[batch] : p.max_seq_k;
    if (SPARSE) {
        u32 block = some_selected_block(work, batch, turn, work.order.pieces.value * TEAMS);
        key = min(block, p.selection.key_blocks) * p.selection.block_k.value + lane_index();
    }
    cache_row place = PAGED ? paged_row(&p, {batch, 0, p.max_seq_k}, key) : cache_row{batch, key};
    if (place.page >= 0 && key < min(length, p.max_seq_k) && has_key)
        prefetch_key(work, place.page, place.row);
}
