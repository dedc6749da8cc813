// What libclang knows about a candidate's files: what names refer to, which functions are instantiated
// and with what, and the types and values of declarations. Passes work without facts, and guess more.
#pragma once

#include <stdatomic.h>

#include "autodd/model/candidate.h"
#include "common/toolchain/clang_setup.h"

struct facts;

struct patience {
    double timeout;                  // seconds for each source
    const atomic_bool *is_cancelled; // may be NULL
};

// Parses each source, with the candidate's headers, in a child process; relative paths in `setup` start from
// the working folder. Blocks, and may run on any thread. Code with
// errors still gives facts. NULL means that libclang is missing, crashed or ran out of time.
struct facts *facts_collect(const struct candidate *candidate, const struct clang_setup *setup,
                            struct patience patience, struct error *error);
void facts_free(struct facts *facts);
