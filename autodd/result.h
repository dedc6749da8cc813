// What a reduction tells of itself: the comment on its result, a summary and JSON.
#pragma once

#include <jansson.h>

#include "autodd/reduction.h"

// The comment that a result starts with. NULL if its language has none.
char *result_preamble(const struct reduction *reduction);
// How long that is once the reduction has both quotes.
enum { PREAMBLE_LINES_WITH_QUOTES = 7 };
// The same for another failure, which is saved at `path`.
char *result_stray_preamble(const struct reduction *reduction, const struct stray *stray, const char *path);
// Takes such a comment off a text.
void preamble_strip(struct strbuf *text, const struct language *language);

// Including those of the runs that this one resumed.
double result_seconds(const struct reduction *reduction);

// These are for a reduction that has saved a result.
const struct candidate *result_candidate(const struct reduction *reduction);
void result_print_summary(const struct reduction *reduction, FILE *stream);
json_t *result_json(const struct reduction *reduction);
