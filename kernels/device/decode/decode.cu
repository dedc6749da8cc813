// The decode kernel, for sm_80 and later: a few rows of queries against many keys, at the speed of memory.
// decode_order.h says how blocks share the work, and team.cuh how warps do.
#include "kernels/device/decode/attend.cuh"
#include "kernels/device/decode/key_stream.cuh"
#include "kernels/device/decode/line.cuh"
#include "kernels/device/decode/results.cuh"

// The first rounds of the loop only fill the ring. Small runs wait for their own instructions to arrive from
// memory, so the copies appear in the code just once.
DEVICE void attend_share(const Work &work, const Role &role, share part) {
    KeyStream stream(work, role, part);
    WarpAttention attention(work, role);
    int first_keys[STAGES] = {}; // of the tiles in the ring, oldest first
    int tiles = stream.tiles_left(), stage = 0;
    NO_UNROLL
    for (int tile = 1 - STAGES; tile < tiles; tile++) {
        UNROLL
        for (int i = 0; i < STAGES; i++)
            first_keys[i] = i + 1 < STAGES ? first_keys[i + 1] : stream.first_key;
        if (tile + STAGES - 1 < tiles)
            stream.load(role.stage_address(stage));
        commit_copies();
        stage = stage + 1 == STAGES ? 0 : stage + 1;
        if (tile < 0)
            continue;
        wait_for_copies<STAGES - 1>();
        role.sync_team();
        attention.attend(role.stage_address(stage), first_keys[0], tile_end(work, first_keys[0]));
        role.sync_team();
    }
    __syncthreads();
    attention.store(team_results(role.team), team_lse(role.team));
    __syncthreads();
    merge_teams(work, part);
}

DEVICE void trace(const Work &work, share part) {
#if LOG_LEVEL >= 2
    if (threadIdx.x == 0)
        printf("[FA] decode sm=%d block=%d (row=%d,h=%d,b=%d) keys=%d..%d share=%d..%d/%d\n", sm_index(),
               blockIdx.x, work.heads.first_row, work.heads.first_head, work.sequence.batch,
               work.sequence.visible.begin, work.sequence.visible.end, part.begin, part.end, part.weight);
#endif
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
    if (order.balanced) {
        Line line(p, order, work.heads);
        line.measure();
        begin = part_start(line.total, order.parts, part);
        Line::Stretch first = line.sequence_at(begin);
        batch = first.batch;
        begin -= first.begin;
        end = part_start(line.total, order.parts, part + 1) - first.begin;
    }
    for (; batch < p.batch; batch++) {
        work.sequence = cell_at(MASK, &p, &order, work.heads, batch);
        int weight = order.balanced ? weight_of(p, order, work.sequence) : order.pieces.value;
        share mine = {begin, min(end, weight), weight};
        trace(work, mine);
        if (work.sequence.rows)
            attend_share(work, role, mine);
        begin = 0;
        end -= weight;
        if (end <= 0)
            return;
        __syncthreads();
    }
}

// Follows a balanced run. The blocks at x finish the sequence that block x of that run opened and left
// unfinished, if there is one. They find it while that run is still going.
extern "C" __global__ void __launch_bounds__(MERGE_THREADS)
    kerf_merge_splits(const __grid_constant__ attention_params p,
                      const __grid_constant__ decode_order order) {
    constexpr int WARP_ITEMS = 32 / MERGE_SPREAD;
    // This grid must not end before that one, even when it has nothing to merge.
    if (blockIdx.x == gridDim.x - 1) {
        wait_for_previous_kernel();
        return;
    }
    int index = divide(blockIdx.x, order.parts), part = blockIdx.x - index * order.parts.value;
    Line line(p, order, column_at(&p, &order, index));
    line.measure();
    int cut = part_start(line.total, order.parts, part + 1);
    Line::Stretch last = line.sequence_at(cut - 1);
    if (last.end == cut || last.begin < part_start(line.total, order.parts, part))
        return;
    Work work = {p, order, line.heads, cell_at(MASK, &p, &order, line.heads, last.batch)};
    Item item((blockIdx.y * MERGE_THREADS + threadIdx.x) / 32 * WARP_ITEMS + lane_index() % WARP_ITEMS);
    if (item.row >= work.sequence.rows)
        return;
    int pieces = part_holding(line.total, order.parts, last.end - 1) - part + 1;

    wait_for_previous_kernel();
    Piece merged = merge_all<8, MERGE_SPREAD>(pieces, [&](int i) {
        int slot = partial_slot(blockIdx.x + i, i == 0);
        return Piece{__ldcg(partial_values(order, slot, item)), __ldcg(partial_lse(order, slot, item))};
    });
    if (lane_index() < WARP_ITEMS)
        store_output(work, item, merged);
}
