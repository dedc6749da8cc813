// Left alone, the teams of a long run drift apart, and the last ones end up too few to keep memory busy. So
// the teams of a cluster stay within a tile of each other. Its blocks need not go equally far, since the
// barrier does not wait for those that have ended.
#pragma once

#include "kernels/device/decode/team.cuh"
#include "kernels/device/ptx/mbarrier.cuh"

struct Convoy {
    int paced_tiles = 0; // those that every team of the sequence has

    DEVICE Convoy(const Work &work, share part, int tiles) {
        if (LARGE_BLOCK && work.order.keeps_pace && part.even)
            paced_tiles = divide(tiles / TEAMS, work.order.pieces);
    }

    // Before each tile.
    DEVICE void keep_pace(int tile) const {
#if __CUDA_ARCH__ >= 900
        if (!LARGE_BLOCK || tile >= paced_tiles)
            return;
        if (tile > 0)
            cluster_wait();
        if (tile + 1 < paced_tiles)
            cluster_arrive_relaxed();
#endif
    }
};
