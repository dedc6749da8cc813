// Outcomes of real tests, one file each, so that a later simulation of the same failure need not run them.
#pragma once

#include "autodd/model/tester.h"

// Fills in a zeroed outcome, if `dir` has one for the key.
bool records_read(const char *dir, uint64_t key, struct outcome *outcome);
// Breaks the outcome if it cannot.
void records_write(const char *dir, uint64_t key, struct outcome *outcome);
