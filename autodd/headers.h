// Finding the user's own headers, and bringing them into the file under test.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/testers/local/command.h"
#include "autodd/testers/local/layout.h"

// Adds every header that the files at `paths` may include from beside them or from the command's folders.
void headers_add_included(struct strlist *paths, const struct command *command);

// Folds the user's own headers into a candidate of one file. NULL if it includes none.
// `tokens` gets the size of all the files.
struct candidate *headers_fold_own(struct candidate *candidate, const struct command *command,
                                   const build_trees *trees, size_t *tokens);
// Adds the real paths of the own headers that a scope's files include, directly or not.
void headers_list_own(const struct scope *scope, const struct command *command, struct strlist *paths);
