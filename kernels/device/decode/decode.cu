// The decode kernel, for sm_80 and later: a few rows of queries against many keys, at the speed of memory.
// decode_order.h says how blocks share the work, and team.cuh how warps do.
#include "kernels/device/decode/attend.cuh"
#include "kernels/device/decode/convoy.cuh"
#include "kernels/device/decode/head_start.cuh"
#include "kernels/device/decode/unfinished.cuh"

// The first rounds of the loop only fill the ring.
DEVICE void attend_share(const Work &work, const Role &role, share part) {
    KeyStream stream(work, role, part);
    int first_keys[STAGES] = {}; // of the tiles in the ring, oldest first
    first_keys[STAGES - 1] = stream.load(role.stage_address(0));
    commit_copies();
    WarpAttention attention(work, role);
    Convoy convoy(work, part, stream.walk.end);
    NO_UNROLL
    for (int tile = 2 - STAGES, stage = 1;; tile++) {
        UNROLL
        for (int i = 0; i + 1 < STAGES; i++)
            first_keys[i] = first_keys[i + 1];
        first_keys[STAGES - 1] = stream.load(role.stage_address(stage));
        commit_copies();
        stage = stage + 1 == STAGES ? 0 : stage + 1;
        if (tile < 0)
            continue;
        if (first_keys[0] == KeyStream::NO_KEY)
            break;
        convoy.keep_pace(tile);
        wait_for_copies<STAGES - 1>();
        role.sync_team();
        attention.attend(role.stage_address(stage), first_keys[0], tile_end(work, first_keys[0]));
        role.sync_team();
    }
    attention.store(team_results(role.team), team_masses(role.team));
    __syncthreads();
    merge_teams(work, role, part);
}

DEVICE void trace(const Work &work, share part) {
#if LOG_LEVEL >= 2
    if (threadIdx.x == 0)
        printf("[FA] decode sm=%d block=%d (row=%d,h=%d,b=%d) keys=%d..%d share=%d..%d/%d\n", sm_index(),
               blockIdx.x, work.heads.first_row, work.heads.first_head, work.sequence.batch,
               work.sequence.visible.begin, work.sequence.visible.end, part.begin, part.end, part.weight);
#endif
}

// The columns cover max_seq_q queries of each sequence. The blocks take turns at any rows beyond those.
DEVICE void attend_surplus_rows(Work &work, const Role &role) {
    const attention_params &p = work.p;
    const decode_order &order = work.order;
    int packs = divide(p.heads, order.pack), covered = order.row_tiles.value * order.tile_rows;
    NO_UNROLL
    for (int first = 0; first < p.batch; first += 32) {
        int mine = first + lane_index();
        int surplus = mine < p.batch ? query_extent(&p, mine).length * order.pack.value - covered : 0;
        NO_UNROLL
        for (u32 longer = __ballot_sync(ALL_LANES, surplus > 0); longer; longer &= longer - 1) {
            int lane = __ffs(longer) - 1, batch = first + lane;
            int tiles = packs * ceil_div(__shfl_sync(ALL_LANES, surplus, lane), order.tile_rows);
            NO_UNROLL
            for (int tile = (blockIdx.x + batch) % gridDim.x; tile < tiles; tile += gridDim.x) {
                work.heads = column_at(&p, &order, tile % packs * order.row_tiles.value);
                work.heads.first_row = covered + tile / packs * order.tile_rows;
                work.sequence = cell_at(MASK, &p, &order, work.heads, batch);
                __syncthreads();
                attend_share(work, role, {0, 1, 1, false});
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    KERNEL_NAME(const __grid_constant__ attention_params p, const __grid_constant__ decode_order order) {
    wait_for_previous_kernel();
    let_next_kernel_start();
    Role role;
    int index = divide(blockIdx.x, order.parts), part = blockIdx.x - index * order.parts.value;
    Work work = {p, order, column_at(&p, &order, index)};

    // This block's stretch of the line, counted from the start of sequence `batch`.
    int batch = divide(part, order.pieces), begin = part - batch * order.pieces.value, end = begin + 1;
    if (order.may_be_even)
        take_head_start(work, role, batch, begin);
    Line line(p, order);
    if (order.may_be_balanced)
        line.measure();
    if (!line.even) {
        begin = part_start(line.total, order.parts, part);
        Stretch first = line.sequence_at(begin);
        batch = first.batch;
        begin -= first.begin;
        end = part_start(line.total, order.parts, part + 1) - first.begin;
    }
    for (; batch < p.batch; batch++) {
        work.sequence = cell_at(MASK, &p, &order, work.heads, batch);
        int weight = line.even ? order.pieces.value : weight_of(p, order, work.sequence.keys.length);
        share mine = {begin, min(end, weight), weight, line.even};
        trace(work, mine);
        if (work.sequence.rows)
            attend_share(work, role, mine);
        begin = 0;
        end -= weight;
        if (end <= 0)
            break;
        __syncthreads();
    }
    if (LARGE_BLOCK && !line.even && order.cluster > 1)
        finish_in_cluster(work, part);
    if (PACKED_QUERIES)
        attend_surplus_rows(work, role);
}

// Follows a run that may be balanced, and has no clusters. The blocks at x finish what block x of that run
// opened, and find out what that is while the run is still going.
extern "C" __global__ void __launch_bounds__(MERGE_THREADS, MERGE_BLOCKS_PER_SM)
    kerf_merge_splits(const __grid_constant__ attention_params p,
                      const __grid_constant__ decode_order order) {
    // This grid must not end before that one, even when it has nothing to merge.
    if (blockIdx.x == gridDim.x - 1) {
        wait_for_previous_kernel();
        return;
    }
    int index = divide(blockIdx.x, order.parts);
    Unfinished sequence = opened_by(p, order, blockIdx.x - index * order.parts.value);
    if (sequence.pieces == 1)
        return;
    Work work = {p, order, column_at(&p, &order, index)};
    work.sequence = cell_at(MASK, &p, &order, work.heads, sequence.batch);
    int lanes = order.merge_lanes, warp_items = lanes == 1 ? 32 : 32 / MERGE_LANES;
    int first_item = (blockIdx.y * MERGE_THREADS + threadIdx.x) / 32 * warp_items;
    if (first_item >= work.sequence.rows * ROW_ITEMS)
        return;
    Item item(first_item + (lane_index() & (warp_items - 1)));
    Destination destination = destination_of(work, item, lane_index() < warp_items);
    item.row = min(item.row, work.sequence.rows - 1);

    // The first pass is a rehearsal on unfinished data: it brings in the instructions while there is time.
    NO_UNROLL
    for (int pass = TARGET_ARCH < 90; pass < 2; pass++) {
        if (pass)
            wait_for_previous_kernel();
        auto piece_at = [&](int i) { return stored_piece(order, item, i); };
        WeightedSum sum = sum_all<MERGE_AT_ONCE>(lane_index() * lanes / 32, lanes, sequence.pieces, piece_at);
        if (lanes > 1)
            sum.add_other_lanes<32 / MERGE_LANES>();
        destination.store(sum, pass);
    }
}
