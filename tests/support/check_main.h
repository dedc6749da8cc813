// Each NAME_test.c defines add_tests(); check_main.c runs them.
#pragma once

#include <check.h>

void add_tests(TCase *tests);

// Reports the whole file as skipped. Call it from add_tests() when the machine lacks something.
_Noreturn void skip_all_tests(const char *reason);

// A folder that is removed when the run ends.
const char *scratch_dir(void);
