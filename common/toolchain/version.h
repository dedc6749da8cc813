// The answer to `--version [--verbose]`, the same in every program.
#pragma once

#include <stdbool.h>

// If the arguments before any "--" hold --version, prints the version and returns true. With --verbose, also
// says which of the tools and libraries that Kerf looks for were found, and how to get the rest.
bool version_answer(int argc, char *const *argv);
