// One tile of a backward run: a block of keys, and the steps in which it meets the queries that see it.
#pragma once

#include "kernels/device/forward/prepare_tiles.cuh"
#include "kernels/device/shared/backward_params.h"
#include "kernels/device/shared/selection.h"
#include "kernels/device/tile/fragment.cuh"

constexpr int WIDEST = HEAD_DIM > HEAD_DIM_V ? HEAD_DIM : HEAD_DIM_V;
constexpr int TERM_BYTES = 2 * TILE_Q * sizeof(float); // of one record

struct Run {
    const attention_params &p;
    const backward_params &g;
};

struct alignas(16) Work {
    query_blocks blocks;
    extent queries, keys;
    int key_block, batch;
    int kv_head, input_head; // of dk and dv, and of k and v: they differ where groups are split
    int first_record;        // of the sequence's first block and the group's first head
    int valid;

    DEVICE lengths seq() const {
        return {queries.length, keys.length};
    }
    DEVICE bool is_seen() const {
        return blocks.all.begin < blocks.all.end;
    }
};

DEVICE void describe_tile(const Run &run, int number, Work &work) {
    const attention_params &p = run.p;
    tile_index tile = tile_at(&run.g.exchanged, &run.g.order, number, false);
    work.batch = tile.batch;
    work.kv_head = tile.head_pack;
    work.input_head = divide(tile.head_pack, run.g.splits);
    work.queries = query_extent(&p, tile.batch);
    work.keys = query_extent(&run.g.exchanged, tile.batch);
    // Under a causal mask, the first keys have the most queries.
    work.key_block = ceil_div(work.keys.length, TILE_K) - 1 - tile.m_block;
    work.blocks = seeing_blocks(MASK, &p.mask, work.key_block, work.seq(), TILE_Q, TILE_K);
    work.first_record = first_query_block(&p, tile.batch, TILE_Q) * p.heads + work.kv_head * p.group.value;
#if LOG_LEVEL >= 2
    printf("[FA] block %d on sm=%d took tile %d (n_blk=%d,h=%d,b=%d)\n", blockIdx.x, sm_index(), number,
           work.key_block, work.kv_head, work.batch);
#endif
}

// A block of queries of one head. Steps run from the last block down, through all heads of the group in
// each. So an earlier block of keys reaches every step no later than a later one does.
struct Step {
    int block, member; // of the group

    // Under a block mask, the whole warp calls these two, which pass over the steps that it hides.
    static DEVICE Step first(const attention_params &p, const Work &work) {
        return Step{work.blocks.all.end - 1, 0}.onwards(p, work);
    }
    DEVICE Step next(const attention_params &p, const Work &work) const {
        return (member + 1 < p.group.value ? Step{block, member + 1} : Step{block - 1, 0}).onwards(p, work);
    }
    DEVICE bool is_in(const Work &work) const {
        return block >= work.blocks.all.begin;
    }
    DEVICE bool needs_mask(const attention_params &p, const Work &work) const {
        return SPARSE_PARTIAL || block < work.blocks.unmasked.begin || block >= work.blocks.unmasked.end ||
               (USER_SCORE && block * TILE_Q + TILE_Q > work.queries.length) ||
               (USER_MASK && entry(p, work, work.key_block) != BLOCK_VISIBLE);
    }
    DEVICE int head(const attention_params &p, const Work &work) const {
        return work.kv_head * p.group.value + member;
    }
    DEVICE u32 record(const attention_params &p, const Work &work) const {
        return work.first_record + block * p.heads + member;
    }

    DEVICE bool is_selected(const attention_params &p, const Work &work, int key_block) const {
        int query = block * TILE_Q, key = key_block * TILE_K;
        if (!SPARSE_PARTIAL)
            return entry(p, work, key_block) != BLOCK_HIDDEN;
        return selects_any(SPARSE, &p.selection, work.batch, head(p, work), work.input_head,
                           {query, min(query + TILE_Q, work.queries.length)},
                           {key, min(key + TILE_K, work.keys.length)});
    }

  private:
    // Of the block mask, for a step that lies within one.
    DEVICE int entry(const attention_params &p, const Work &work, int key_block) const {
        return mask_row(SPARSE, &p.selection, work.batch, head(p, work), work.input_head,
                        block * TILE_Q)[divide(key_block * TILE_K, p.selection.block_k)];
    }

    DEVICE Step after(const attention_params &p, int steps) const {
        int blocks = divide(member + steps, p.group);
        return {block - blocks, member + steps - blocks * p.group.value};
    }

    DEVICE Step onwards(const attention_params &p, const Work &work) const {
        NO_UNROLL
        for (int skipped = 0; SPARSE; skipped += 32) {
            Step mine = after(p, skipped + lane_index());
            if (u32 stops =
                    __ballot_sync(ALL_LANES, !mine.is_in(work) || mine.is_selected(p, work, work.key_block)))
                return after(p, skipped + __ffs(stops) - 1);
        }
        return *this;
    }
};

// The whole warp calls it.
DEVICE void take_work(const Run &run, Work &work) {
    if (lane_index() == 0) {
        // Even a block's first tile comes from the counter: deterministic mode waits for tiles with lower
        // numbers, and those must belong to blocks that are running.
        int number = atomicAdd(run.g.order.counter, 1);
        work.valid = number < tile_count(&run.g.exchanged, &run.g.order);
        if (work.valid)
            describe_tile(run, number, work);
    }
    __syncwarp();
    if (SPARSE && work.valid && !Step::first(run.p, work).is_in(work) && lane_index() == 0)
        work.blocks.all.end = work.blocks.all.begin;
    __syncwarp();
}

// Applied to the sums, rather than to every weight that dropout keeps.
DEVICE float dv_factor(const attention_params &p) {
    return DROPOUT ? p.dropout.scale : 1;
}

// Scales a fragment of dk or dv whose 16 keys start at `tile_row`, and writes it.
template <int N>
DEVICE void store_key_gradient(const tensor &to, int dim, const Work &work, int tile_row, float (&sum)[N],
                               float factor, int first_column) {
    scale_rows(sum, {factor, factor});
    u32 packed[N / 2];
    pack_fragment<DTYPE>(packed, sum);
    char *rows[2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        int key = work.key_block * TILE_K + tile_row + lane_row(half);
        char *bytes = tensor_row(&to, 2, work.keys.slot, work.keys.start + key, work.kv_head);
        rows[half] = key < work.keys.length ? bytes + 2 * first_column : nullptr;
    }
    store_fragment<!UNALIGNED_TENSORS>(rows, packed, dim - first_column);
}

template <int N>
DEVICE void store_dk(const Run &run, const Work &work, int tile_row, float (&sum)[N], int first_column = 0) {
    store_key_gradient(run.g.dk, run.p.head_dim, work, tile_row, sum, run.p.scale, first_column);
}

template <int N>
DEVICE void store_dv(const Run &run, const Work &work, int tile_row, float (&sum)[N], int first_column = 0) {
    store_key_gradient(run.g.dv, run.p.head_dim_v, work, tile_row, sum, dv_factor(run.p), first_column);
}
