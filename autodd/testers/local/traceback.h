// Python's tracebacks, as the interpreter, unittest and pytest print them.
#pragma once

#include "common/base/lines.h"
#include "common/base/strlist.h"

// Adds one line for each failure in `output`, which stays the same as the program shrinks: the exception's
// type, its normalized message, and the library's function that raised it. An exception that was raised
// `from` another stands for that one. Files below `own_dir` are the user's, and no library.
void traceback_failures(struct line output, const char *own_dir, struct strlist *failures);
// Whether the line is a compiler's diagnostic, which says more than the exception that passes it on.
bool traceback_is_native_error(struct line line);
