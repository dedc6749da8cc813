// The files that a compile read: which are the user's, copies of those that views quote, and their stamps.
#pragma once

#include "irdump/dump/dump.h"

// Call after the targets' PTX has been read, so that the files it names are known.
bool inputs_record(struct dump *dump, struct error *error);

// Keeps a copy of a source file, which is now at `path`. True also if it cannot be read.
bool inputs_copy_source(struct dump *dump, size_t index, const char *path, struct error *error);
// A guess from the path alone, for code that came built.
bool inputs_is_library_file(const char *path);
