// The lines of --trace, one for each finished job.
#pragma once

#include "autodd/search/search.h"

void trace_test(struct search *search, const struct job *job);
// For a test of a whole candidate, with no edits in question.
void trace_level(struct search *search, const struct job *job);
void trace_parse(struct search *search, const struct job *job);
