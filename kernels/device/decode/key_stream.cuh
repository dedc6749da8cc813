// Which tiles of keys a team reads, and copying them from the cache.
#pragma once

#include "kernels/device/decode/team.cuh"
#include "kernels/device/shared/selection.h"
#include "kernels/device/tile/load.cuh"

DEVICE u32 *block_set() {
    return (u32 *)(shared_memory + BLOCK_SET_OFFSET);
}

DEVICE const int *listed_blocks(const Work &work, long long batch) {
    return work.p.selection.indices +
           (batch * work.p.kv_heads + work.heads.kv_head) * work.p.selection.max_selected;
}

DEVICE const unsigned char *masked_blocks(const Work &work, int batch) {
    return mask_row(SPARSE, &work.p.selection, batch, work.heads.first_head, work.heads.kv_head,
                    work.heads.first_row);
}

DEVICE void add_listed_blocks(const Work &work, range blocks, int words) {
    const block_selection &selection = work.p.selection;
    const int *indices = listed_blocks(work, work.sequence.batch);
    NO_UNROLL
    for (int i = threadIdx.x; i < words; i += THREADS)
        block_set()[i] = 0;
    __syncthreads();
    NO_UNROLL
    for (int i = threadIdx.x; i < selection.max_selected; i += THREADS) {
        int block = indices[i];
        if (block >= blocks.begin && block < blocks.end)
            atomicOr(&block_set()[block / 32], 1u << block % 32);
    }
}

DEVICE void add_masked_blocks(const Work &work, range blocks, int words) {
    const unsigned char *mask = masked_blocks(work, work.sequence.batch);
    constexpr int AT_ONCE = 4;
    NO_UNROLL
    for (int first = threadIdx.x; first < 32 * words; first += AT_ONCE * THREADS) {
        unsigned char kept[AT_ONCE];
        UNROLL
        for (int i = 0, block = first; i < AT_ONCE; i++, block += THREADS)
            kept[i] = block >= blocks.begin && block < blocks.end ? mask[block] : 0;
        UNROLL
        for (int i = 0, block = first; i < AT_ONCE; i++, block += THREADS) {
            u32 bits = __ballot_sync(ALL_LANES, kept[i]);
            if (lane_index() == 0 && block < 32 * words)
                block_set()[block / 32] = bits;
        }
    }
}

// Fills block_set() with the selected blocks that hold a visible key, and counts them. The whole block calls
// it.
DEVICE int select_blocks(const Work &work) {
    range keys = work.sequence.visible, blocks = {0, 0};
    divisor size = work.p.selection.block_k;
    if (keys.end > keys.begin)
        blocks = {divide(keys.begin, size), divide(keys.end - 1, size) + 1};
    int words = ceil_div(blocks.end, 32), count = 0;
    SPARSE == SPARSE_INDICES ? add_listed_blocks(work, blocks, words)
                             : add_masked_blocks(work, blocks, words);
    __syncthreads();
    NO_UNROLL
    for (int i = lane_index(); i < words; i += 32)
        count += count_bits(block_set()[i]);
    return __reduce_add_sync(ALL_LANES, count);
}

// A tile ends early at the end of the visible keys, or of its sparse block.
DEVICE int tile_end(const Work &work, int first_key) {
    divisor size = work.p.selection.block_k;
    int end = work.sequence.visible.end;
    return SPARSE ? min(end, (divide(first_key, size) + 1) * size.value) : end;
}

// A stream looks one tile ahead, to hide the page table's latency.
struct KeyStream {
    static constexpr int NO_KEY = -1;

    struct Tile {
        int first_key = NO_KEY;
        int page = -1; // of this lane's key, as the table has it
    };

    const Work &work;
    tile_walk walk;
    block_cursor cursor = block_cursor_start();
    Tile next;

    DEVICE KeyStream(const Work &work, const Role &role, share part) : work(work) {
        range keys = work.sequence.visible;
        int tiles = SPARSE ? select_blocks(work) * work.order.block_tiles.value
                           : ceil_div(keys.end - keys.begin, TILE_K);
        walk = team_tiles(part, tiles, role.team, TEAMS);
        look_ahead();
    }

    // Starts copying the next tile, and returns its first key or NO_KEY. Rows past its end become zeros.
    DEVICE int load(u32 stage) {
        Tile tile = next;
        if (tile.first_key == NO_KEY)
            return NO_KEY;
        // ptxas 13.0 emits an illegal instruction if it finds a uniform term in the address of a hinted copy.
        stage ^= threadIdx.x & work.order.zero;
        // Loads return in order, so behind the copies the page number would wait for them.
        walk.first += walk.step;
        look_ahead();
        load_rows<KTile>(stage, tile, work.p.k, work.p.head_dim);
        if (!LATENT)
            load_rows<VTile>(stage + V_OFFSET, tile, work.p.v, work.p.head_dim_v);
        return tile.first_key;
    }

  private:
    static constexpr int LOADERS = 32 * TEAM_WARPS;
    static constexpr Copy HOW = UNALIGNED_TENSORS ? Copy::UNALIGNED : Copy::HINTED;

    static DEVICE int lane_key(Tile tile) {
        return tile.first_key + (TILES_SPAN_PAGES ? lane_index() % TILE_K : 0);
    }

    DEVICE int position_of(int key) const {
        return paged_position(work.sequence.keys, key);
    }

    DEVICE void look_ahead() {
        const attention_params &p = work.p;
        next.first_key = NO_KEY;
        if (walk.first >= walk.end)
            return;
        if (SPARSE) {
            int rank = divide(walk.first, work.order.block_tiles);
            next.first_key = block_with_rank(block_set(), &cursor, rank) * p.selection.block_k.value +
                             (walk.first - rank * work.order.block_tiles.value) * TILE_K;
        } else {
            next.first_key = work.sequence.visible.begin + walk.first * TILE_K;
        }
        // Unlike paged_row(), this leaves the entry unexamined, so nothing waits for it yet.
        if (PAGED)
            next.page = p.block_table[work.sequence.batch * p.block_table_stride +
                                      divide(position_of(min(lane_key(next), work.sequence.visible.end - 1)),
                                             p.page_size)];
    }

    template <class Layout> DEVICE void load_rows(u32 to, Tile tile, const tensor &cache, int dim) const {
        const attention_params &p = work.p;
        int keys = tile_end(work, tile.first_key) - tile.first_key, head = work.heads.kv_head;
        u32 thread = threadIdx.x % LOADERS;
        u64 policy = eviction_policy(work.order.evict_first);
        int position = position_of(lane_key(tile));
        int row = PAGED ? position - divide(position, p.page_size) * p.page_size.value
                        : work.sequence.keys.start + tile.first_key;
        const char *first =
            tensor_row(&cache, KV_BYTES, PAGED ? tile.page : work.sequence.keys.slot, row, head);
        if (PAGED && u32(tile.page) >= u32(p.cache_slots))
            keys = 0;
        if constexpr (TILES_SPAN_PAGES) {
            u32 valid = __ballot_sync(ALL_LANES, lane_index() < keys);
            auto source = [&](int index) {
                return SourceRow{(const char *)__shfl_sync(ALL_LANES, (u64)first, index),
                                 bool(valid >> index & 1)};
            };
            load_tile<Layout, LOADERS, HOW>(to, thread, KV_BYTES * dim, source, policy);
        } else {
            auto source = [&](int index) {
                return SourceRow{first + KV_BYTES * index * cache.row_stride, index < keys};
            };
            load_tile<Layout, LOADERS, HOW>(to, thread, KV_BYTES * dim, source, policy);
        }
    }
};
