// Tile schedulers. One whole warp of each block calls next() until it returns false.
// Reads the spec's SCHEDULER, CLUSTER, SPLIT_KEYS, SIT_OUT and LOG_LEVEL.
#pragma once

#include "kernels/device/forward/prepare_tiles.cuh"
#include "kernels/device/ptx/copy.cuh"
#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/shared/line_walk.h"
#include "kernels/device/tile/line.cuh"

// Each source gives a worker (a block, or a cluster) its first tile, and then one for each round.
// Any number past the last tile ends the worker.
struct SingleTile {
    struct Shared {};
    DEVICE void start(Shared &, const attention_params &, const tile_order &) {}
    DEVICE int first(const tile_order &) {
        return blockIdx.x / CLUSTER;
    }
    DEVICE int take(Shared &, const attention_params &, const tile_order &order, int) {
        return order.tiles;
    }
};

struct StaticDeal : SingleTile {
    DEVICE int take(Shared &, const attention_params &, const tile_order &, int round) {
        return dealt_tile(blockIdx.x / CLUSTER, gridDim.x / CLUSTER, round);
    }
};

// The counter lies in the caller's workspace, so concurrent streams cannot disturb it. kerf_prepare_tiles has
// cleared it.
struct AtomicCounter : StaticDeal {
    DEVICE int take(Shared &shared, const attention_params &p, const tile_order &order, int round) {
        return order.counter ? gridDim.x + count_up(order.counter)
                             : StaticDeal::take(shared, p, order, round);
    }

    static DEVICE int count_up(int *counter) {
        return warp_uniform(lane_index() == 0 ? atomicAdd(counter, 1) : 0);
    }
};

// See shared/queues.h. They are set up where pieces are chosen.
struct TwoQueues : AtomicCounter {
    static DEVICE tile_queues *queues_of(const tile_order &order) {
        return order.partial.slots ? (tile_queues *)order.counter : nullptr;
    }

    DEVICE int first(const tile_order &order) {
        return queues_of(order) ? first_queued_tile(queues_of(order), blockIdx.x) : blockIdx.x;
    }

    DEVICE int take(Shared &shared, const attention_params &p, const tile_order &order, int round) {
        tile_queues *queues = queues_of(order);
        if (!queues)
            return AtomicCounter::take(shared, p, order, round);
        NO_UNROLL
        for (int other = 0; other < 2; other++) {
            bool thin = prefers_thin(queues, blockIdx.x) ^ other;
            int tile =
                queued_tile(queues, gridDim.x, tile_count(&p, &order), thin, count_up(&queues->taken[thin]));
            if (tile >= 0)
                return tile;
        }
        return order.tiles;
    }
};

#if SCHEDULER == SCHEDULER_CLC
// The grid has a block for each tile; a running block cancels one that has not started, and does its work.
struct LaunchControl : SingleTile {
    struct Shared {
        alignas(16) u64 response[2];
        Barrier answered;
    };

    DEVICE void start(Shared &shared, const attention_params &, const tile_order &) {
        if (lane_index() == 0) {
            shared.answered.init(1);
            publish_barriers();
        }
        __syncwarp();
    }

    DEVICE int take(Shared &shared, const attention_params &, const tile_order &order, int round) {
        fence_async_proxy(); // the last response has been read
        __syncwarp();
        if (lane_index() == 0) {
            shared.answered.arrive_expecting(sizeof shared.response);
            asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"
                         " [%0], [%1];" ::"r"(shared_address(shared.response)),
                         "r"(shared.answered.address())
                         : "memory");
        }
        shared.answered.wait((round - 1) % 2);
        int block = order.tiles;
        asm volatile("{.reg .b128 response; .reg .pred won; ld.shared.b128 response, [%1];\n"
                     "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 won, response;\n"
                     "@won clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %0, response;}"
                     : "+r"(block)
                     : "r"(shared_address(shared.response))
                     : "memory");
        return block;
    }
};
using TileSource = LaunchControl;
#elif SCHEDULER == SCHEDULER_LINE
struct LinePart {
    using Shared = line_walk;

    DEVICE void start(Shared &walk, const attention_params &p, const tile_order &order) {
        int groups = column_groups(&order);
        auto weigh = [&](int batch) { return groups * line_weight(MASK, &p, &order, batch, TILE_K); };
        MeasuredLine<decltype(weigh)> line = {p.batch, weigh};
        line_seat seat = seat_of(&p, &order, blockIdx.x / CLUSTER);
        line.measure();
        int length = part_length(&order, line.total, seat.parts);
        Stretch first = line.sequence_at(seat.part * length);
        walk = walk_from(&order, seat, length, first.batch, first.begin, first.end);
        if (lane_index() < 2)
            order.partial.notes[partial_slot(blockIdx.x, lane_index())].piece.count = 0;
        __syncwarp();
    }

    DEVICE bool take(Shared &walk, const attention_params &p, const tile_order &order, tile_index &tile) {
        if (warp_uniform(walk_has_ended(&p, &order, &walk)))
            return false;
        int weight = line_weight(MASK, &p, &order, walk.batch, TILE_K);
        tile = tile_on_line(&order, &walk, weight, blockIdx.x, CLUSTER);
        __syncwarp();
        if (lane_index() == 0)
            walk_on(&order, &walk, weight);
        __syncwarp();
        return true;
    }
};
using TileSource = LinePart;
#elif SCHEDULER == SCHEDULER_DYNAMIC && SPLIT_KEYS && SIT_OUT
using TileSource = TwoQueues;
#elif SCHEDULER == SCHEDULER_DYNAMIC
using TileSource = AtomicCounter;
#elif SCHEDULER == SCHEDULER_STATIC
using TileSource = StaticDeal;
#else
using TileSource = SingleTile;
#endif

static_assert(CLUSTER == 1 || SCHEDULER <= SCHEDULER_STATIC || SCHEDULER == SCHEDULER_LINE,
              "the blocks of a cluster must agree on their tiles");

struct Scheduler {
    using Shared = TileSource::Shared;
    const attention_params &p;
    const tile_order &order;
    Shared &shared;
    TileSource source;
    int round = 0;

    DEVICE Scheduler(const attention_params &params, const tile_order &tiles, Shared &memory)
        : p(params), order(tiles), shared(memory) {}

    // Fills in the tile, or returns false.
    DEVICE bool next(tile_index &tile) {
        tile = {-1, -1, -1, -1};
        if (round == 0) {
            // No other warp touches global memory before this one has a tile.
            wait_for_previous_kernel();
            let_next_kernel_start();
            if (SPLIT_KEYS && SCHEDULER != SCHEDULER_LINE)
                fetch_tables();
            source.start(shared, p, order);
        }
#if SCHEDULER == SCHEDULER_LINE
        bool valid = source.take(shared, p, order, tile);
#else
        if (round)
            trace("query", -1, tile);
        int number = round ? source.take(shared, p, order, round) : source.first(order);
        bool valid = number < tile_count(&p, &order);
        if (valid)
            tile = tile_at(&p, &order, number, SPLIT_KEYS);
        trace(round == 0 ? "map" : "pull", number, tile);
#endif
#if LOG_LEVEL >= 2
        if (!valid && lane_index() == 0)
            printf("[FA] block %d on sm=%d took %d tiles\n", blockIdx.x, sm_index(), round);
#endif
        round++;
        return valid;
    }

    // Otherwise the first tile waits for one line of them after another.
    DEVICE void fetch_tables() const {
        if (order.ranking && 8 * lane_index() < p.batch)
            prefetch_near(order.ranking + 8 * lane_index());
        const int *lengths[] = {p.cu_seqlens_q, p.cu_seqlens_k, p.cache_seqlens};
        UNROLL
        for (const int *array : lengths)
            if (array && 8 * lane_index() < p.batch)
                prefetch_near(array + 8 * lane_index());
    }

    DEVICE void trace(const char *event, int number, tile_index tile) const {
#if LOG_LEVEL >= 3
        if (lane_index() == 0)
            printf("[CLC] %s sm=%d cta=%d/%d linear=%d/%d (m_blk=%d,h=%d,b=%d,s=%d) valid=%d\n", event,
                   sm_index(), blockIdx.x % CLUSTER, CLUSTER, number, tile_count(&p, &order), tile.m_block,
                   tile.head_pack, tile.batch, tile.split, tile.m_block >= 0);
#endif
    }
};
