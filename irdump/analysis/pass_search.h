// Finding the passes that matter with few compiles.
#pragma once

#include "common/base/regex.h"
#include "irdump/stages/passes.h"

// Says yes or no about the snapshot at a limit. Returns false on an error.
typedef bool snapshot_question(void *context, int limit, bool *answer, struct error *error);

struct bisection {
    bool at_first, at_last; // the answers at the two ends
    int pass;               // where the answer turns; 0 when the ends agree
    int questions;
};

bool bisect_passes(int first, int last, snapshot_question *question, void *context, struct bisection *result,
                   struct error *error);

// The chosen functions of a snapshot as plain text, one instruction a line, for patterns to search.
bool snapshot_text(struct snapshots *snapshots, int limit, enum artifact stage, const struct regex *kernel,
                   struct strbuf *text, struct error *error);

// Sets changed[N - 1] for each pass N in (first, last] whose snapshot differs from the one before. It halves
// ranges whose ends differ, so it misses a change that a later pass in the same range undoes exactly.
bool find_changing_passes(struct snapshots *snapshots, const struct regex *kernel, int first, int last,
                          bool *changed, struct error *error);
