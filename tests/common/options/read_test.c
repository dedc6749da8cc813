#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/options/table.h"
#include "tests/support/check_main.h"

enum speed { SLOW, FAST };
enum { CUT = 1, WATCH };

struct options {
    bool quiet, resume, retry;
    int jobs;
    double limit;
    enum speed speed;
    const char *output;
    struct strlist tags;
};

static const struct option_row rows[] = {
    {"quiet", 'q', NULL, "-", SETS(quiet)},
    {"resume", 0, NULL, "-", SETS(resume)},
    {"retry", 0, NULL, "-", SETS(retry)},
    {"jobs", 'j', "N", "-", SETS(jobs), .min = 1, .max = 8},
    {"limit", 0, "S", "-", SETS(limit), .is_positive = true},
    {"speed", 0, "S", "-", SETS(speed), .choices = {NAMES("slow", "fast")}},
    {"output", 'o', "PATH", "-", 1 << CUT, SETS(output)},
    {"tag", 0, "T", "-", SETS(tags)},
    {0},
};

static const struct command_row commands[] = {
    {.usage = ""}, [CUT] = {"cut"}, [WATCH] = {"watch", .runs_operands = true}, {0}};

static const struct program_table table = {"tool", commands, rows, .first_options = " quiet resume "};

static struct strlist words;
static struct options options;
static struct command_line line;

static int read_line(const char *text) {
    strlist_split_shell(&words, text, NULL);
    cli_set_program("tool");
    return options_read(&table, &options, (int)words.len, words.items, &line);
}

START_TEST(stores_each_kind_of_value) {
    ck_assert_int_eq(read_line("tool cut a -qj3 --limit=0.5 --speed fast b -o out --tag x --tag y"),
                     OPTIONS_READY);
    ck_assert(options.quiet && options.jobs == 3 && options.limit == 0.5 && options.speed == FAST);
    ck_assert_str_eq(options.output, "out");
    ck_assert_uint_eq(options.tags.len, 2);
    ck_assert_int_eq(line.command, CUT);
    ck_assert_int_eq(line.operand_count, 2);
    ck_assert_str_eq(line.operands[1], "b");
}
END_TEST

START_TEST(a_new_option_leaves_the_released_abbreviations_alone) {
    ck_assert_int_eq(read_line("tool --re"), OPTIONS_READY);
    ck_assert(options.resume && !options.retry);
}
END_TEST

START_TEST(what_follows_a_program_is_its_own) {
    ck_assert_int_eq(read_line("tool watch -q python --version -j"), OPTIONS_READY);
    ck_assert_int_eq(line.operand_count, 3);
}
END_TEST

static const char *const mistakes[][2] = {
    {"tool --nope=1", "unknown or ambiguous option '--nope'"},
    {"tool --jobs", "option '--jobs' needs a value"},
    {"tool --quiet=yes", "option '--quiet' takes no value"},
    {"tool -qx", "unknown option '-x'"},
    {"tool --jobs=2 -xq", "unknown option '-x'"},
    {"tool -j9", "--jobs needs a whole number from 1 to 8, not '9'"},
    {"tool --limit 0", "--limit must be above 0"},
    {"tool --speed=warp", "--speed is slow or fast, not 'warp'"},
    {"tool watch -o x", "--output is not an option of `tool watch`"},
};

START_TEST(names_the_option_that_is_wrong) {
    char *log = path_join(scratch_dir(), "stderr");
    ck_assert_ptr_nonnull(freopen(log, "w", stderr));
    ck_assert_int_eq(read_line(mistakes[_i][0]), 2);
    fflush(stderr);

    struct strbuf printed = {0};
    char *wanted = xformat("tool: error: %s\nTry 'tool --help'.\n", mistakes[_i][1]);
    ck_assert(file_read(log, &printed, NULL));
    ck_assert_str_eq(printed.data, wanted);
    free(wanted);
    free(log);
    strbuf_release(&printed);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, stores_each_kind_of_value);
    tcase_add_test(tests, a_new_option_leaves_the_released_abbreviations_alone);
    tcase_add_test(tests, what_follows_a_program_is_its_own);
    tcase_add_loop_test(tests, names_the_option_that_is_wrong, 0, COUNT_OF(mistakes));
}
