#include "common/base/regex.h"

#include <string.h>

#include "tests/support/check_main.h"

START_TEST(finds_groups_on_any_line_of_any_bytes) {
    static const char text[] = "\xff\0\nerror: 42\n";
    struct regex *regex = regex_compile("^(warning|(error)): (x)?(\\d+)$", NULL);
    struct regex_span groups[6];
    ck_assert(regex_search(regex, text, sizeof text - 1, groups, 6));
    ck_assert(groups[0].start == text + 3 && groups[0].len == 9);
    ck_assert(!groups[3].start && groups[4].start == text + 10 && !groups[5].start);
    ck_assert(!regex_matches(regex, "an error: 42"));
    regex_free(regex);
}
END_TEST

START_TEST(says_where_a_pattern_is_bad) {
    struct error error;
    ck_assert_ptr_null(regex_compile("a(b", &error));
    ck_assert_ptr_nonnull(strstr(error.message, "'a(b' at offset 3"));
}
END_TEST

START_TEST(gives_up_on_endless_backtracking) {
    struct regex *regex = regex_compile("^(a+)+\\1$", NULL);
    ck_assert(!regex_matches(regex, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab"));
    regex_free(regex);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, finds_groups_on_any_line_of_any_bytes);
    tcase_add_test(tests, says_where_a_pattern_is_bad);
    tcase_add_test(tests, gives_up_on_endless_backtracking);
}
