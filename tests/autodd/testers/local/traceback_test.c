#include "autodd/testers/local/traceback.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

#define OWN "Traceback (most recent call last):\n  File \"/own/0/bug.py\", line 3, in main\n"
#define LIBRARY                                                                                              \
    "  File \"/lib/site-packages/dsl/gemm.py\", line 83, in check\n    assert k == n\n           ^^^^^^\n"

static const struct {
    const char *output, *failures;
} rows[] = {
    {OWN "    go()\n" LIBRARY "AssertionError: K is 32, not 128\n",
     "AssertionError: K is N, not N (in gemm.py, check)|"},
    {OWN "    1 / 0\nZeroDivisionError: division by zero\n", "ZeroDivisionError: division by zero|"},
    {OWN "    assert close(a,  b)\nAssertionError\n", "AssertionError from close(a,b)|"},
    {OWN "    assert a, 'drifts'\nAssertionError: drifts\n", "AssertionError: drifts|"},
    {OWN LIBRARY
     "ValueError: root\n\nThe above exception was the direct cause of the following exception:\n\n" OWN
     "dsl.errors.CompilationError: at 2:4:\n",
     "ValueError: root (in gemm.py, check)|"},
    {OWN
     "KeyError: 'miss'\n\nDuring handling of the above exception, another exception occurred:\n\n" OWN LIBRARY
     "TypeError\n",
     "TypeError (in gemm.py, check)|"},
    {OWN LIBRARY "dsl.errors.CompilationError: at 2:4:\ndef k(x):\n    x.y\n    ^\nno attribute y\n",
     "CompilationError: no attribute y (in gemm.py, check)|"},
    {"ERROR: test_a (T.test_a)\n" OWN "KeyError: 1\nERROR: test_b (T.test_b)\n" OWN "OSError\n",
     "KeyError: N|OSError|"},
    {"    def test_a():\n>       go()\n\nbug.py:4: \n_ _ _ _\n    def go():\n>       raise Odd(3)\nE       "
     "dsl.Odd: 3\n\n"
     "../v/site-packages/dsl/gemm.py:9: Odd\n",
     "Odd: N (in gemm.py)|"},
    {">       assert f(1) == 2\nE       assert 3 == 2\n\nbug.py:4: AssertionError\n",
     "AssertionError from f(1)==2|"},
    {"a.cu(3): error: Traceback\n> quoted\n", ""},
};

START_TEST(finds_the_failures) {
    struct strlist failures = {0};
    struct strbuf all = {0};
    traceback_failures((struct line){rows[_i].output, strlen(rows[_i].output)}, "/own", &failures);
    for (size_t i = 0; i < failures.len; i++)
        strbuf_addf(&all, "%s|", failures.items[i]);
    ck_assert_str_eq(strbuf_text(&all), rows[_i].failures);
    strbuf_release(&all);
    strlist_release(&failures);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_the_failures, 0, COUNT_OF(rows));
}
