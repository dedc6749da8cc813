#include <string.h>

#include "common/base/alloc.h"
#include "common/base/strbuf.h"
#include "common/syntax/outline.h"
#include "tests/support/check_main.h"

static const char *const kinds[] = {
    "file",       "other",  "directive", "namespace", "class",      "enum",      "function",    "variable",
    "alias",      "using",  "group",     "label",     "enumerator", "base",      "initializer", "parameter",
    "tparameter", "lambda", "block",     "control",   "return",     "expression"};

static const char *const outlines[][2] = {
    {"template <class T, int N = 3> __global__ void __launch_bounds__(N) k(T *p, int) {}",
     "function:k(tparameter:T tparameter:N parameter:p parameter)"},
    {"namespace a::b { using std::size_t; using T = int; typedef void (*F)(int); }",
     "namespace:b(using:size_t alias:T alias:F)"},
    {"struct __align__(8) A : B<int>, C { A() : x(1), y{2} {} ~A(); public: int x, *y; };",
     "class:A(base base function:A(initializer initializer) function:A label group(variable:x variable:y))"},
    {"typedef struct { int a; } S; enum class E : int { P, Q = 2 };",
     "alias:S(class(variable:a)) enum:E(base enumerator:P enumerator:Q)"},
    {"template <class T> bool A<T>::operator<(const A &o) const { return 1; }",
     "function:<(tparameter:T parameter:o return)"},
    {"EXPORT(a)\nINLINE T f();\nA g(1);\nstatic_assert(1);", "other function:f variable:g other"},
    {"void f() { for (int i = 0; i < n; i++) if (a < b && c > d) x; else { T *p = q; } }",
     "function:f(control(variable:i control(expression block(variable:p))))"},
    {"void f() { auto g = [&](int a) { h(a); }; do x(); while (0); case 1: a * b + c; }",
     "function:f(variable:g(lambda(parameter:a expression)) control(expression) label expression)"},
    {"template <class T> requires C<T> && (N > 1) enable_if_t<A && B, T> f() requires D<T> {}",
     "function:f(tparameter:T)"},
    {"#if A\nint a;\n#endif\n} int b;", "directive variable:a directive other variable:b"},
};

static void describe(const struct tokens *tokens, const struct node *nodes, uint32_t parent,
                     struct strbuf *out) {
    FOR_CHILDREN (n, nodes, parent) {
        struct word name = token_text(tokens, nodes[n].name);
        strbuf_addf(out, "%s%s%s%.*s", n > parent + 1 ? " " : "", kinds[nodes[n].kind], name.len ? ":" : "",
                    (int)name.len, name.text);
        if (nodes[n].after == n + 1)
            continue;
        strbuf_add_char(out, '(');
        describe(tokens, nodes, n, out);
        strbuf_add_char(out, ')');
    }
}

START_TEST(finds_declarations_and_statements) {
    struct tokens tokens;
    struct outline outline;
    struct strbuf found = {0};
    tokens_read(&tokens, LANGUAGE_CUDA, outlines[_i][0], strlen(outlines[_i][0]));
    outline_read(&outline, &tokens);
    describe(&tokens, outline.at, 0, &found);
    ck_assert_str_eq(strbuf_text(&found), outlines[_i][1]);
    strbuf_release(&found);
    outline_release(&outline);
    tokens_release(&tokens);
}
END_TEST

START_TEST(a_long_else_if_chain_does_not_overflow_the_stack) {
    struct strbuf text = {0};
    strbuf_add_str(&text, "void f() {");
    for (int i = 0; i < 100000; i++)
        strbuf_add_str(&text, "if (a) b; else ");
    strbuf_add_str(&text, "c; } int last;");
    struct tokens tokens;
    struct outline outline;
    tokens_read(&tokens, LANGUAGE_CUDA, text.data, text.len);
    outline_read(&outline, &tokens);
    ck_assert(token_is(&tokens, outline.at[outline.count - 1].name, "last"));
    outline_release(&outline);
    tokens_release(&tokens);
    strbuf_release(&text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_declarations_and_statements, 0, COUNT_OF(outlines));
    tcase_add_test(tests, a_long_else_if_chain_does_not_overflow_the_stack);
}
