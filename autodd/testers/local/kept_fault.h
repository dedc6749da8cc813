// The identity of a failure that compute-sanitizer explains: what it says of it, and the statement that does
// it. The statement is known by the origins of its bytes, so it may move and shrink but not be swapped for
// another. Any number of threads may share one.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/testers/local/faults.h"

struct kept_fault;

// Keeps the fault that `known` ends by describing, unless that is NULL. Otherwise the first in device code,
// or else the first of all; NULL if there is none. The tool calls the candidate's first file `main_name`,
// which must outlive the result.
struct kept_fault *kept_fault_create(const struct faults *faults, const struct candidate *candidate,
                                     const char *main_name, const char *known);
void kept_fault_free(struct kept_fault *kept); // accepts NULL
const char *kept_fault_description(const struct kept_fault *kept);
bool kept_fault_is_after_free(const struct kept_fault *kept);

// The kept fault among a candidate's, or NULL.
const struct fault *kept_fault_find(struct kept_fault *kept, const struct faults *faults,
                                    const struct candidate *candidate);
// Whether it is the kept one, or another thread's part in it.
bool kept_fault_covers(struct kept_fault *kept, const struct fault *fault, const struct candidate *candidate);
// The innermost frame that lies in the candidate, or NULL. Sets `file` to its index.
const struct frame *frame_in_candidate(const frame_vec *frames, const struct candidate *candidate,
                                       const char *main_name, size_t *file);
