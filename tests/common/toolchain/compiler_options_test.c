// Holds the tables of options to the installed compilers: each names its options, and says which take a
// value.
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/toolchain/clang_setup.h"
#include "common/toolchain/compiler_command.h"
#include "common/toolchain/cuda.h"
#include "tests/support/check_main.h"

static char *output_of(char *const *argv) {
    struct process_result result;
    struct process_spec spec = {.argv = argv, .merge_output = true, .env = (char *[]){"LC_ALL=C", NULL}};
    ck_assert(process_run(&spec, &result, NULL));
    char *output = strbuf_detach(&result.out);
    process_result_release(&result);
    return output;
}

// What the pattern's groups match in the program's help.
static struct strlist listed_options(char *program, char *help_option, const char *pattern) {
    char *help = output_of((char *[]){program, help_option, NULL});
    struct regex *regex = regex_compile(pattern, NULL);
    struct regex_span groups[3];
    struct strlist names = {0};
    for (size_t at = 0; regex_search_from(regex, help, strlen(help), at, groups, COUNT_OF(groups));) {
        at = (size_t)(groups[0].start - help) + groups[0].len;
        for (size_t i = 1; i < COUNT_OF(groups); i++)
            if (groups[i].start)
                strlist_add_owned(&names, xmemdup(groups[i].start, groups[i].len));
    }
    regex_free(regex);
    free(help);
    return names;
}

// Adds to `wrong` unless the word after the option is its value, or else an input.
static void check_option(enum compiler compiler, char *name, bool takes_value, struct strbuf *wrong) {
    struct compiler_command command;
    struct strlist inputs = {0};
    ck_assert(compiler_command_parse(&command, compiler, (char *[]){name, "/dev/null", NULL}, "", NULL));
    compiler_command_values(&command, ROLE_INPUT, &inputs);
    bool took_part_of_name = !takes_value && !strchr(name, '=') && command.arguments.len &&
                             command.arguments.items[0].values.len && compiler != COMPILER_CLANG;
    if (inputs.len != !takes_value || took_part_of_name)
        strbuf_addf(wrong, " %s", name);
    strlist_release(&inputs);
    compiler_command_release(&command);
}

// nvcc and ptxas are asked about each option, since their help leaves some values out.
START_TEST(every_option_of_nvidias_tools_is_known) {
    char *program = cuda_find_tool(_i ? "ptxas" : "nvcc", NULL);
    struct strlist names = listed_options(program, "--help", "^(--[\\w-]+)[^(\\n]*\\s*\\((-[\\w-]+)\\)");
    struct strbuf wrong = {0};
    ck_assert_uint_gt(names.len, _i ? 60 : 200);
    for (size_t i = 0; i + 1 < names.len; i += 2) {
        char *tried = xformat("%s=/dev/null", names.items[i]),
             *answer = output_of((char *[]){program, tried, "--no-such", NULL});
        for (size_t j = i; j < i + 2; j++)
            check_option(compiler_named(program), names.items[j], !strstr(answer, "no argument expected"),
                         &wrong);
        free(answer);
        free(tried);
    }
    ck_assert_msg(!wrong.len, "misread:%s", wrong.data);
    strlist_release(&names);
    free(program);
}

START_TEST(gccs_separate_values_are_known) {
    struct strlist names = listed_options("gcc", "--help=separate", "^  (-[\\w-]+)[ <]");
    struct strbuf wrong = {0};
    ck_assert_uint_gt(names.len, 20);
    for (size_t i = 0; i < names.len; i++) {
        char *answer = output_of((char *[]){"gcc", "-###", names.items[i], NULL});
        check_option(COMPILER_GCC, names.items[i], strstr(answer, "missing"), &wrong);
        free(answer);
    }
    ck_assert_msg(!wrong.len, "misread:%s", wrong.data);
    strlist_release(&names);
}

START_TEST(every_option_of_clang_is_known) {
    static const char *const patterns[] = {"^  (-[\\w+-]+=?)(?:$|<| [^<])", "^  (-[\\w+-]+) <"};
    char *clang = clang_find(NULL);
    struct strlist names = listed_options(clang, "--help", patterns[_i]);
    struct strbuf wrong = {0};
    ck_assert_uint_gt(names.len, 30);
    for (size_t i = 0; i < names.len; i++) {
        struct strbuf suspect = {0};
        check_option(COMPILER_CLANG, names.items[i], _i, &suspect);
        // The help is not to be trusted, but to ask about all of them would take a minute.
        char *answer = suspect.len ? output_of((char *[]){clang, "-###", names.items[i], NULL}) : NULL;
        if (answer)
            check_option(COMPILER_CLANG, names.items[i], strstr(answer, "is missing"), &wrong);
        free(answer);
        strbuf_release(&suspect);
    }
    ck_assert_msg(!wrong.len, "misread:%s", wrong.data);
    strlist_release(&names);
    free(clang);
}

static char *planned_steps(struct strlist *argv) {
    strlist_split_shell(argv, "--dryrun --keep -E k.cu", NULL);
    char *steps = output_of(argv->items);
    strlist_release(argv);
    return steps;
}

static const char *const options_files[] = {
    "-DA='7' -DB=\"x y\" \"-DC=x y\" -DD=a\\ b\r\n-I\"a b\" -I \"c d\"",
    "-DA=\\\"a\\\" -DB=\\\\\\\"b\\\\\\\" -DC=a\\\\b -DD=a\\\\\\\\b \"-DE=a\\\"b\\\"c\"",
    "-DA=1\\,2 -DB=1\\\\,2 -DC=\"1,2\" -Xcompiler \"-DD=\\\"x\\\" -O2\"",
};

START_TEST(an_options_file_means_to_us_what_it_means_to_nvcc) {
    ck_assert(chdir(scratch_dir()) == 0 && file_write("k.cu", "", 0, NULL) &&
              file_write("flags", options_files[_i], strlen(options_files[_i]), NULL));
    struct strlist with_file = {0}, expanded = {0};
    struct compiler_command command;
    strlist_add_owned(&with_file, cuda_find_tool("nvcc", NULL));
    strlist_add_all(&expanded, &with_file);
    strlist_add(&with_file, "-optf=flags");
    ck_assert(compiler_command_parse(&command, COMPILER_NVCC, with_file.items + 1, "", NULL));
    compiler_command_words(&command, &expanded);
    char *theirs = planned_steps(&with_file), *ours = planned_steps(&expanded);
    ck_assert_msg(strstr(theirs, "-D \"A="), "%s", theirs);
    ck_assert_str_eq(strstr(ours, " -E "), strstr(theirs, " -E "));
    free(theirs);
    free(ours);
    compiler_command_release(&command);
}

void add_tests(TCase *tests) {
    struct error error;
    char *nvcc = cuda_find_tool("nvcc", &error), *clang = clang_find(NULL);
    if (!nvcc)
        skip_all_tests(error.message);
    tcase_add_loop_test(tests, every_option_of_nvidias_tools_is_known, 0, 2);
    tcase_add_test(tests, gccs_separate_values_are_known);
    tcase_add_loop_test(tests, every_option_of_clang_is_known, 0, clang ? 2 : 0);
    tcase_add_loop_test(tests, an_options_file_means_to_us_what_it_means_to_nvcc, 0, COUNT_OF(options_files));
    free(nvcc);
    free(clang);
}
