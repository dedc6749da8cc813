#include "common/toolchain/compiler_command.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static void put(const char *path, const char *text) {
    ck_assert(file_write(path, text, strlen(text), NULL));
}

static void enter_scratch(void) {
    ck_assert_int_eq(chdir(scratch_dir()), 0);
    unsetenv("NVCC_PREPEND_FLAGS");
    unsetenv("NVCC_APPEND_FLAGS");
    put("nv.rsp", "\xef\xbb\xbf-DC='7' -I\"my dir\"\r\n-DS=\\\\\\\"s\\\\\\\" -optf more.rsp\r\n");
    put("more.rsp", "-DA=1\\\\,2 -DB=\\\"b\\\"");
    put("gnu.rsp", "-DC='7' '-Imy dir' -DS=\\\"s\\\" -MD -MF\nin.d");
    put("loop.rsp", "@loop.rsp");
    ck_assert(dir_make_all("inc", NULL));
    put("inc/first.h", "");
}

static struct compiler_command read_line(const char *line) {
    struct strlist argv = {0};
    struct compiler_command command;
    struct error error;
    ck_assert(strlist_split_shell(&argv, line, NULL));
    ck_assert_msg(compiler_command_read(&command, &argv, "", &error), "%s", error.message);
    strlist_release(&argv);
    return command;
}

static void expect_words(struct strlist *words, const char *line) {
    struct strlist wanted = {0};
    struct strbuf got = {0}, expected = {0};
    ck_assert(strlist_split_shell(&wanted, line, NULL));
    strlist_join_shell(words, &got);
    strlist_join_shell(&wanted, &expected);
    ck_assert_str_eq(strbuf_text(&got), strbuf_text(&expected));
    strbuf_release(&got);
    strbuf_release(&expected);
    strlist_release(&wanted);
    strlist_release(words);
}

struct example {
    const char *line;
    unsigned roles;
    const char *expected;
};

static const struct example values[] = {
    {"nvcc -Ia -I b -I=c --include-path d,e '--include-path=\"f,g\"'", ROLE_INCLUDE_DIR, "a b c d e f,g"},
    {"g++ -Ia,b -I c -I=d --include-directory=e -Wp,-I,f", ROLE_INCLUDE_DIR, "a,b c =d e f"},
    {"nvcc -DA,B=1 '-DC=1\\,2' '-DD=\"1,2\"' -Xcompiler '-O2 -DE,-D,F'", ROLE_DEFINE,
     "A B=1 C=1,2 'D=\"1,2\"' E F"},
    {"nvcc -ftz true --threads 4 -t2 k.cu -Werror reorder -lineinfo -Xptxas -o -m 64 l.o", ROLE_INPUT,
     "k.cu l.o"},
    {"g++ -Werror k.cc -x c++ -MFa.d -Xarch_sm_90 x --param a=1 -", ROLE_INPUT, "k.cc -"},
    {"nvcc -lineinfo -lto -lcuda -ldir x -l m", ROLE_LIBRARY, "cuda m"},
    {"ccache clang++-19 --offload-arch=sm_80,sm_90 --cuda-gpu-arch=sm_86", ROLE_ARCH, "sm_80 sm_90 sm_86"},
    {"nvcc -arch sm_90 -Xptxas -arch=sm_80", ROLE_ARCH, "sm_90"},
    {"ptxas-blackwell --gpu-name sm_100a -O 3 -c k.ptx", ROLE_ARCH | ROLE_INPUT, "sm_100a k.ptx"},
    {"clang -Xclang -include -Xclang pch.h -include-pch x.pch", ROLE_PRE_INCLUDE, "pch.h"},
    {"nvcc -optf nv.rsp", ROLE_DEFINE | ROLE_INCLUDE_DIR, "\"C='7'\" 'my dir' 'S=\"s\"' A=1,2 B=b"},
    {"g++ @gnu.rsp", ROLE_DEFINE | ROLE_INCLUDE_DIR, "C=7 'my dir' 'S=\"s\"'"},
    {"nvcc -Xcompiler @gnu.rsp", ROLE_DEPENDENCIES, "in.d"},
    {"python -Ia", ROLES_ALL, ""},
};

START_TEST(values_are_found_in_every_spelling) {
    struct compiler_command command = read_line(values[_i].line);
    struct strlist found = {0};
    compiler_command_values(&command, values[_i].roles, &found);
    expect_words(&found, values[_i].expected);
    compiler_command_release(&command);
}

static const struct example drops[] = {
    {"nvcc -MD -MF=a.d -MT t -o=k.o -odir x --keep -c k.cu", ROLES_WRITING, "-c k.cu"},
    {"g++ -MD -MFa.d -ok.o -save-temps=obj -Wp,-MD,a.d -Wp,-DX,-MMD,b.d,-DY", ROLES_WRITING, "-Wp,-DX,-DY"},
    {"g++ -Xpreprocessor -MD -Xpreprocessor a.d -Wl,-Map,m,-z,now", ROLES_WRITING, "-Wl,-z,now"},
    {"nvcc -Xcompiler -MD,-MF,k.d -Xcompiler -fPIC,-O2", ROLES_WRITING, "-Xcompiler -fPIC,-O2"},
    {"nvcc -Xcompiler -MF -Xcompiler=k.d,-Wall '--compiler-options=-Wp\\,-MD\\,a.d -Wl\\,-z\\,now'",
     ROLES_WRITING, "-Xcompiler=-Wall '-Xcompiler=-Wl\\,-z\\,now'"},
    {"nvcc -forward-unknown-to-host-compiler -Wp,-MD,a.d -MFb.d -fPIC", ROLES_WRITING,
     "-forward-unknown-to-host-compiler -fPIC"},
    {"nvcc -c -v -Xptxas -v,-c -Xcompiler -c", ROLE_PHASE | ROLE_VERBOSE, "-Xptxas -v,-c -Xcompiler -c"},
};

START_TEST(dropping_leaves_the_rest_as_it_was) {
    struct compiler_command command = read_line(drops[_i].line);
    struct strlist words = {0};
    compiler_command_drop(&command, drops[_i].roles);
    compiler_command_words(&command, &words);
    expect_words(&words, drops[_i].expected);
    compiler_command_release(&command);
}

START_TEST(files_are_redirected) {
    struct compiler_command command = read_line("nvcc --time=a/t.csv -time - -Xlinker -Map,m -o k");
    struct strlist words = {0};
    compiler_command_redirect(&command, ROLE_REPORT_FILE, "/s");
    compiler_command_words(&command, &words);
    expect_words(&words, "--time=/s/t.csv -time - -Xlinker=-Map,/s/m -o k");
    compiler_command_release(&command);
}

static const char *const files[][3] = {
    {"nvcc -c src/a.cu b.cu -MD -odir out", "src/a.cu b.cu", "out/a.o out/b.o out/a.d out/b.d"},
    {"nvcc -ptx -c k.cu -Iinc -include first.h -optf more.rsp", "k.cu inc/first.h more.rsp", "k.ptx"},
    {"g++ k.cc x.o -Wp,-MD,k.dep -Wl,-Map=m,-T,s.ld", "k.cc x.o s.ld", "a.out k.dep m"},
    {"clang++ -c k.cu -MMD -o o/k.cu.o", "k.cu", "o/k.cu.o o/k.cu.d"},
    {"ptxas k.ptx", "k.ptx", "elf.o"},
    {"nvcc -E k.cu", "k.cu", ""},
    {"make k.cu", "", ""},
};

START_TEST(inputs_and_outputs_are_listed) {
    struct compiler_command command = read_line(files[_i][0]);
    struct strlist paths = {0};
    compiler_command_inputs(&command, &paths);
    expect_words(&paths, files[_i][1]);
    compiler_command_outputs(&command, &paths);
    expect_words(&paths, files[_i][2]);
    compiler_command_release(&command);
}

START_TEST(the_variables_are_part_of_nvccs_command) {
    setenv("NVCC_PREPEND_FLAGS", "-DA=\"x y\" -t 4", 1);
    setenv("NVCC_APPEND_FLAGS", "-arch  sm_90", 1);
    struct compiler_command command = read_line("nvcc -arch=sm_80"), other = read_line("gcc");
    struct strlist words = {0};
    compiler_command_words(&command, &words);
    expect_words(&words, "'-DA=\"x y\"' -t 4 -arch=sm_80 -arch sm_90");
    ck_assert_str_eq(compiler_command_last(&command, ROLE_ARCH), "sm_90");
    ck_assert(!compiler_command_has(&other, ROLES_ALL));
    compiler_environment_without(ROLE_THREADS, &words);
    expect_words(&words, "'NVCC_PREPEND_FLAGS=-DA=\"x y\"' 'NVCC_APPEND_FLAGS=-arch  sm_90'");
    compiler_command_release(&command);
    compiler_command_release(&other);
}

START_TEST(a_bad_options_file_is_named) {
    static const char *const bad[][2] = {{"@loop.rsp", "loop.rsp includes itself"}, {"-optf=gone", "gone"}};
    struct compiler_command command;
    struct error error;
    ck_assert(
        !compiler_command_parse(&command, COMPILER_NVCC, (char *[]){(char *)bad[_i][0], NULL}, "", &error));
    ck_assert_msg(strstr(error.message, bad[_i][1]), "%s", error.message);
    compiler_command_release(&command);
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch, NULL);
    tcase_add_loop_test(tests, values_are_found_in_every_spelling, 0, COUNT_OF(values));
    tcase_add_loop_test(tests, dropping_leaves_the_rest_as_it_was, 0, COUNT_OF(drops));
    tcase_add_test(tests, files_are_redirected);
    tcase_add_loop_test(tests, inputs_and_outputs_are_listed, 0, COUNT_OF(files));
    tcase_add_test(tests, the_variables_are_part_of_nvccs_command);
    tcase_add_loop_test(tests, a_bad_options_file_is_named, 0, 2);
}
