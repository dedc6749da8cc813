#include "common/base/file.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/check_main.h"

static struct error error;

static void enter_scratch(void) {
    ck_assert_int_eq(chdir(scratch_dir()), 0);
}

static void expect_contents(const char *path, const char *wanted) {
    struct strbuf text = {0};
    ck_assert_msg(file_read(path, &text, &error), "%s", error.message);
    ck_assert_str_eq(text.data, wanted);
    strbuf_release(&text);
}

START_TEST(errors_name_the_path) {
    struct strbuf text = {0};
    ck_assert(!file_read(".", &text, &error));
    ck_assert_str_eq(error.message, "cannot read .: Is a directory");
    ck_assert(!file_write_atomic("no/such", "", 0, &error));
    ck_assert_str_eq(error.message, "cannot write no/such: No such file or directory");
    strbuf_release(&text);
}
END_TEST

START_TEST(text_loses_its_byte_order_mark_and_carriage_returns) {
    static const char saved[] = "\xef\xbb\xbfone\r\ntwo\r\rfour\nfive\r";
    struct strbuf text = {0};
    strbuf_add_str(&text, "\r");
    ck_assert(file_write("saved", saved, strlen(saved), &error) && file_read_text("saved", &text, &error));
    ck_assert_str_eq(text.data, "\rone\ntwo\n\nfour\nfive\n");
    strbuf_release(&text);
}
END_TEST

START_TEST(a_failed_atomic_write_leaves_the_old_contents_and_no_draft) {
    static const char large[8192];
    ck_assert(file_write_atomic("kept", "old", 3, &error));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, before.rlim_max});
    bool written = file_write_atomic("kept", large, sizeof large, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(!written);
    expect_contents("kept", "old");
    glob_t drafts;
    ck_assert_int_eq(glob("kept?*", 0, NULL, &drafts), GLOB_NOMATCH);
}
END_TEST

START_TEST(an_atomic_write_goes_through_a_link) {
    ck_assert(file_write("target", "old", 3, &error) && symlink("target", "link") == 0);
    ck_assert(file_write_atomic("link", "new", 3, &error));
    expect_contents("target", "new");
    ck_assert(file_is_same("link", "./target") && !file_is_same("link", ".") && !file_is_same("no", "no"));
}
END_TEST

START_TEST(removing_a_tree_follows_no_link) {
    ck_assert(dir_make_all("tree/a/b/", &error) && dir_make_all("outside", &error));
    ck_assert(file_write("outside/file", "safe", 4, &error) && symlink("../../outside", "tree/a/link") == 0);
    ck_assert(!dir_make_all("outside/file/below", &error));
    ck_assert(dir_remove_tree("tree") && !file_exists("tree"));
    expect_contents("outside/file", "safe");
}
END_TEST

START_TEST(maps_files_and_refuses_pipes) {
    struct mapped_file map;
    ck_assert(file_write("mapped", "a\0b", 3, &error) && file_map("mapped", &map, &error));
    ck_assert(map.size == 3 && memcmp(map.data, "a\0b", 3) == 0);
    file_unmap(&map);
    ck_assert(file_write("mapped", "", 0, &error) && file_map("mapped", &map, &error));
    ck_assert(map.size == 0 && map.data);
    ck_assert(mkfifo("pipe", 0600) == 0 && !file_map("pipe", &map, &error));
    ck_assert_str_eq(error.message, "cannot read pipe: it is not a regular file");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch, NULL);
    tcase_add_test(tests, errors_name_the_path);
    tcase_add_test(tests, text_loses_its_byte_order_mark_and_carriage_returns);
    tcase_add_test(tests, a_failed_atomic_write_leaves_the_old_contents_and_no_draft);
    tcase_add_test(tests, an_atomic_write_goes_through_a_link);
    tcase_add_test(tests, removing_a_tree_follows_no_link);
    tcase_add_test(tests, maps_files_and_refuses_pipes);
}
