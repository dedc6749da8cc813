// Decodes wait for memory and prefill for the tensor cores, so a batch with much of both ends sooner if they
// run side by side. Its thin tiles are then numbered after the full ones, and each kind has its own counter
// and its own workers. A worker whose queue is empty takes from the other.
#pragma once

#include "kernels/device/shared/pieces.h"

#define ONE_QUEUE 0x7fffffff

// It lies where order->counter points.
struct tile_queues {
    int taken[2];     // after the workers' first tiles; the thin ones' count is second
    int first_thin;   // tile, or ONE_QUEUE
    int full_workers; // the first ones
};

// Longer tiles than these must all start at once, as they do in one queue.
#define LONGEST_FULL_SHARE 0.5f
#define LONGEST_THIN_SHARE 0.7f
#define LEAST_THIN_WORK 0.1f

// The full tiles get the fewest workers that finish them, in whole rounds, within a worker's share.
HOST_DEVICE struct tile_queues choose_queues(struct tally full, struct tally thin, int workers) {
    struct tile_queues queues = {{0, 0}, ONE_QUEUE, workers};
    float cost = full.cost + thin.cost, share = quotient(cost, (float)workers);
    if (!full.tiles || full.largest > LONGEST_FULL_SHARE * share ||
        thin.largest > LONGEST_THIN_SHARE * share || thin.cost < LEAST_THIN_WORK * cost)
        return queues;
    int rounds = (int)quotient(share * full.tiles, full.cost);
    queues.first_thin = (int)full.tiles;
    queues.full_workers = int_clamp(steps_to_cover(full.tiles, rounds), workers - (int)thin.tiles, workers);
    return queues;
}

HOST_DEVICE bool prefers_thin(const struct tile_queues *queues, int worker) {
    return worker >= queues->full_workers;
}

HOST_DEVICE int first_queued_tile(const struct tile_queues *queues, int worker) {
    return prefers_thin(queues, worker) ? queues->first_thin + worker - queues->full_workers : worker;
}

// The tile that a worker has got when a queue's counter stood at `taken`, or -1 if that queue is empty.
HOST_DEVICE int queued_tile(const struct tile_queues *queues, int workers, int tiles, bool thin, int taken) {
    int tile = taken + (thin ? queues->first_thin + workers - queues->full_workers : queues->full_workers);
    return tile < (thin ? tiles : queues->first_thin) ? tile : -1;
}
