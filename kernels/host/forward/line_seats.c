#include "kernels/host/forward/line_seats.h"

#include "kernels/device/shared/hopper_params.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/problem.h"

enum {
    MEMORY_BOUND_ROWS = 256, // on a KV head
    MOST_ROWS = 2048,        // beyond which a causal mask makes a sequence's tiles too unequal
};

// The time that a lean worker takes for a block of keys, as a share of another's.
static const double LEAN_COST = 0.62;

// Lean workers read the keys a second time, which pays only beside two whole tiles.
bool line_has_lean_tile(int64_t rows) {
    return rows > 2 * (int64_t)LEAN_TILE_ROWS && (rows - 1) % LEAN_TILE_ROWS < WARPGROUP_ROWS;
}

static bool fills_the_gpu(int part_workers, int workers, int most_idle) {
    return part_workers <= MAX_LINE_COLUMNS && workers % part_workers <= most_idle;
}

bool line_pays(const kerf_attn_problem *problem, const struct tile_order *shape, int workers) {
    int tiles = int_max(sequence_tiles(shape, problem->max_seq_q), problem->kv_heads);
    int64_t rows = problem_rows(problem, problem->max_seq_q);
    // One sequence's pieces would leave as many SMs over.
    int most_idle = workers / (problem->max_batch == 1 ? 8 : 16);
    bool lean = shape->tile_rows == LEAN_TILE_ROWS && line_has_lean_tile(rows);
    bool may_be_narrow = rows > MEMORY_BOUND_ROWS && rows <= MOST_ROWS &&
                         (problem->max_batch == 1 || (lean && tiles <= MAX_LINE_COLUMNS));
    return fills_the_gpu(tiles, workers, most_idle) ||
           (may_be_narrow && fills_the_gpu(tiles / problem->kv_heads, workers, most_idle));
}

static void seat_lean_workers(int full_tiles, int most, struct tile_order *order) {
    int seats = most / order->abreast;
    double best = (double)((full_tiles + 1) * order->abreast) / order->workers;
    for (int parts = 1; parts * full_tiles < seats; parts++) {
        int lean_parts = seats - parts * full_tiles;
        double full_time = 1.0 / parts, lean_time = LEAN_COST / lean_parts;
        double time = full_time > lean_time ? full_time : lean_time;
        if (time < best) {
            best = time;
            order->workers = seats * order->abreast;
            order->lean_workers = lean_parts * order->abreast;
        }
    }
}

void line_seat_workers(const kerf_attn_problem *problem, int seq_q, int most, struct tile_order *order) {
    bool lean = order->tile_rows == LEAN_TILE_ROWS && line_has_lean_tile((int64_t)seq_q * order->pack.value);
    // The heads' keys lie side by side, so they are best read together; but narrow parts leave fewer SMs
    // over.
    int most_idle = most / (problem_rows(problem, seq_q) <= MEMORY_BOUND_ROWS ? 8 : 16);
    bool all_abreast = !lean && fills_the_gpu(sequence_tiles(order, seq_q), most, most_idle);
    order->abreast = all_abreast ? order->head_packs : order->head_packs / problem->kv_heads;
    int part_workers = row_blocks(order, seq_q) * order->abreast;
    order->workers = int_max(most / part_workers, 1) * part_workers;
    if (lean)
        seat_lean_workers(row_blocks(order, seq_q) - 1, most, order);
}
