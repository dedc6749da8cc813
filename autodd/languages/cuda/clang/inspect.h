// The child process's side: parses with libclang, and prints a line "KIND OFFSET OFFSET TEXT" for each fact.
#pragma once

#include "common/toolchain/clang_setup.h"

struct inspection {
    const struct clang_setup *setup;
    enum clang_reading reading;
    struct clang_source source;
    bool is_strict; // code with errors gives no facts
};

// Takes a struct inspection. A status other than 0 means that there are no facts, and stderr says why.
int inspect_with_clang(void *inspection);
