#include "autodd/languages/text/text.h"
#include "tests/autodd/languages/offers.h"

static const struct offer offers[] = {
    {"text-indentation", "a:\n  b\n\n  c\nd\n", "d\n"},
    {"text-indentation", "a:\n  b\n    c\nd\n", "b\n  c\nd\n"},
    {"text-indentation", "if x; then\n\ty\nfi\nz\n", "y\nz\n"},
    {"text-indentation", "<a>\n <b/>\n</a>\n<c/>\n", "<c/>\n"},
    {"text-line-runs", "1\n2\n3\n4\n5\n6", "5\n6"},
    {"text-lines", "a\r\nb\r\nc\r\n", "a\r\nc\r\n"},
    {"text-brackets", "f(a, [b, c], d)", "f(a, d)"},
    {"text-brackets", "[1, 2, 3, 4, 5, 6]", "[5, 6]"},
    {"text-brackets", "{\"k\": \"a, b\", \"l\": 1}", "{\"k\": \"a, b\"}"},
    {"text-brackets", "x = f(a < b);", "x = a < b;"},
    {"text-brackets", "say \"it all\"", "say \"\""},
    {"text-token-runs", "a b c d e\n", " e\n"},
    {"text-tokens", "a + b", "a "},
};

START_TEST(offers_the_rewrite) {
    check_offer(&text_language, &offers[_i], str_equal);
}
END_TEST

START_TEST(leaves_frozen_lines_alone) {
    static const char *const frozen[] = {"b(1) # autodd: freeze\n", "-- autodd: freeze\n\nd(2)\n",
                                         "% autodd: freeze-start\nf\n  g\n% autodd: end-freeze\n"};
    char *text = xformat("a\n%sc\n%se\n%sh\n", frozen[0], frozen[1], frozen[2]);
    struct strlist results = {0};
    list_offers(&text_language, NULL, text, &results);
    ck_assert_uint_ge(results.len, 4);
    for (size_t i = 0; i < results.len; i++)
        for (size_t j = 0; j < COUNT_OF(frozen); j++)
            ck_assert_msg(
                memmem(results.items[i], strlen(results.items[i]), frozen[j], strlen(frozen[j]) - 1), "%s",
                results.items[i]);
    strlist_release(&results);
    free(text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, offers_the_rewrite, 0, COUNT_OF(offers));
    tcase_add_test(tests, leaves_frozen_lines_alone);
}
