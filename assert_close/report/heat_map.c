#include "assert_close/report/heat_map.h"

#include <inttypes.h>
#include <math.h>

enum { TERMINAL_ROWS = 16, TERMINAL_COLUMNS = 64, SHADES = 5 };

struct heat_map heat_map_fit(const struct grid *grid, int max_rows, int max_columns) {
    int row_shift = shift_to_fit(grid->rows, max_rows),
        column_shift = shift_to_fit(grid->columns, max_columns);
    return (struct heat_map){grid, (int)((grid->rows - 1) >> row_shift) + 1,
                             (int)((grid->columns - 1) >> column_shift) + 1, (int64_t)1 << row_shift,
                             (int64_t)1 << column_shift};
}

uint64_t heat_map_count(const struct heat_map *map, int row, int column) {
    int64_t height = map->cell_height >> map->grid->row_shift,
            width = map->cell_width >> map->grid->column_shift;
    uint64_t count = 0;
    for (int64_t y = row * height; y < (row + 1) * height && y < GRID_SIDE; y++)
        for (int64_t x = column * width; x < (column + 1) * width && x < GRID_SIDE; x++)
            count += map->grid->cells[y][x];
    return count;
}

// How much of the `size` indices from `start` on lie below `end`.
static int64_t overlap(int64_t start, int64_t size, int64_t end) {
    return end <= start ? 0 : end - start < size ? end - start : size;
}

double heat_map_share(const struct heat_map *map, int row, int column) {
    const struct grid *grid = map->grid;
    int64_t top = row * map->cell_height, left = column * map->cell_width;
    int64_t whole_rows = grid->elements / grid->columns;
    int64_t elements =
        overlap(top, map->cell_height, whole_rows) * overlap(left, map->cell_width, grid->columns);
    if (whole_rows >= top && whole_rows < top + map->cell_height)
        elements += overlap(left, map->cell_width, grid->elements % grid->columns);
    return elements ? (double)heat_map_count(map, row, column) / (double)elements : -1;
}

struct color heat_color(double share) {
    static const double stops[3][3] = {{150, 70, 200}, {235, 70, 60}, {255, 230, 80}};
    if (share <= 0)
        return share < 0 ? (struct color){0, 0, 0} : (struct color){44, 46, 54};
    double place = 2 * sqrt(share);
    int stop = place >= 1;
    uint8_t mixed[3];
    for (int i = 0; i < 3; i++)
        mixed[i] = (uint8_t)lround(stops[stop][i] + (stops[stop + 1][i] - stops[stop][i]) * (place - stop));
    return (struct color){mixed[0], mixed[1], mixed[2]};
}

// The characters carry the meaning alone, for logs and for readers who cannot tell the colours apart.
static void draw_shade(struct strbuf *out, int shade, bool colored) {
    static const int palette[SHADES] = {240, 135, 203, 208, 227};
    if (colored)
        strbuf_addf(out, "\033[38;5;%dm", palette[shade]);
    strbuf_add_char(out, ".:+*#"[shade]);
    if (colored)
        strbuf_add_str(out, "\033[0m");
}

static void draw_row(struct strbuf *out, const struct heat_map *map, int row, bool colored) {
    for (int column = 0; column < map->columns; column++) {
        double share = heat_map_share(map, row, column);
        if (share >= 0)
            draw_shade(out, (share > 0) + (share >= 0.1) + (share >= 0.5) + (share >= 1), colored);
    }
    strbuf_add_char(out, '\n');
}

static void label_row(struct strbuf *label, const struct locator *locator, int64_t row) {
    struct walk walk = walk_in_index_order(&locator->walk.shape);
    int64_t index[MAX_DIMS];
    walk_index(&walk, row * locator->grid.columns, index);
    strbuf_set_len(label, 0);
    format_indices(label, index, walk.shape.ndim);
}

static void draw_legend(struct strbuf *out, bool colored) {
    static const char *const meanings[SHADES] = {"none", "some", "a tenth", "half", "all"};
    for (int shade = 0; shade < SHADES; shade++) {
        strbuf_add_str(out, "    ");
        draw_shade(out, shade, colored);
        strbuf_addf(out, " %s", meanings[shade]);
    }
    strbuf_add_char(out, '\n');
}

void heat_map_draw(struct strbuf *out, const struct locator *locator, int terminal_columns, bool colored) {
    struct strbuf label = {0};
    label_row(&label, locator, locator->grid.rows - 1);
    int label_width = (int)label.len, room = terminal_columns - label_width - 5;
    room = room < 16 ? 16 : room > TERMINAL_COLUMNS ? TERMINAL_COLUMNS : room;
    struct heat_map map = heat_map_fit(&locator->grid, TERMINAL_ROWS, room);

    if (locator->grid.column_axis < 0)
        strbuf_addf(out, "  map, in rows of %" PRId64, locator->grid.columns);
    else
        strbuf_addf(out, "  map, with axis %d across", locator->grid.column_axis);
    strbuf_addf(out, " (a cell is %" PRId64 " down by %" PRId64 " across)\n", map.cell_height,
                map.cell_width);
    for (int row = 0; row < map.rows; row++) {
        label_row(&label, locator, row * map.cell_height);
        strbuf_addf(out, "    %-*s ", label_width, label.data);
        draw_row(out, &map, row, colored);
    }
    draw_legend(out, colored);
    strbuf_release(&label);
}
