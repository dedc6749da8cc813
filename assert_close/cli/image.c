#include "assert_close/cli/image.h"

#include <png.h>
#include <stdlib.h>

#include "assert_close/report/heat_map.h"
#include "common/base/alloc.h"
#include "common/base/output.h"

// Each side is scaled by a whole number to at most this many pixels.
enum { SIDE = 768, LARGEST_CELL = 48 };

static int pixels_per_cell(int cells) {
    return SIDE / cells < LARGEST_CELL ? SIDE / cells : LARGEST_CELL;
}

// Every other head, or whatever the leading axes count, has a lighter ground, so that they can be told apart.
static struct color cell_color(const struct heat_map *map, int row, int column) {
    if (!map->grid)
        return heat_color(0);
    double share = heat_map_share(map, row, column);
    int64_t band_rows = map->grid->band_rows;
    bool lighter = share == 0 && band_rows >= 2 * map->cell_height && row * map->cell_height / band_rows % 2;
    return lighter ? (struct color){62, 65, 76} : heat_color(share);
}

static struct color *paint(const struct grid *grid, png_image *image) {
    struct heat_map map =
        grid ? heat_map_fit(grid, GRID_SIDE, GRID_SIDE) : (struct heat_map){.rows = 1, .columns = 1};
    int cell_height = pixels_per_cell(map.rows), cell_width = pixels_per_cell(map.columns);
    int height = map.rows * cell_height, width = map.columns * cell_width;
    struct color *pixels = xcalloc((size_t)width * (size_t)height, sizeof *pixels);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            pixels[y * width + x] = cell_color(&map, y / cell_height, x / cell_width);
    image->width = (png_uint_32)width;
    image->height = (png_uint_32)height;
    return pixels;
}

bool image_write(const char *path, const struct grid *grid, struct error *error) {
    png_image image = {.version = PNG_IMAGE_VERSION, .format = PNG_FORMAT_RGB};
    struct color *pixels = paint(grid, &image);
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image); // NOLINT(bugprone-*): libpng's own macro
    void *encoded = xmalloc(size);
    bool written = png_image_write_to_memory(&image, encoded, &size, 0, pixels, 0, NULL)
                       ? output_write(path, encoded, size, error)
                       : error_set(error, "cannot write %s: %s", path, image.message);
    free(encoded);
    free(pixels);
    return written;
}
