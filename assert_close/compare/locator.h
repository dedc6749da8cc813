// Where the mismatches sit, in memory that does not grow with the tensor: counts along each axis, and a grid.
#pragma once

#include "assert_close/walk.h"

enum { AXIS_BINS = 1024, AXIS_PERIOD = 256, GRID_SIDE = 256 };

struct axis_profile {
    int64_t first, last;            // the lowest and the highest index with a mismatch; -1 before any
    int64_t step;                   // the greatest common divisor of their distances
    int shift;                      // a bin holds 2^shift indices
    uint64_t bins[AXIS_BINS];       // mismatches by index >> shift
    uint64_t residues[AXIS_PERIOD]; // and by index % AXIS_PERIOD
};

// The tensor as a matrix: columns are its last axis longer than 1, and rows are the axes before, flattened.
// A tensor with one such axis is folded into rows. Cells span powers of two, so they line up with tiles.
struct grid {
    int column_axis; // -1 when folded
    int64_t elements, rows, columns;
    int64_t band_rows; // the rows of one matrix, such as a head's
    int row_shift, column_shift;
    uint64_t cells[GRID_SIDE][GRID_SIDE];
};

struct locator {
    struct walk walk;
    struct grid grid;
    int64_t row_strides[MAX_DIMS];
    struct axis_profile axes[]; // one for each axis of the shape
};

// Free it with free().
struct locator *locator_create(const struct walk *walk);
// Takes a 1 or a 0 for each of `count` elements of the walk from `position` on.
void locator_add(struct locator *locator, int64_t position, const uint8_t *mismatched, size_t count);
void locator_merge(struct locator *total, const struct locator *part);

// The least shift that fits `extent` indices into `bins` bins.
int shift_to_fit(int64_t extent, int64_t bins);
