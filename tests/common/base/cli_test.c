#include "common/base/cli.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/strlist.h"
#include "tests/support/check_main.h"

static const char *const mistakes[][2] = {
    {"tool --nope=1", "unknown or ambiguous option '--nope'"},
    {"tool --jobs", "option '--jobs' needs a value"},
    {"tool --quiet=yes", "option '--quiet' takes no value"},
    {"tool -qx", "unknown option '-x'"},
    {"tool --jobs=2 -xq", "unknown option '-x'"},
};

START_TEST(names_the_option_that_is_wrong) {
    static const struct option options[] = {
        {"jobs", required_argument, NULL, 'j'}, {"quiet", no_argument, NULL, 'q'}, {0}};
    struct strlist words = {0};
    strlist_split_shell(&words, mistakes[_i][0], NULL);
    char *log = path_join(scratch_dir(), "stderr");
    ck_assert_ptr_nonnull(freopen(log, "w", stderr));
    cli_set_program("tool");
    int option;
    do
        option = getopt_long((int)words.len, words.items, ":j:q", options, NULL);
    while (option == 'j' || option == 'q');
    ck_assert_int_eq(cli_option_error(option, words.items), 2);
    fflush(stderr);

    struct strbuf printed = {0};
    char *wanted = xformat("tool: error: %s\nTry 'tool --help'.\n", mistakes[_i][1]);
    ck_assert(file_read(log, &printed, NULL));
    ck_assert_str_eq(printed.data, wanted);
    free(wanted);
    free(log);
    strbuf_release(&printed);
    strlist_release(&words);
}
END_TEST

START_TEST(any_text_and_any_number_make_json) {
    json_t *value = json_pack("[oooo]", cli_json_string("caf\xe9 \xc3\xa9\xe2\x82"), cli_json_string(NULL),
                              cli_json_number(-INFINITY), cli_json_number(0.5));
    char *path = path_join(scratch_dir(), "out.json");
    struct strbuf text = {0};
    ck_assert(cli_write_json(path, value, NULL) && file_read(path, &text, NULL));
    ck_assert_str_eq(text.data, "[\n  \"caf\ufffd \u00e9\ufffd\ufffd\",\n  null,\n  \"-inf\",\n  0.5\n]\n");
    strbuf_release(&text);
    free(path);
    json_decref(value);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_the_option_that_is_wrong, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, any_text_and_any_number_make_json);
}
