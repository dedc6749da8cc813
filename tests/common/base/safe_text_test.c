#include "common/base/safe_text.h"

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

#define REPLACEMENT "\xef\xbf\xbd"

static void expect_added(void (*add)(struct strbuf *, const char *, size_t), const char *text,
                         const char *wanted) {
    struct strbuf out = {0};
    add(&out, text, strlen(text));
    ck_assert_str_eq(out.data, wanted);
    strbuf_release(&out);
}

static const char *const texts[][2] = {
    {"", ""},
    {"caf\xc3\xa9 \xf0\x9f\x99\x82\ta\r\nb\r\n", "caf\xc3\xa9 \xf0\x9f\x99\x82\ta\nb\n"},
    {"\033]0;title\a\r\b\x7f", "?]0;title????"},
    {"\xc2\x9b \xef\xbf\xbf", "? ?"},
    {"caf\xe9 \x9b", "caf" REPLACEMENT " " REPLACEMENT},
    {"\xc0\x9b", REPLACEMENT REPLACEMENT},                 // an overlong escape
    {"\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT}, // a surrogate
    {"cut \xe2\x82", "cut " REPLACEMENT REPLACEMENT},
};

START_TEST(text_is_utf8_without_controls) {
    expect_added(safe_add_text, texts[_i][0], texts[_i][1]);
    expect_added(safe_add_markup, texts[_i][0], texts[_i][1]);
}
END_TEST

START_TEST(a_name_stays_on_its_line) {
    struct strbuf out = {0};
    safe_add_name(&out, "a\nb\tc");
    ck_assert_str_eq(out.data, "a?b?c");
    strbuf_release(&out);
}
END_TEST

START_TEST(markup_stays_text) {
    struct strbuf out = {0};
    safe_add_markup(&out, "<a b=\"&'\">\0\n", 12);
    ck_assert_str_eq(out.data, "&#60;a b=&#34;&#38;&#39;&#34;&#62;?\n");
    strbuf_release(&out);
}
END_TEST

START_TEST(json_loses_nothing) {
    expect_added(safe_add_utf8, "\033\xe9", "\033" REPLACEMENT);
    expect_added(safe_add_json, "[\n \"\x7f\xc2\x9b\xc3\xa9\"]", "[\n \"\\u007F\\u009B\xc3\xa9\"]");
}
END_TEST

START_TEST(the_shell_reads_a_word_back) {
    static const char word[] = "it's\n\\n\t\0331 caf\xe9 \xc3\xa9";
    struct strbuf line = {0};
    strbuf_add_str(&line, "printf %s ");
    safe_add_shell_word(&line, word);
    expect_added(safe_add_text, line.data, line.data);
    ck_assert(!strchr(line.data, '\n'));
    struct process_result run;
    ck_assert(
        process_run(&(struct process_spec){.argv = (char *[]){"bash", "-c", line.data, NULL}}, &run, NULL));
    ck_assert_str_eq(run.out.data, word);
    process_result_release(&run);
    strbuf_release(&line);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, text_is_utf8_without_controls, 0, COUNT_OF(texts));
    tcase_add_test(tests, a_name_stays_on_its_line);
    tcase_add_test(tests, markup_stays_text);
    tcase_add_test(tests, json_loses_nothing);
    tcase_add_test(tests, the_shell_reads_a_word_back);
}
