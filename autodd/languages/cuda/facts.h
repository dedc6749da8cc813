// What libclang knows about a candidate's files: what names refer to, which functions are instantiated
// and with what, and the types and values of declarations. Passes work without facts, and guess more.
#pragma once

#include "autodd/model/candidate.h"
#include "common/toolchain/clang_setup.h"

struct facts;

// Parses each source, with the candidate's headers, in a child process; relative paths in `setup` start from
// the working folder. Blocks for up to `timeout` seconds for each, and may run on any thread. Code with
// errors still gives facts. NULL means that libclang is missing, crashed or ran out of time.
struct facts *facts_collect(const struct candidate *candidate, const struct clang_setup *setup,
                            double timeout, struct error *error);
void facts_free(struct facts *facts);
