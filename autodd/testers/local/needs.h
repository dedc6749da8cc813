// Which of the files and folders around a project its command needs, such as a Makefile or a library.
#pragma once

#include "autodd/testers/local/oracle.h"
#include "common/base/progress.h"

// Hides all that the candidate can be shown to fail without, by adding it to the layout's hidden paths. No
// test may be running. Returns the number of tests.
int needs_hide_the_rest(struct oracle *oracle, const struct candidate *candidate, struct progress *progress);
// Hides what another oracle has found needless.
void needs_hide(struct oracle *oracle, const struct strlist *paths);
