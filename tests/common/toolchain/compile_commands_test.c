#include "common/toolchain/compile_commands.h"

#include <unistd.h>

#include "common/base/file.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static void put(const char *path, const char *text) {
    ck_assert_int_eq(chdir(scratch_dir()), 0);
    ck_assert(dir_make_all("build", NULL));
    ck_assert(file_write(path, text, strlen(text), NULL));
}

START_TEST(finds_the_file_by_any_name) {
    put("a.cu", "");
    put("build/compile_commands.json", "[{\"directory\": \".\", \"file\": \"b.cu\", \"arguments\": [\"cc\"]},"
                                       " {\"directory\": \".\", \"file\": \"../a.cu\","
                                       "  \"command\": \"nvcc -I'my dir' -DX=1 -c ../a.cu\"}]");
    struct compile_command command;
    struct error error;
    ck_assert_msg(compile_commands_find("build", "./a.cu", &command, &error), "%s", error.message);
    struct strbuf line = {0};
    strlist_join_shell(&command.arguments, &line);
    ck_assert_str_eq(line.data, "nvcc '-Imy dir' -DX=1 -c ../a.cu");
    ck_assert(command.file[0] == '/' && file_exists(command.file));
    strbuf_release(&line);
    compile_command_release(&command);
}

static const struct {
    const char *database, *message;
} bad[] = {
    {"[{", "not valid JSON"},
    {"{}", "holds no array"},
    {"[7]", "has no command for a.cu"},
    {"[{\"directory\": \".\", \"file\": \"a.cu\"}]", "neither"},
    {"[{\"directory\": \".\", \"file\": \"a.cu\", \"arguments\": [1]}]", "not a string"},
};

START_TEST(names_what_is_wrong) {
    put("a.cu", "");
    put("bad.json", bad[_i].database);
    struct compile_command command;
    struct error error;
    ck_assert(!compile_commands_find("bad.json", "a.cu", &command, &error));
    ck_assert_msg(strstr(error.message, bad[_i].message), "%s", error.message);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, finds_the_file_by_any_name);
    tcase_add_loop_test(tests, names_what_is_wrong, 0, sizeof bad / sizeof bad[0]);
}
