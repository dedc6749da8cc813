// A block's warps form teams. Each team streams its own tiles of keys through its own ring of buffers.
// Within a team, a warp has 16 rows and one slice of the head. In plain decoding a team is a single warp.
#pragma once

#include "kernels/device/shared/decode_layout.h"
#include "kernels/device/shared/decode_order.h"
#include "kernels/device/tile/layout.cuh"

constexpr bool LATENT = IS_LATENT(HEAD_DIM);
constexpr bool FP8_CACHE = KV_DTYPE == TYPE_E4M3;
constexpr int KV_BYTES = FP8_CACHE ? 1 : 2;

constexpr int SLICES = SLICES_OF(HEAD_DIM, HEAD_DIM_V);
constexpr int TEAM_WARPS = TILE_Q / 16 * SLICES;
constexpr int TEAMS = WARPS / TEAM_WARPS;
constexpr bool LARGE_BLOCK = IS_LARGE_BLOCK(TARGET_ARCH, WARPS, TEAM_WARPS);
static_assert(TEAMS * TEAM_WARPS == WARPS, "a block is made of whole teams");
static_assert(TILE_K == 16 || TILE_K == 32, "a lane finds the address of one key of a tile");

using KTile = SharedTile<TILE_K, KV_BYTES * HEAD_DIM>;
using VTile = SharedTile<TILE_K, KV_BYTES *(LATENT ? HEAD_DIM : HEAD_DIM_V)>;
constexpr int V_OFFSET = LATENT ? 0 : KTile::BYTES;
constexpr int STAGE_BYTES = V_OFFSET + VTile::BYTES;
static_assert(V_OFFSET % (8 * VTile::SLAB_BYTES) == 0 && STAGE_BYTES % (8 * KTile::SLAB_BYTES) == 0 &&
                  STAGE_BYTES % (8 * VTile::SLAB_BYTES) == 0,
              "every tile starts where its swizzle does");

constexpr int TEAM_BYTES = TEAM_BYTES_OF(STAGES * STAGE_BYTES, RESULT_BYTES(TILE_Q, HEAD_DIM_V));
constexpr int MASS_OFFSET = SHARED_BYTES - RESULT_MASS_BYTES(WARPS);
constexpr int EXCHANGE_OFFSET = MASS_OFFSET - SCORE_EXCHANGE_BYTES(WARPS, SLICES, TILE_K);
constexpr int BLOCK_SET_OFFSET = EXCHANGE_OFFSET - BLOCK_SET_BYTES(SPARSE);
static_assert(TEAMS * TEAM_BYTES == BLOCK_SET_OFFSET, "the host has sized shared memory alike");

extern __shared__ __align__(1024) char shared_memory[];

struct Role {
    int warp, team, first_row, slice;

    DEVICE Role()
        : warp(warp_index()), team(u32(warp) / TEAM_WARPS), first_row(u32(warp) % TEAM_WARPS / SLICES * 16),
          slice(u32(warp) % SLICES) {}

    DEVICE u32 stage_address(int stage) const {
        return shared_address(shared_memory) + team * TEAM_BYTES + stage * STAGE_BYTES;
    }

    DEVICE void sync_team() const {
        if constexpr (TEAM_WARPS == 1)
            __syncwarp();
        else if constexpr (TEAMS == 1)
            __syncthreads();
        else
            named_sync(1 + team, 32 * TEAM_WARPS);
    }
};

// The sequence that a block is working on.
struct Work {
    const attention_params &p;
    const decode_order &order;
    column heads;
    cell sequence;
};
