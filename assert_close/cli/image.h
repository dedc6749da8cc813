// The heat map as a PNG.
#pragma once

#include "assert_close/compare/locator.h"

// A NULL grid stands for a tensor without mismatches, and gives one plain field.
bool image_write(const char *path, const struct grid *grid, struct error *error);
