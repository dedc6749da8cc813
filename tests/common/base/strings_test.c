// str, strbuf, strlist, path and error.
#include <errno.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/rng.h"
#include "common/base/str.h"
#include "common/base/strlist.h"
#include "tests/support/check_main.h"

static void expect_owned(char *text, const char *wanted) {
    ck_assert_str_eq(text, wanted);
    free(text);
}

START_TEST(numbers_fill_the_whole_string) {
    int64_t integer = 0;
    double real = 0;
    ck_assert(str_to_int("-12", -12, 5, &integer) && integer == -12);
    ck_assert(!str_to_int("6", 0, 5, &integer) && !str_to_int("", 0, 5, &integer));
    ck_assert(!str_to_int("3x", 0, 5, &integer) &&
              !str_to_int("9223372036854775808", 0, INT64_MAX, &integer));
    ck_assert(str_to_double("2.5e-1", &real) && real == 0.25);
    ck_assert(!str_to_double("nan", &real) && !str_to_double("1e999", &real) && !str_to_double("1,5", &real));
    ck_assert(str_ends_with("a.cu", ".cu") && !str_ends_with("u", ".cu"));
}
END_TEST

START_TEST(a_strbuf_grows_and_stays_terminated) {
    struct strbuf buf = {0};
    ck_assert_str_eq(strbuf_text(&buf), "");
    for (int i = 0; i < 1000; i++)
        strbuf_addf(&buf, "%03d", i);
    ck_assert_uint_eq(strlen(buf.data), 3000);
    strbuf_set_len(&buf, 6);
    expect_owned(strbuf_detach(&buf), "000001");
    expect_owned(strbuf_detach(&buf), "");
}
END_TEST

START_TEST(any_words_survive_joining_and_splitting) {
    static const char alphabet[] = "a-= \t\n'\"\\$`*#\xe9";
    struct rng rng = {(uint64_t)_i};
    struct strlist words = {0}, again = {0};
    for (int i = 0; i < 50; i++) {
        struct strbuf word = {0};
        for (uint64_t len = rng_below(&rng, 6); len; len--)
            strbuf_add_char(&word, alphabet[rng_below(&rng, sizeof alphabet - 1)]);
        strlist_add_owned(&words, strbuf_detach(&word));
    }
    struct strbuf line = {0};
    strlist_join_shell(&words, &line);
    ck_assert(strlist_split_shell(&again, line.data, NULL));
    ck_assert_uint_eq(again.len, words.len);
    for (size_t i = 0; i < words.len; i++)
        ck_assert_str_eq(again.items[i], words.items[i]);
    strbuf_release(&line);
    strlist_release(&words);
    strlist_release(&again);
}
END_TEST

START_TEST(splitting_follows_the_shell) {
    struct strlist words = {0};
    struct error error;
    ck_assert(strlist_split_shell(&words, " a\\ b \"c\\\"\\d\" '$x'y ", &error));
    ck_assert_str_eq(words.items[1], "c\"\\d");
    strlist_remove(&words, 1);
    ck_assert(words.len == 2 && !words.items[2]);
    ck_assert(strlist_contains(&words, "a b") && strlist_contains(&words, "$xy"));
    ck_assert(!strlist_split_shell(&words, "'open", &error));
    ck_assert_str_eq(error.message, "a quote is left open in: 'open");
    strlist_release(&words);
}
END_TEST

START_TEST(paths_come_apart_and_together) {
    expect_owned(path_join("a/", "b"), "a/b");
    expect_owned(path_join("a", "/b"), "/b");
    expect_owned(path_dirname("/a"), "/");
    expect_owned(path_dirname("a"), ".");
    ck_assert_str_eq(path_basename("a/b.cu"), "b.cu");
    ck_assert_str_eq(path_extension("a.min.cu"), ".cu");
    ck_assert_str_eq(path_extension("a.d/.hidden"), "");
}
END_TEST

START_TEST(errors_chain_and_never_overflow) {
    struct error error;
    errno = ENOENT;
    ck_assert(!error_set_errno(&error, "cannot read %s", "a"));
    error_prefix(&error, "step %d", 2);
    ck_assert_str_eq(error.message, "step 2: cannot read a: No such file or directory");
    error_prefix(&error, "%2040d", 1);
    ck_assert_uint_eq(strlen(error.message), sizeof error.message - 1);
    ck_assert(!error_set(NULL, "unheard"));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, numbers_fill_the_whole_string);
    tcase_add_test(tests, a_strbuf_grows_and_stays_terminated);
    tcase_add_loop_test(tests, any_words_survive_joining_and_splitting, 0, 10);
    tcase_add_test(tests, splitting_follows_the_shell);
    tcase_add_test(tests, paths_come_apart_and_together);
    tcase_add_test(tests, errors_chain_and_never_overflow);
}
