// The files that a compile read: which are the user's, copies of those that views quote, and their stamps.
#pragma once

#include "irdump/dump/dump.h"

// Call after the targets' PTX has been read, so that the files it names are known.
bool inputs_record(struct dump *dump, struct error *error);
