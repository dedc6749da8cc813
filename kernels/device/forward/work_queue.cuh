// The tiles of a warp-specialized block, on their way from the warp that schedules to the other roles.
#pragma once

#include "kernels/device/forward/block_mask.cuh"
#include "kernels/device/shared/hopper_params.h"

// Of a tile's FP8 tensors. The producer fetches them, since consumers have neither time nor registers to
// spare.
struct Descales {
    float q, k, v;
};

// A tile's blocks of keys, which are visited from the last down. With a block mask, every bound in its
// `blocks` but all.end is a selected block, or else is all.end.
struct Selection {
    u32 words[SPARSE ? SELECTION_WORDS * (1 + USER_MASK) : 1];

    // Whether the user's mask function has to be asked.
    DEVICE bool is_mixed(int block) const {
        return warp_uniform(words[USER_MASK * SELECTION_WORDS + block / 32]) >> block % 32 & 1;
    }

    // `block` must not be the tile's first.
    DEVICE int before(int block) const {
        if (!SPARSE)
            return block - 1;
        int word = block / 32;
        u32 bits = words[word] & ((1u << block % 32) - 1);
        while (!bits)
            bits = words[--word];
        return warp_uniform(32 * word + 31 - __clz(bits));
    }

    // Where the blocks that lie right before `block`, and are wholly visible, begin. It looks at one word.
    DEVICE int visible_run_before(int block) const {
        int word = block / 32;
        u32 others = ~words[word] | (USER_MASK ? words[USER_MASK * SELECTION_WORDS + word] : 0);
        return warp_uniform(32 * word + 32 - __clz(others & ((1u << block % 32) - 1)));
    }

    // The first block from `block` on, or `end`.
    DEVICE int from(int block, int end) const {
        if (!SPARSE || block >= end)
            return min(block, end);
        int word = block / 32;
        u32 bits = words[word] & ~0u << block % 32;
        while (!bits)
            bits = words[++word];
        return 32 * word + __ffs(bits) - 1;
    }

    // The whole warp calls it.
    DEVICE void read_mask(const attention_params &p, const tile_order &order, Work &work) {
        constexpr int AT_ONCE = 4;
        const unsigned char *mask = mask_row_of(p, order, work, 0);
        range all = work.blocks.all;
        int end = all.begin;
        NO_UNROLL
        for (int word = all.begin / 32; 32 * word < all.end; word += AT_ONCE) {
            int entries[AT_ONCE];
            UNROLL
            for (int i = 0, block = 32 * word + lane_index(); i < AT_ONCE; i++, block += 32)
                entries[i] = block >= all.begin && block < all.end
                                 ? mask[divide(block * TILE_K, p.selection.block_k)]
                                 : BLOCK_HIDDEN;
            UNROLL
            for (int i = 0; i < AT_ONCE; i++) {
                u32 bits = __ballot_sync(ALL_LANES, entries[i] != BLOCK_HIDDEN);
                u32 mixed = USER_MASK ? __ballot_sync(ALL_LANES, entries[i] != BLOCK_VISIBLE) : 0;
                if (lane_index() <= USER_MASK && word + i < SELECTION_WORDS)
                    words[lane_index() * SELECTION_WORDS + word + i] = lane_index() ? mixed : bits;
                end = bits ? 32 * (word + i + 1) - __clz(bits) : end;
            }
        }
        __syncwarp();
        work.blocks = {{from(all.begin, end), end},
                       {from(work.blocks.unmasked.begin, end), from(work.blocks.unmasked.end, end)}};
    }
};

// A consumer reads a tile's description until it has started the next, and the producer runs one ahead.
struct WorkQueue {
    static constexpr int DEPTH = 4;
    Work works[DEPTH];
    Descales all_descales[DEPTH];
    Selection selections[DEPTH];
    Pipe<DEPTH> pipe;
    Scheduler::Shared scheduler;

    DEVICE void init(int reading_warps) {
        pipe.init(1, reading_warps);
    }
    DEVICE const Work &work(u32 tile) const {
        return works[pipe.stage(tile)];
    }
    DEVICE const Descales &descales(u32 tile) const {
        return all_descales[pipe.stage(tile)];
    }
    DEVICE const Selection &selection(u32 tile) const {
        return selections[pipe.stage(tile)];
    }

    DEVICE const Work &wait_for(u32 tile) {
        pipe.wait_for_item(tile);
        return work(tile);
    }

    DEVICE void release(u32 tile) {
        __syncwarp();
        pipe.release(tile);
    }

    // The whole warp calls visit(block) for the tile's blocks below `end`, down to `last`. Returns the new
    // end.
    template <class Visit> DEVICE int for_each_block(u32 tile, int end, int last, Visit visit) const {
        end = warp_uniform(end);
        last = warp_uniform(last);
        NO_UNROLL
        while (end > last) {
            end = !SPARSE || end == work(tile).blocks.all.end ? end - 1 : selection(tile).before(end);
            visit(end);
        }
        return end;
    }

    // One warp schedules the tiles, and calls load(work, block) for each block of keys. It takes the next
    // tile two blocks before this one ends: late, which balances the load best, yet early enough to hide the
    // latency of its first loads.
    template <class Load>
    DEVICE void schedule(const attention_params &p, const tile_order &order, Load load) {
        Scheduler source(p, order, scheduler);
        int end = 0;
        NO_UNROLL
        for (u32 tile = 0;; tile++) {
            publish(source, tile);
            if (tile)
                for_each_block(tile - 1, end, work(tile - 1).blocks.all.begin,
                               [&](int block) { load(work(tile - 1), block); });
            if (!warp_uniform(work(tile).valid))
                return;
            range all = work(tile).blocks.all;
            int third = selection(tile).from(selection(tile).from(all.begin + 1, all.end) + 1, all.end);
            end = for_each_block(tile, all.end, min(third, all.end - 1),
                                 [&](int block) { load(work(tile), block); });
        }
    }

  private:
    DEVICE void publish(Scheduler &source, u32 tile) {
        const attention_params &p = source.p;
        Work next = next_work(source);
        u32 stage = pipe.stage(tile);
        pipe.wait_for_room(tile);
        if (SPARSE && next.valid)
            selections[stage].read_mask(p, source.order, next);
        // A tile that sees no key still takes one block, wholly masked, which spares the consumers a special
        // case.
        if (next.blocks.all.end <= next.blocks.all.begin) {
            next.blocks = {{0, 1}, {0, 0}};
            next.keys.length = 0;
        }
        if (elect_one()) {
            works[stage] = next;
            if (KV_DTYPE == TYPE_E4M3 && next.valid)
                all_descales[stage] = {head_value(&p.q_descale, next.batch, next.kv_head, 1),
                                       head_value(&p.k_descale, next.batch, next.kv_head, 1),
                                       head_value(&p.v_descale, next.batch, next.kv_head, 1)};
            pipe.full[stage].arrive();
        }
        __syncwarp();
    }
};
