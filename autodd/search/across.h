// The passes for several files, in whatever languages.
#pragma once

#include "autodd/model/language.h"

extern const struct pass empty_files_pass, shared_names_pass;

// Empties a file.
void across_propose_empty_files(const struct candidate *candidate, struct edit_list *out);
// Removes a name that one reader's file declares and another's uses, everywhere at once. For each place that
// spells it, the smallest of the readers' own `edits` that removes it there goes along.
void across_propose_shared_names(const struct candidate *candidate, const struct edit_list *edits,
                                 struct edit_list *out);
