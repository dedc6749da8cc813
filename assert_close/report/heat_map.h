// The locator's grid at the size that a view has room for.
#pragma once

#include "assert_close/compare/locator.h"

struct heat_map {
    const struct grid *grid;
    int rows, columns;
    int64_t cell_height, cell_width; // in elements
};

// At most GRID_SIDE either way.
struct heat_map heat_map_fit(const struct grid *grid, int max_rows, int max_columns);
uint64_t heat_map_count(const struct heat_map *map, int row, int column);
// The share of a cell's elements that mismatch, or -1 for a cell past the end of a folded tensor.
double heat_map_share(const struct heat_map *map, int row, int column);

struct color {
    uint8_t red, green, blue;
};

// Dark grey for no mismatch, then from purple through red to yellow.
struct color heat_color(double share);

// Draws the map in characters, each row labelled with the index at which it starts.
void heat_map_draw(struct strbuf *out, const struct locator *locator, int terminal_columns, bool colored);
