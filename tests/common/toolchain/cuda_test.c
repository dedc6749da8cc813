#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "tests/support/check_main.h"

START_TEST(a_pinned_toolkit_is_the_only_place) {
    static const char nvcc[] = "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'\n";
    ck_assert_int_eq(chdir(scratch_dir()), 0);
    ck_assert(dir_make_all("kit/bin", NULL) && dir_make_all("kit/lib64/stubs", NULL));
    ck_assert(file_write("kit/bin/nvcc", nvcc, sizeof nvcc - 1, NULL));
    chmod("kit/bin/nvcc", 0755);
    setenv("KERF_CUDA", "kit", 1);

    struct error error;
    char *tool = cuda_find_tool("nvcc", &error), *version = cuda_tool_version(tool, &error);
    ck_assert(tool[0] == '/' && str_ends_with(tool, "/kit/bin/nvcc"));
    ck_assert_str_eq(version, "12.4.131");
    struct strlist dirs = {0};
    cuda_library_dirs(&dirs);
    ck_assert(dirs.len == 1 && str_ends_with(dirs.items[0], "/kit/lib64"));
    ck_assert_ptr_null(cuda_find_tool("ptxas", &error));
    ck_assert_str_eq(error.message, "cannot find ptxas in kit, which KERF_CUDA names");
    strlist_release(&dirs);
    free(version);
    free(tool);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_pinned_toolkit_is_the_only_place);
}
