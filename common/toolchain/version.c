#include "common/toolchain/version.h"

#include <stdio.h>

#include "common/base/cli.h"
#include "common/base/str.h"

static bool has_option(int argc, char *const *argv, const char *option) {
    for (int i = 1; i < argc && !str_equal(argv[i], "--"); i++)
        if (str_equal(argv[i], option))
            return true;
    return false;
}

bool version_answer(int argc, char *const *argv) {
    if (!has_option(argc, argv, "--version"))
        return false;
    printf("%s (Kerf) %s\n", cli_program(), KERF_VERSION);
    return true;
}
