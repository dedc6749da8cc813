// How many workers a line gets, and for which tiles. See device/shared/line_walk.h.
#pragma once

#include "kernels/device/shared/tile_order.h"
#include "kernels/host/plan.h"

enum { MAX_LINE_COLUMNS = 32 }; // the workers of one part

// Whether the last of a column's tiles of LEAN_TILE_ROWS may get lean workers.
bool line_has_lean_tile(int64_t rows);

// Whether a line suits tiles of this shape better than pieces of one length.
bool line_pays(const kerf_attn_problem *problem, const struct tile_order *shape, int workers);

// Seats up to `most` workers, but at least one part, for a run with `seq_q` queries a sequence.
void line_seat_workers(const kerf_attn_problem *problem, int seq_q, int most, struct tile_order *order);
