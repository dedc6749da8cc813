#include "common/base/claims.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static struct error error;

static void make_files(void) {
    char own[] = "XXXXXX";
    ck_assert(chdir(scratch_dir()) == 0 && chdir(mkdtemp(own)) == 0);
    ck_assert(dir_make_all("dir", &error) && file_write("dir/in", "x", 1, &error));
    ck_assert(symlink("dir/in", "soft") == 0 && link("dir/in", "hard") == 0 && symlink("dir", "alias") == 0);
    ck_assert(symlink("alias/new", "dangling") == 0);
}

static void expect_refusal(bool ok, const char *words) {
    ck_assert(!ok);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

static const char *const names_of_input[] = {"dir/in", "./dir/../dir//in", "soft", "hard", "alias/in"};
static const char *const names_of_new[] = {"dir/new", "alias/./new", "dangling"};

START_TEST(no_output_lands_on_an_input) {
    ck_assert(claim_input("dir/in", &error));
    expect_refusal(claim_output(names_of_input[_i], "--json", &error), "is the input");
}
END_TEST

START_TEST(an_input_that_is_found_later_is_not_written) {
    ck_assert(claim_output(names_of_input[_i], "--json", &error));
    expect_refusal(claim_input("dir/in", &error), "is the input");
    expect_refusal(output_write(names_of_input[_i], "", 0, &error), "is the input");
}
END_TEST

START_TEST(no_output_lands_on_another) {
    ck_assert(claim_output("dir/new", "--json", &error) && claim_output(names_of_new[_i], "--json", &error));
    expect_refusal(claim_output(names_of_new[_i], "--report", &error),
                   "--json and --report would both write");
    ck_assert(output_write(names_of_new[_i], "", 0, &error) && file_exists("dir/new"));
    ck_assert(claim_output("/dev/null", "--a", &error) && claim_output("/dev/null", "--b", &error));
}
END_TEST

START_TEST(an_input_folder_keeps_its_files_and_takes_new_ones) {
    ck_assert(claim_input("alias/", &error));
    expect_refusal(claim_output("soft", "--json", &error), "is part of the input");
    ck_assert(claim_output("dir/new", "--json", &error) && claim_output("dir.json", "--report", &error));
    ck_assert(output_write("dir/new", "", 0, &error) && output_write("dir/new", "", 0, &error));
}
END_TEST

START_TEST(an_output_folder_holds_nothing_of_others) {
    ck_assert(claim_input("soft", &error) && claim_output_folder("new/out/", "the result", &error));
    expect_refusal(claim_output_folder("alias", "the dump", &error), "holds the input");
    expect_refusal(claim_output("new/out/a.json", "--json", &error), "would both write");
    expect_refusal(claim_output("dir", "--json", &error), "it is a folder");
    expect_refusal(claim_output("no/such", "--json", &error), "No such file");
}
END_TEST

static int hold_output(void *path) {
    char request;
    if (read(STDIN_FILENO, &request, 1) != 1 || !claim_output(path, "the result", &error) ||
        write(STDOUT_FILENO, "", 1) != 1)
        return 1;
    return pause();
}

START_TEST(a_second_run_is_refused_until_the_first_is_dead) {
    struct process_spec spec = {.function = hold_output, .context = "dangling", .serves = true};
    struct process *first = process_start(&spec, &error);
    ck_assert(process_request(first, "!", 1) && process_wait_any(&first, 1, -1) == 0);
    ck_assert_int_eq(process_result(first)->end, PROCESS_REPLIED);
    expect_refusal(claim_output("dir/new", "the result", &error), "another run is writing dir/new");
    ck_assert(claim_output("dir/other", "--json", &error));
    process_free(first);
    ck_assert(claim_output("dir/new", "the result", &error));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, make_files, NULL);
    tcase_add_loop_test(tests, no_output_lands_on_an_input, 0, COUNT_OF(names_of_input));
    tcase_add_loop_test(tests, an_input_that_is_found_later_is_not_written, 0, COUNT_OF(names_of_input));
    tcase_add_loop_test(tests, no_output_lands_on_another, 0, COUNT_OF(names_of_new));
    tcase_add_test(tests, an_input_folder_keeps_its_files_and_takes_new_ones);
    tcase_add_test(tests, an_output_folder_holds_nothing_of_others);
    tcase_add_test(tests, a_second_run_is_refused_until_the_first_is_dead);
}
