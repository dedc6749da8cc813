// What libclang knows about a candidate's main file: what names refer to, which functions are instantiated
// and with what, and the types and values of declarations. Passes work without facts, and guess more.
#pragma once

#include "autodd/model/candidate.h"

struct facts;

// Parses the main file in a child process. `command` is the user's command, from which the standard,
// architecture, macros and include paths are taken; relative paths start from the working folder.
// `cuda_headers` may be NULL. Blocks for up to `timeout` seconds, and may run on any thread.
// Code with errors still gives facts. NULL means that libclang is missing, crashed or ran out of time.
struct facts *facts_collect(const struct candidate *candidate, const struct strlist *command,
                            const char *cuda_headers, double timeout, struct error *error);
void facts_free(struct facts *facts);
