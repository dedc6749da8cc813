// All that shaped a dump beside its request: files, tools and variables. They are kept in STAMPS_FILE.
#pragma once

#include "irdump/dump/dump.h"

// Stamps the dump's sources, the tools of its steps, and `others`, which need not exist. Call it before the
// manifest is saved again, since that file's age is when the compile began.
bool stamps_write(const struct dump *dump, const struct strlist *others, struct error *error);
// Otherwise the error names something that changed.
bool stamps_hold(const struct dump *dump, struct error *error);
