// Which cheaper levels are worth a try. A candidate is kept from one by a name that the level lacks: while
// the name is still there, or if it is in a header while the imports are the same, another try is pointless.
#pragma once

#include "autodd/search/job.h"

struct blocker {
    char *name;       // in the candidate's text, or NULL
    uint64_t imports; // otherwise the hash of its imports, or 0
    size_t tokens;    // otherwise its size then; 0 when nothing blocks
};

struct ladder {
    int lightest; // the last level worth trying
    struct blocker blockers[MAX_LEVELS];
};

// Records why a probe lost the failure.
void ladder_learn(struct ladder *ladder, const struct job *probe);
bool ladder_is_open(const struct ladder *ladder, int level, const struct candidate *candidate);
void ladder_forget(struct ladder *ladder);
// Leaves only the real command.
void ladder_give_up(struct ladder *ladder);
