// A warpgroup that multiplies the weights by its half of the values.
#pragma once

#include "kernels/device/forward/latent/storage.cuh"

struct Summer {
    const Block &b;
    Control &control;
    int warp;
    Pipe<STAGES>::Place place = {0, 0};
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
    DEVICE void add_block(bool last) {
        const RowFactors &factors = b.shared.factors[place.stage];
        u32 stage = shared_address(b.shared.cache[place.stage]);
        MatrixDescriptor<WeightTile> weights(shared_address(b.shared.weights[place.stage]));
        MatrixDescriptor<QuarterTile> values(stage + warp / 4 * 2 * QuarterTile::BYTES);
        // ptxas wants each instruction to fit the 128 registers that the block starts with.
        auto &parts = reinterpret_cast<float(&)[2][SUM_COLUMNS / 4]>(sum);
        control.weighed[place.stage].wait(place.parity);
        float2 factor = factors.before[RowFactors::pair()];
        if (__any_sync(ALL_LANES, factor.x != 1 || factor.y != 1))
            scale_rows(sum, {factor.x, factor.y});
        pin(sum);
        wgmma_fence();
        UNROLL
        for (int step = 0; step < TILE_K / 16; step++) {
            UNROLL
            for (int part = 0; part < 2; part++)
                wgmma<DTYPE, false, true>(parts[part], weights.plain(step), values.nth(part).transposed(step),
                                          true);
        }
        wgmma_commit();
        wgmma_wait<0>();
        pin(sum);
        if (last) {
            factor = factors.after[RowFactors::pair()];
            scale_rows(sum, {factor.x, factor.y});
        }
        __syncwarp();
        control.blocks.release<CLUSTER>(place);
        place.advance();
    }

    DEVICE void write(const Work &work) const {
        u32 packed[SUM_COLUMNS / 4];
        pack_fragment<OUT_DTYPE>(packed, sum);
        store_output(b.p, b.order, work, warp % 4 * 16, packed, warp / 4 * SUM_COLUMNS);
    }
};
