// Tools cite a line as "a.cu(12)", "a.cu:12" or "a.ptx, line 12".
#pragma once

#include "common/base/lines.h"

// Where the number starts, if `at`, which lies in the string `text`, cites the file `name`; or else NULL.
const char *cited_number(const char *text, const char *at, const char *name);
// The first line of that file that a line of a string cites, or 0.
size_t cited_line(struct line line, const char *name);
