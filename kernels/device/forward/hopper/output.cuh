// A consumer warp's 16 rows of the output, from the first product to global memory.
#pragma once

#include "kernels/device/forward/hopper/producer.cuh"

static_assert(!FOLD_BLOCKS || TMA_STORE, "folded sums lie in the staging buffer");

struct Output {
    float sum[HEAD_DIM_V / 2];
    u32 staging;

    // FP8 products accumulate with about 14 bits, and drop what is small beside the sum. So every
    // FOLD_BLOCKS blocks the sum's upper 16 bits move to the staging buffer, and only the rest stays.
    bool folded;
    float folded_scale[2];

    DEVICE Output(const Block &b, int warp) : staging(0) {
#if TMA_STORE
        staging = shared_address(b.shared.out[warp]);
#endif
        reset();
    }

    DEVICE void reset() {
        clear(sum);
        folded = false;
        folded_scale[0] = folded_scale[1] = 0;
    }

    DEVICE void rescale(const float (&factor)[2]) {
        scale_rows(sum, factor);
        UNROLL
        for (int r = 0; r < 2; r++)
            folded_scale[r] *= factor[r];
    }

    // A sum that drifts will go on drifting. Folding some of that in advance makes the registers run from
    // below zero to above it, which halves their size, and so the error.
    DEVICE void fold() {
        constexpr float ADVANCE = 1.75f; // the sum, and three quarters as much again
        if (!folded) {
            wait_for_staging();
            UNROLL
            for (int i = 0; i < HEAD_DIM_V / 2; i += 8)
                store_shared(folded_address(i), {0, 0, 0, 0});
        }
        UNROLL
        for (int i = 0; i < HEAD_DIM_V / 2; i += 8) {
            float earlier[8];
            read_folded(i, earlier);
            u32 pairs[4];
            UNROLL
            for (int k = 0; k < 4; k++) {
                float &x = sum[i + 2 * k], &y = sum[i + 2 * k + 1];
                pairs[k] = pack_pair<TYPE_BF16>(fmaf(x, ADVANCE, earlier[2 * k]),
                                                fmaf(y, ADVANCE, earlier[2 * k + 1]));
                x += earlier[2 * k] - folded_values(pairs[k]).x;
                y += earlier[2 * k + 1] - folded_values(pairs[k]).y;
            }
            store_shared(folded_address(i), {pairs[0], pairs[1], pairs[2], pairs[3]});
        }
        folded_scale[0] = folded_scale[1] = 1;
        folded = true;
    }

    DEVICE void write(const Block &b, const Work &work, int tile_row, const float (&factor)[2]) {
        if (FOLD_BLOCKS && folded)
            unfold();
        scale_rows(sum, factor);
        u32 packed[HEAD_DIM_V / 4];
        pack_fragment<OUT_DTYPE>(packed, sum);
        // A box may not start before the tensor, nor run into the next sequence of a packed batch.
        if (TMA_STORE && !GATHER_Q && !work.is_piece() &&
            work.holds(work.row(b.order, tile_row + (b.p.cu_seqlens_q ? 15 : 0))))
            store_through_staging(b, query_corner(b, work, tile_row), packed);
        else
            store_output(b.p, b.order, work, tile_row, packed, first_out_column(work));
        reset();
    }

    static DEVICE void wait_for_staging() {
        if (elect_one())
            wait_for_store_reads();
        __syncwarp();
    }

  private:
    DEVICE void store_through_staging(const Block &b, BoxCorner corner,
                                      const u32 (&packed)[HEAD_DIM_V / 4]) const {
        wait_for_staging();
        UNROLL
        for (int step = 0; step < HEAD_DIM_V / 16; step++)
            store_matrices(OutTile::square_down(staging, 0, step), &packed[4 * step]);
        fence_async_proxy();
        __syncwarp();
        if (elect_one()) {
            store_slabs<OutTile>(b.maps.out, corner, staging);
            commit_stores();
        }
    }

    // The second value keeps the first as its low bits. That saves an instruction, and the rest makes up for
    // it.
    static DEVICE float2 folded_values(u32 pair) {
        return {__uint_as_float(pair << 16), __uint_as_float(pair)};
    }

    DEVICE u32 folded_address(int i) const {
        return staging + (i / 8 * 32 + lane_index()) * 16;
    }

    // What was folded away from sum[i] to sum[i + 7].
    DEVICE void read_folded(int i, float (&values)[8]) const {
        uint4 bytes = load_shared(folded_address(i));
        u32 pairs[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
        UNROLL
        for (int k = 0; k < 4; k++) {
            values[2 * k] = folded_values(pairs[k]).x * folded_scale[k % 2];
            values[2 * k + 1] = folded_values(pairs[k]).y * folded_scale[k % 2];
        }
    }

    DEVICE void unfold() {
        UNROLL
        for (int i = 0; i < HEAD_DIM_V / 2; i += 8) {
            float earlier[8];
            read_folded(i, earlier);
            UNROLL
            for (int k = 0; k < 8; k++)
                sum[i + k] += earlier[k];
        }
    }
};
