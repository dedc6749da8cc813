#include "common/toolchain/clang_setup.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static struct clang_setup set_up(const char *line) {
    struct strlist words = {0};
    struct compiler_command command;
    struct clang_setup setup;
    ck_assert(strlist_split_shell(&words, line, NULL));
    compiler_command_guess(&command, &words, "");
    clang_setup_init(&setup, &command, NULL);
    compiler_command_release(&command);
    strlist_release(&words);
    return setup;
}

static const char *const translations[][2] = {
    {"nvcc -O3 -I a,b --include-path=c --define-macro X=1 -UY -DY -c k.cu", "-Ia -Ib -Ic -DX=1 -UY -DY"},
    {"nvcc --std c++20 --pre-include first.h -isystem=c -Xcompiler -DH",
     "-std=c++20 -includefirst.h -isystemc -DH"},
    {"clang++ -std=gnu++20 -stdlib=libc++ -std=c11 -include-pch p -D", "-std=gnu++20"},
    {"./build.sh --include-path a -iquote b", "-Ia -iquoteb"},
    {"NVRTC -DPAIR=1,2", "-DPAIR=1,2"},
};

START_TEST(flags_that_change_the_meaning_are_translated_in_order) {
    struct clang_setup setup = set_up(translations[_i][0]);
    struct strbuf line = {0};
    strlist_join_shell(&setup.source_flags, &line);
    ck_assert_str_eq(strbuf_text(&line), translations[_i][1]);
    strbuf_release(&line);
    clang_setup_release(&setup);
}

static void put(const char *path, const char *text) {
    ck_assert(file_write(path, text, strlen(text), NULL));
}

static int print_errors(void *setup) {
    struct strbuf text = {0};
    struct libclang clang;
    strbuf_add_str(&text, "static_assert(__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 4 &&\n"
                          "              __CUDACC_VER_BUILD__ == 131 && FROM_OLD_TOOLKIT);\n");
    void *unit = clang_setup_parse(setup, CLANG_READS_CXX,
                                   &(struct clang_source){.name = "k.cu", .text = &text}, &clang, NULL);
    for (unsigned i = 0; unit && i < clang.getNumDiagnostics(unit); i++)
        puts(clang.getCString(clang.formatDiagnostic(clang.getDiagnostic(unit, i), 1)));
    return !unit;
}

START_TEST(libclang_reads_with_the_commands_own_toolkit) {
    ck_assert(chdir(scratch_dir()) == 0 && dir_make_all("old/bin", NULL) &&
              dir_make_all("old/include", NULL));
    put("old/bin/nvcc", "#!/bin/sh\necho Cuda compilation tools, release 12.4, V12.4.131\n");
    put("old/include/cuda_runtime.h", "#define FROM_OLD_TOOLKIT 1\n");
    ck_assert_int_eq(chmod("old/bin/nvcc", 0755), 0);
    struct clang_setup setup = set_up("old/bin/nvcc -c k.cu");
    struct process_result result;
    ck_assert(
        process_run(&(struct process_spec){.function = print_errors, .context = &setup}, &result, NULL));
    ck_assert(process_succeeded(&result));
    ck_assert_str_eq(strbuf_text(&result.out), "");
    process_result_release(&result);
    clang_setup_release(&setup);
}

static int open_library(void *context) {
    (void)context;
    struct libclang clang;
    return !libclang_open(&clang, NULL);
}

void add_tests(TCase *tests) {
    struct process_result opened;
    process_run(&(struct process_spec){.function = open_library}, &opened, NULL);
    tcase_add_loop_test(tests, flags_that_change_the_meaning_are_translated_in_order, 0,
                        COUNT_OF(translations));
    if (process_succeeded(&opened))
        tcase_add_test(tests, libclang_reads_with_the_commands_own_toolkit);
    process_result_release(&opened);
}
