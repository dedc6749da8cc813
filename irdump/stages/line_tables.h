// irdump asks for line tables where the user's command does not, and must undo what else they would change.
#pragma once

#include "common/base/error.h"

// Any other -g would turn an unoptimised compile into one for the debugger.
#define CLANG_LINE_TABLES "-gline-directives-only"

enum line_tables { LINE_TABLES_AS_ASKED, LINE_TABLES_ADDED, LINE_TABLES_ADDED_BY_CLANG };

// Rewrites a PTX file if need be.
bool line_tables_mend(const char *path, enum line_tables tables, struct error *error);
