#include "assert_close/compare/locator.h"

#include <inttypes.h>
#include <string.h>

#include "assert_close/vectorized.h"
#include "common/base/alloc.h"
#include "common/base/integer.h"

// Neighbouring elements along the fastest axis.
struct run {
    const uint8_t *mismatched;
    int64_t start, count;
};

int shift_to_fit(int64_t extent, int64_t bins) {
    int shift = 0;
    while ((extent - 1) >> shift >= bins)
        shift++;
    return shift;
}

static void lay_out_grid(struct locator *locator) {
    struct grid *grid = &locator->grid;
    const struct walk *walk = &locator->walk;
    grid->elements = shape_elements(&walk->shape);
    grid->column_axis = -1;
    for (int i = 0; walk->depth > 1 && i < walk->depth; i++)
        grid->column_axis = walk->axes[i] > grid->column_axis ? walk->axes[i] : grid->column_axis;
    if (grid->column_axis < 0) {
        int fold = shift_to_fit(grid->elements, 1) / 2 + 1;
        grid->columns = grid->elements <= 64 ? grid->elements : (int64_t)1 << (fold > 6 ? fold : 6);
    } else {
        grid->columns = walk->shape.extents[grid->column_axis];
    }
    grid->rows = (grid->elements + grid->columns - 1) / grid->columns;
    grid->row_shift = shift_to_fit(grid->rows, GRID_SIDE);
    grid->column_shift = shift_to_fit(grid->columns, GRID_SIDE);
    int64_t stride = 1;
    for (int axis = grid->column_axis - 1; axis >= 0; axis--) {
        locator->row_strides[axis] = stride;
        stride *= walk->shape.extents[axis];
        grid->band_rows = grid->band_rows > 1 ? grid->band_rows : stride;
    }
}

struct locator *locator_create(const struct walk *walk) {
    struct locator *locator = xcalloc(1, sizeof *locator + sizeof *locator->axes * (size_t)walk->shape.ndim);
    locator->walk = *walk;
    lay_out_grid(locator);
    for (int axis = 0; axis < walk->shape.ndim; axis++) {
        locator->axes[axis].first = locator->axes[axis].last = -1;
        locator->axes[axis].shift = shift_to_fit(walk->shape.extents[axis], AXIS_BINS);
    }
    return locator;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void note_index(struct axis_profile *profile, int64_t index) {
    if (profile->first < 0)
        profile->first = index;
    if (profile->step != 1)
        profile->step = common_divisor(profile->step, imaxabs(index - profile->first));
    profile->first = smaller(profile->first, index);
    profile->last = index > profile->last ? index : profile->last;
}

static inline uint64_t count_ones(const uint8_t *flags, int64_t count) {
    uint64_t total = 0, word;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        memcpy(&word, flags + i, sizeof word);
        total += word * 0x0101010101010101 >> 56; // adds up the eight bytes in the top one
    }
    for (; i < count; i++)
        total += flags[i];
    return total;
}

VECTORIZED static void add_each(uint64_t *restrict bins, const uint8_t *restrict flags, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        bins[i] += flags[i];
}

// Adds the mismatch at each index to bins[index >> shift].
static void add_binned(uint64_t *bins, int shift, struct run run) {
    if (!shift) {
        add_each(bins + run.start, run.mismatched, run.count);
        return;
    }
    for (int64_t done = 0; done < run.count;) {
        int64_t bin = (run.start + done) >> shift;
        int64_t end = smaller(((bin + 1) << shift) - run.start, run.count);
        bins[bin] += count_ones(run.mismatched + done, end - done);
        done = end;
    }
}

static void add_along(struct axis_profile *profile, struct run run) {
    note_index(profile, run.start);
    note_index(profile, run.start + run.count - 1);
    int64_t on_step = 0;
    for (int64_t i = 0; profile->step > 1 && i < run.count; i += profile->step)
        on_step += run.mismatched[i];
    if (profile->step > 1 && (uint64_t)on_step != count_ones(run.mismatched, run.count))
        for (int64_t i = 0; profile->step > 1 && i < run.count; i++)
            if (run.mismatched[i])
                note_index(profile, run.start + i);

    add_binned(profile->bins, profile->shift, run);
    for (int64_t done = 0; done < run.count;) {
        int64_t residue = (run.start + done) % AXIS_PERIOD;
        int64_t count = smaller(AXIS_PERIOD - residue, run.count - done);
        add_each(profile->residues + residue, run.mismatched + done, count);
        done += count;
    }
}

static void add_folded(struct grid *grid, struct run run) {
    for (int64_t done = 0; done < run.count;) {
        int64_t row = (run.start + done) / grid->columns, column = (run.start + done) % grid->columns;
        struct run piece = {run.mismatched + done, column, smaller(grid->columns - column, run.count - done)};
        add_binned(grid->cells[row >> grid->row_shift], grid->column_shift, piece);
        done += piece.count;
    }
}

static void add_to_grid(struct locator *locator, const int64_t *index, int run_axis, struct run run) {
    struct grid *grid = &locator->grid;
    int64_t row = 0;
    for (int axis = 0; axis < grid->column_axis; axis++)
        row += axis == run_axis ? 0 : index[axis] * locator->row_strides[axis];
    if (grid->column_axis < 0) {
        add_folded(grid, run);
    } else if (grid->column_axis == run_axis) {
        add_binned(grid->cells[row >> grid->row_shift], grid->column_shift, run);
    } else {
        int64_t column = index[grid->column_axis] >> grid->column_shift;
        for (int64_t i = 0; i < run.count; i++)
            grid->cells[(row + (run.start + i) * locator->row_strides[run_axis]) >> grid->row_shift]
                       [column] += run.mismatched[i];
    }
}

static void add_run(struct locator *locator, const int64_t *index, struct run run) {
    const uint8_t *first = memchr(run.mismatched, 1, (size_t)run.count);
    if (!first)
        return;
    const uint8_t *last = memrchr(run.mismatched, 1, (size_t)run.count);
    run = (struct run){first, run.start + (first - run.mismatched), last - first + 1};

    const struct walk *walk = &locator->walk;
    uint64_t mismatches = count_ones(run.mismatched, run.count);
    for (int i = 0; i < walk->depth - 1; i++) {
        struct axis_profile *profile = &locator->axes[walk->axes[i]];
        int64_t at = index[walk->axes[i]];
        note_index(profile, at);
        profile->bins[at >> profile->shift] += mismatches;
        profile->residues[at % AXIS_PERIOD] += mismatches;
    }
    int run_axis = walk->axes[walk->depth - 1];
    add_along(&locator->axes[run_axis], run);
    add_to_grid(locator, index, run_axis, run);
}

void locator_add(struct locator *locator, int64_t position, const uint8_t *mismatched, size_t count) {
    const struct walk *walk = &locator->walk;
    if (!walk->depth) {
        locator->grid.cells[0][0] += mismatched[0];
        return;
    }
    int64_t index[MAX_DIMS];
    walk_index(walk, position, index);
    int run_axis = walk->axes[walk->depth - 1];
    for (int64_t done = 0; done < (int64_t)count;) {
        int64_t length = smaller(walk->shape.extents[run_axis] - index[run_axis], (int64_t)count - done);
        add_run(locator, index, (struct run){mismatched + done, index[run_axis], length});
        done += length;
        index[run_axis] = 0;
        for (int i = walk->depth - 2; i >= 0 && ++index[walk->axes[i]] == walk->shape.extents[walk->axes[i]];
             i--)
            index[walk->axes[i]] = 0;
    }
}

static void merge_profile(struct axis_profile *total, const struct axis_profile *part) {
    if (part->first < 0)
        return;
    note_index(total, part->first);
    note_index(total, part->last);
    total->step = common_divisor(total->step, part->step);
    for (int bin = 0; bin < AXIS_BINS; bin++)
        total->bins[bin] += part->bins[bin];
    for (int residue = 0; residue < AXIS_PERIOD; residue++)
        total->residues[residue] += part->residues[residue];
}

void locator_merge(struct locator *total, const struct locator *part) {
    for (int axis = 0; axis < total->walk.shape.ndim; axis++)
        merge_profile(&total->axes[axis], &part->axes[axis]);
    for (int row = 0; row < GRID_SIDE; row++)
        for (int column = 0; column < GRID_SIDE; column++)
            total->grid.cells[row][column] += part->grid.cells[row][column];
}
