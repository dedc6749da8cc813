// The libraries that Kerf's programs have others load.
#pragma once

#include "common/base/error.h"

// Its absolute path, which the caller frees; or NULL.
char *own_library_find(const char *name, struct error *error);
