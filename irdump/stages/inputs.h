// The files that a compile read: which are the user's, copies of those that views quote, and whether any
// has changed since.
#pragma once

#include "irdump/dump/dump.h"

// Call after the targets' PTX has been read, so that the files it names are known.
bool inputs_record(struct dump *dump, struct error *error);
// Otherwise the error names a file that changed.
bool inputs_unchanged(const struct dump *dump, struct error *error);
