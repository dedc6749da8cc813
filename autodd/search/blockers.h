// What keeps a candidate from a cheaper level: a name that the level's prelude lacks. While the name is still
// there, or if it is in a header while the includes are the same, trying that level again is pointless.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/testers/local/oracle.h"

struct blocker {
    char *name;        // in the candidate's text, or NULL
    uint64_t includes; // otherwise a hash of its #include lines, or 0
    size_t tokens;     // otherwise its size then; 0 when nothing blocks
};

// Records why `candidate` lost the failure at a cheaper level, printing `output`.
void blocker_learn(struct blocker *blocker, const struct candidate *candidate, const struct strbuf *output);
void blocker_forget(struct blocker *blocker);
bool blocker_holds(const struct blocker *blocker, const struct candidate *candidate);
