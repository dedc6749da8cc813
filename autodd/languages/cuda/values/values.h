// What a run shows of a program's integers and conditions. A failing program runs on one input, so most of
// what makes it general has one value, and can become that constant without changing what happens. A copy of
// the program that looks at each site (see sites.h) finds them.
#pragma once

#include "autodd/languages/cuda/values/sites.h"
#include "autodd/model/language.h"

struct values;

// On any thread. If the copy does not build or run, no value is known.
struct values *values_collect(const struct candidate *files, const struct trial *trial);
void values_free(struct values *values); // accepts NULL
// Of the candidate that was run.
size_t values_tokens(const struct values *values);
// The literal that a site always came to, or NULL.
const char *values_find(const struct values *values, uint64_t site_key);

enum coverage { COVERAGE_UNKNOWN, COVERAGE_RAN, COVERAGE_NEVER_RAN };

// Of any node. `values` may be NULL.
enum coverage values_coverage(const struct values *values, const struct unit *unit, uint32_t n);
