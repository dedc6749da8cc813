// From the teams' results to the output: merged in the block, then in the cluster or through the workspace.
#pragma once

#include "kernels/device/decode/team.cuh"
#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/tile/destination.cuh"

DEVICE float *team_results(int team) {
    return (float *)(shared_memory + team * TEAM_BYTES);
}

// The row after the last team's belongs to the whole block.
DEVICE Mass *team_masses(int team) {
    return (Mass *)(shared_memory + MASS_OFFSET) + team * TILE_Q;
}

DEVICE float4 *team_values(int team, Item item) {
    return (float4 *)(team_results(team) + item.row * RESULT_PITCH(HEAD_DIM_V) + item.column);
}

DEVICE float4 *partial_values(const decode_order &order, int slot, Item item) {
    return (float4 *)(order.partial_out + size_t(slot * order.tile_rows + item.row) * HEAD_DIM_V +
                      item.column);
}

DEVICE Mass *partial_mass(const decode_order &order, int slot, Item item) {
    return (Mass *)order.partial_mass + slot * order.tile_rows + item.row;
}

DEVICE Destination destination_of(const Work &work, Item item, bool wanted) {
    const cell &sequence = work.sequence;
    query_row row = column_row(&work.order, work.heads, min(item.row, sequence.rows - 1));
    return {work.p,   sequence.queries.slot, sequence.queries.start + row.token,
            row.head, item.column,           wanted && item.row < sequence.rows};
}

DEVICE bool merges_in_cluster(const Work &work, share part) {
    return part.even && part.weight > 1 && work.order.cluster > 1;
}

#if __CUDA_ARCH__ >= 900
// A lane's part in merging an item across the cluster. It reads one piece in every MERGE_LANES.
struct ClusterItem {
    static constexpr int WARP_ITEMS = 32 / MERGE_LANES, PIECES = MAX_CLUSTER / MERGE_LANES;
    Item item;
    Destination destination;
    u32 values[PIECES], masses[PIECES];

    DEVICE ClusterItem(const Work &work, share part, int first_item)
        : item(first_item + lane_index() % WARP_ITEMS),
          destination(destination_of(work, item, lane_index() < WARP_ITEMS)) {
        UNROLL
        for (int i = 0; i < PIECES; i++) {
            int rank = rank_in_cluster() - part.begin + min(piece(i), part.weight - 1);
            values[i] = address_in_block(team_values(0, item), rank);
            masses[i] = address_in_block(team_masses(TEAMS) + item.row, rank);
        }
    }

    DEVICE void merge(share part) const {
        Piece pieces[PIECES];
        UNROLL
        for (int i = 0; i < PIECES; i++) {
            float2 mass = load_pair_from_block(masses[i]);
            pieces[i] = {load_floats_from_block(values[i]), {mass.x, piece(i) < part.weight ? mass.y : 0}};
        }
        WeightedSum sum;
        sum.add(pieces);
        sum.add_other_lanes<WARP_ITEMS>();
        destination.store(sum);
    }

  private:
    static DEVICE int piece(int i) {
        return lane_index() / WARP_ITEMS + i * MERGE_LANES;
    }
};
#endif

// Each block of the sequence merges some of the items, reading the others' shared memory. The last warps go
// first, since they had least to do in merge_teams(), and have their addresses ready by the barrier.
DEVICE void merge_in_cluster(const Work &work, const Role &role, share part) {
#if __CUDA_ARCH__ >= 900
    int first = ((WARPS - 1 - role.warp) * part.weight + part.begin) * ClusterItem::WARP_ITEMS;
    cluster_arrive_shared();
    ClusterItem item(work, part, first);
    cluster_wait_shared();
    NO_UNROLL
    while (first < work.sequence.rows * ROW_ITEMS) {
        item.merge(part);
        first += WARPS * part.weight * ClusterItem::WARP_ITEMS;
        if (first < work.sequence.rows * ROW_ITEMS)
            item = ClusterItem(work, part, first);
    }
    // No block may leave while it is being read.
    cluster_arrive_relaxed();
    cluster_wait();
#endif
}

DEVICE void store_piece(float4 *values, Mass *mass, Item item, Piece piece) {
    *values = piece.values;
    if (item.column == 0)
        *mass = piece.mass;
}

// The whole block calls it, once the teams' results are in shared memory.
DEVICE void merge_teams(const Work &work, const Role &role, share part) {
    bool whole = part.end - part.begin == part.weight, in_cluster = merges_in_cluster(work, part);
    NO_UNROLL
    for (int index = threadIdx.x; index < work.sequence.rows * ROW_ITEMS; index += THREADS) {
        Item item(index);
        WeightedSum sum;
        add_some<TEAMS>(sum, 0, 1, TEAMS, [&](int team) {
            return Piece{*team_values(team, item), team_masses(team)[item.row]};
        });
        int slot = partial_slot(blockIdx.x, part.begin == 0);
        if (in_cluster)
            store_piece(team_values(0, item), team_masses(TEAMS) + item.row, item, sum.result());
        else if (whole)
            destination_of(work, item, true).store(sum);
        else
            store_piece(partial_values(work.order, slot, item), partial_mass(work.order, slot, item), item,
                        sum.result());
    }
    if (in_cluster)
        merge_in_cluster(work, role, part);
}
