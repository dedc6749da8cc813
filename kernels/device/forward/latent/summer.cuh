// A warpgroup that multiplies the weights by its half of the values.
#pragma once

#include "kernels/device/forward/latent/storage.cuh"

struct Summer {
    const Block &b;
    Control &control;
    int warp;
    BlockPlace place;
    float sum[SUM_COLUMNS / 2];

    DEVICE Summer(const Block &block, int index) : b(block), control(block.shared.control), warp(index) {}

    DEVICE void run() {
        NO_UNROLL
        for (u32 tile = 0;; control.tiles.release(tile++)) {
            const Work &work = control.tiles.wait_for(tile);
            if (!warp_uniform(work.valid))
                return;
            clear(sum);
            NO_UNROLL
            for (int left = warp_uniform(work.blocks.all.end - work.blocks.all.begin); left; left--)
                add_block(left == 1);
            write(work);
        }
    }

  private:
    template <class Tile, int N>
    DEVICE void add_products(float (&columns)[N], const char *tile, int slab) const {
        MatrixDescriptor<WeightTile> weights(b.shared.weights(place.lasting.stage));
        MatrixDescriptor<Tile> values(shared_address(tile) + slab * Slab::BYTES);
        UNROLL
        for (int step = 0; step < TILE_K / 16; step++)
            wgmma<DTYPE, false, true>(columns, weights.plain(step), values.transposed(step), true);
        wgmma_commit();
    }

    DEVICE void add_block(bool last) {
        constexpr int BRIEF_SUMS = SLAB_COLUMNS / 2, LASTING_SUMS = SUM_COLUMNS / 2 - BRIEF_SUMS;
        const RowFactors &factors = b.shared.factors[place.lasting.stage];
        control.weighed[place.lasting.stage].wait(place.lasting.parity);
        float2 factor = factors.before[RowFactors::pair()];
        if (__any_sync(ALL_LANES, factor.x != 1 || factor.y != 1))
            scale_rows(sum, {factor.x, factor.y});
        pin(sum);
        wgmma_fence();
        add_products<BriefTile>(reinterpret_cast<float(&)[BRIEF_SUMS]>(sum[LASTING_SUMS]),
                                b.shared.brief[place.brief.stage], warp / 4);
        add_products<LastingTile>(reinterpret_cast<float(&)[LASTING_SUMS]>(sum),
                                  b.shared.lasting[place.lasting.stage], warp / 4 * (SUM_SLABS - 1));
        wgmma_wait<1>();
        control.brief.release<CLUSTER>(place.brief);
        wgmma_wait<0>();
        pin(sum);
        if (last) {
            factor = factors.after[RowFactors::pair()];
            scale_rows(sum, {factor.x, factor.y});
        }
        __syncwarp();
        control.lasting.release<CLUSTER>(place.lasting);
        place.advance();
    }

    DEVICE void write(const Work &work) const {
        u32 packed[SUM_COLUMNS / 4];
        pack_fragment<OUT_DTYPE>(packed, sum);
        store_output(b.p, b.order, work, warp % 4 * 16, packed, warp / 4 * SUM_COLUMNS);
    }
};
