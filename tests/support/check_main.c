#include "tests/support/check_main.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/file.h"

enum { EXIT_SKIPPED = 77, SECONDS_PER_TEST = 300 };

static char *scratch;

const char *scratch_dir(void) {
    return scratch;
}

_Noreturn void skip_all_tests(const char *reason) {
    printf("skipped: %s\n", reason);
    dir_remove_tree(scratch);
    exit(EXIT_SKIPPED);
}

int main(void) {
    struct error error;
    scratch = dir_make_temp("kerf-test", &error);
    if (!scratch) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    Suite *suite = suite_create("kerf");
    TCase *tests = tcase_create("all");
    suite_add_tcase(suite, tests);
    tcase_set_timeout(tests, SECONDS_PER_TEST);
    add_tests(tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    dir_remove_tree(scratch);
    free(scratch);
    return passed ? 0 : 1;
}
