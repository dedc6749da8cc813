// Bringing headers into the file under test: the user's own, or with --standalone all of them.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/testers/local/oracle.h"

// Adds every header that the files at `paths` may include from beside them or from the command's folders.
void headers_add_included(struct strlist *paths, const struct command *command);

// Folds the user's own headers into a candidate of one file. NULL if it includes none.
// `tokens` gets the size of all the files.
struct candidate *headers_fold_own(struct candidate *candidate, const struct command *command,
                                   const build_trees *trees, size_t *tokens);
// Adds the real paths of the own headers that a scope's files include, directly or not.
void headers_list_own(const struct scope *scope, const struct command *command, struct strlist *paths);

// Expands every #include with the compiler's own preprocessor, in the oracle's first worker.
struct candidate *headers_expand_all(const struct candidate *candidate, struct oracle *oracle,
                                     struct error *error);
