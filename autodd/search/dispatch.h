// What an idle worker does next: confirm, probe, study, merge or test.
#pragma once

#include "autodd/search/search.h"

// False when there is nothing to do just now.
bool dispatch_job(struct search *search);
// The same for a pair of edits, once there is no other job.
bool dispatch_pair(struct search *search);
// Gives every idle worker a job for a candidate that may become current, at the most faithful shortcut.
void dispatch_head_start(struct search *search, struct candidate *candidate);
// Starts a study of the current candidate if that is due, or would help a search that is `stuck`.
bool dispatch_study(struct search *search, bool stuck);
// Whether a job is running that the search must not end without.
bool dispatch_awaits_result(const struct search *search);
