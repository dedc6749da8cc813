// The child process's side: parses with libclang, and prints a line "KIND OFFSET OFFSET TEXT" for each fact.
#pragma once

#include "common/base/strlist.h"

struct inspection {
    const char *name; // of the main file
    const struct strbuf *text;
    const char *prelude;
    struct strlist flags;
};

// Takes a struct inspection. Clang's errors go to stderr; a status other than 0 means that there are no
// facts.
int inspect_with_clang(void *inspection);
