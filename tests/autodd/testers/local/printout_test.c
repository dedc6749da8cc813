#include "autodd/testers/local/printout.h"
#include "common/base/alloc.h"
#include "tests/support/check_main.h"

static const struct {
    const char *actual, *expected;
    double rtol;
    enum printout_match match;
} rows[] = {
    {"sum 1.0000001\n", "sum 1.0\n", -1, PRINTOUTS_AGREE},
    {"sum 1.01\n", "sum 1.0\n", -1, PRINTOUTS_DIFFER_IN_NUMBERS},
    {"sum 1.01\n", "sum 1.0\n", 0.1, PRINTOUTS_AGREE},
    {"hash 100000001", "hash 100000000", -1, PRINTOUTS_DIFFER_IN_NUMBERS},
    {"x=  -9", "x=1000", -1, PRINTOUTS_DIFFER_IN_NUMBERS},
    {"info nan", "info -nan", -1, PRINTOUTS_AGREE},
    {"info nan", "info 2", -1, PRINTOUTS_DIFFER_IN_NUMBERS},
    {"1 2", "1 2 3", -1, PRINTOUTS_DIFFER_IN_WORDS},
    {"fp16 ok", "fp32 ok", -1, PRINTOUTS_DIFFER_IN_WORDS},
    {"", "", -1, PRINTOUTS_AGREE},
};

START_TEST(compares_numbers_loosely_and_words_exactly) {
    struct strbuf actual = {0}, expected = {0};
    strbuf_add_str(&actual, rows[_i].actual);
    strbuf_add_str(&expected, rows[_i].expected);
    ck_assert_int_eq(printouts_compare(&actual, &expected, (struct tolerance){rows[_i].rtol, -1}, NULL),
                     rows[_i].match);
    strbuf_release(&actual);
    strbuf_release(&expected);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, compares_numbers_loosely_and_words_exactly, 0, COUNT_OF(rows));
}
