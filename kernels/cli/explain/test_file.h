// A failure as a file for pytest.
#pragma once

#include "kernels/cli/explain/evidence.h"

// Writes it into the suite's folder for failures. The caller frees its path, which is NULL after an error.
char *test_file_write(const struct suite *suite, const struct observation *failure, const char *sentence,
                      struct error *error);
