// Long sequences lose runs of neighbours, so that n items take about log n tests.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Past this many items, no single one is worth trying in place of them all.
enum { LONG_LIST = 32 };

// Proposes the runs of a long list of arguments, initializers or operands, each item with what follows it.
void propose_item_runs(struct pass_context *c, const span_vec *items, float compiles);
