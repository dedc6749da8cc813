// From the small bundles that TASK_CODE leaves to one.
#pragma once

#include "replay/record/program.h"

bool code_parts_join(const struct program_run *run, const char *output, struct error *error);
