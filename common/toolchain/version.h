// The answer to `--version [--verbose]`, the same in every program.
#pragma once

#include <stdbool.h>

// If `verbose`, also says which of the tools and libraries that Kerf looks for were found, and how to get the
// rest.
void version_print(bool verbose);
