// Bringing headers into the file under test: the user's own, or with --standalone all of them.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/testers/local/oracle.h"

// Adds every header that the files at `paths` may include from beside them or from the command's folders.
void headers_add_included(struct strlist *paths, const struct command *command);

// Folds the user's own headers into a candidate of one file. NULL if it includes none.
// `tokens` gets the size of all the files.
struct candidate *headers_fold_own(struct candidate *candidate, const struct command *command,
                                   size_t *tokens);

// Expands every #include with the compiler's own preprocessor, in the oracle's first worker.
struct candidate *headers_expand_all(const struct candidate *candidate, struct oracle *oracle,
                                     struct error *error);
