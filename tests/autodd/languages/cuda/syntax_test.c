#include "autodd/languages/cuda/finish.h"
#include "tests/autodd/languages/cuda/helpers.h"

static const struct rewrite rewrites[] = {
    {"expand-macros",
     "#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)\n#define N 4\nint CAT(x, N) = N;", "int x4 = 4;"},
    {"expand-macros",
     "#define ALL(X) X(a) X(b)\n#define X(n) int n;\nALL(X)\n#undef X\n#define X(n) f(#n);\nALL(X)",
     "int a; int b; f(\"a\"); f(\"b\");"},
    {"expand-macros", "#define LOG(f, ...) p(f, ##__VA_ARGS__)\n#define G LOG\nG(1); G(1, (2, 3), 4);",
     "p(1); p(1, (2, 3), 4);"},
    {"expand-macros", "#ifndef N\n#define N 2\n#endif\nint a[N];", "int a[2];"},
    {"expand-macros", "#define N 2\n#if N > M\nint a[N];\n#endif",
     "#define N 2\n#if N > M\nint a[2];\n#endif"},
    {"expand-macros", "#define NDEBUG\n#define N 1\n#include <cassert>\nint a = N;",
     "#define NDEBUG\n#include <cassert>\nint a = 1;"},
    {"expand-macros", "#define a a + 1\nint b = a;", NULL},
    {"expand-macros", "#ifdef X\n#define N 1\n#else\n#define N 2\n#endif\nint a = N;", NULL},
    {"one-macro", "#define A 1\n#define B 2\nint a = A + B;", "#define A 1\nint a = A + 2;"},
    {"gather-includes", "#define N\n#include <a>\nint a;\n#include <b>\n#if B\n#include <c>\n#endif\n",
     "#define N\n#include <a>\n#include <b>\nint a;\n#if B\n#include <c>\n#endif"},
    {"gather-includes", "#ifndef G\n#define G\n#include <a>\nint a;\n#endif\n",
     "#include <a>\n#ifndef G\n#define G\nint a;\n#endif"},
    {"gather-includes", "#include <a>\n#define N\n#include <b>\nint a;", NULL},
    {"qualifiers", "void f(const int *); void f(const int *) {}", "void f(int *); void f(int *) {}"},
    {"gather-includes", "enum E {\n#include \"e.inc\"\n};", NULL},
    {"includes", "#include <a>\n#include <b>\n", "#include <b>"},
    {"directives", "void f() {\n#pragma unroll\nfor (;;);\n}", "void f() { for (;;); }"},
    {"conditionals", "#if A\na;\n#elif B\nb;\n#else\nc;\n#endif", "b;"},
    {"declarations", "struct A { int x, y; }; int f(A a) { return a.y; }",
     "struct A { int y; }; int f(A a) { return a.y; }"},
    {"declarations", "struct A { int x, y; }; A f() { A a{1, 2}, b = {3}; g(a.y); return {4, 5}; }",
     "struct A { int y; }; A f() { A a{2}, b = {}; g(a.y); return {5}; }"},
    {"declarations", "enum E { P, Q }; E e = P;", "enum E { P }; E e = P;"},
    {"bodies", "int f() { return g([] { a; }); }", "int f() { return g([] {}); }"},
    {"class-bodies", "struct A : B { A() : x(1) {} };", "struct A : B { A() {} };"},
    {"class-bodies", "struct A : public B {};", "struct A {};"},
    {"forward-declarations", "class A; void f(A *); A *a;", "void f(class A *); A *a;"},
    {"prototypes", "int f() { return 1; }", "int f();"},
    {"statements", "void f() { int a = 1; int b = a; g(b); h(); }", "void f() { h(); }"},
    {"statements", "void f() { if (a) b(); else c(); }", "void f() { if (a) b(); }"},
    {"statements", "void f() { A a; for (; i < size(a);) g(); }", "void f() { for (; i < 2;) g(); }"},
    {"unwrap", "void f() { if (a) { b(); c(); } else d(); }", "void f() { b(); c(); }"},
    {"unwrap", "void f() { for (int i = 0; i < 4; i++) g(i); }", "void f() { int i = 0; g(i); }"},
    {"unwrap", "void f() {\n#pragma unroll 2\nfor (;;) g(); }", "void f() { g(); }"},
    {"statements", "void f() { g(); _Pragma(\"unroll\") for (;;) h(); }", "void f() { g(); }"},
    {"unwrap", "void f() { switch (a) { case 1: g(); break; default: for (;;) break; } }",
     "void f() { g(); for (;;) break; }"},
    {"with-uses", "template <int> struct B { B(int); }; struct C : B<0> { C() : B(0) {} };",
     "template <int> struct B { }; struct C : B<0> { C() {} };"},
    {"unwrap", "void f() { int a = g(); }", "void f() { g(); }"},
    {"unwrap", "int main() try { a(); } catch (...) { b(); }", "int main() { a(); }"},
    {"expressions", "int a = b * (c + d) - e;", "int a = b * (c + d);"},
    {"expressions", "int a = f(g(x), y) >> 2;", "int a = g(x) >> 2;"},
    {"expressions", "void f() { p[i + 1] = (float)-x; }", "void f() { p[0] = (float)-x; }"},
    {"expressions", "int a = b ? c + 1 : d;", "int a = c + 1;"},
    {"expressions", "void f() { for (; i < size(a);) {} }", "void f() { for (; i < 2;) {} }"},
    {"arithmetic", "int a[(8) * (8) * sizeof(float) + 1];", "int a[257];"},
    {"arithmetic", "int a = x / 2 * 3, b = 1 / 0;", NULL},
    {"arithmetic", "int a = x / 2 * 3, b = 0 - x, c = 1 / x, d = (x + y) * z, e = x - (y - z), f = x++ * 0;",
     NULL},
    {"arithmetic", "long a = 0u - 1, b = -1 < 1u, c = 1 << 31, d = (x ? y : z) ? 1 : 2, e = x << (y + z);",
     NULL},
    {"arithmetic", "const int n = 6; A<(n >> 1 == 3) * 2u> a;", "const int n = 6; A<2u> a;"},
    {"arithmetic", "struct __align__(((8) * (8))) A {};", "struct __align__(64) A {};"},
    {"arithmetic", "__attribute__((unused)) int a;", NULL},
    {"arithmetic", "int a = y + x * (3 - 2);", "int a = y + x;"},
    {"arithmetic", "int a = y + f(x) * 0 * z;", "int a = y;"},
    {"arithmetic", "int a = (x * y) + z;", "int a = x * y + z;"},
    {"arithmetic", "void f() { if constexpr (2 > 1 || x) g(); else h(); }", "void f() { g(); }"},
    {"arithmetic", "void f() { for (int i = 2; i < 8; i += 6) g(i); }", "void f() { g(2); }"},
    {"arithmetic", "void f() { for (int i = 2; i < 8; i += 5) g(i); }", NULL},
    {"qualifiers", "struct a {}; struct a b;", "struct a {}; a b;"},
    {"literals", "int a[4096];", "int a[2048];"},
    {"literals", "int a[4096];", "int a[32];"},
    {"literals", "auto n = 7u;", "auto n = 4u;"},
    {"expressions", "void k() { p[0] = 1; }", "void k() { *p = 1; }"},
    {"unknowns", "void k(double *p) { *p = f().a + 1; } long a;",
     "void k(double *p, long value) { *p = value; } long a;"},
    {"unknowns", "void k() { S *s = f(); g(s); }", "void k(S *s) { g(s); }"},
    {"unknowns", "void k() { S *s = f(); g(s); } auto p = k;", NULL},
    {"unknowns", "void g(int, S &); void k() { g(1, T{}.s[0]); }",
     "void g(int, S &); void k(S value) { g(1, value); }"},
    {"literals", "float a = 2.5f;", "float a = 1;"},
    {"lists", "int a[] = {1, 2, 3};", "int a[] = {1, 2};"},
    {"lists", "A<B<int>, 2> a;", "A<int, 2> a;"},
    {"lists", "void f() { k<<<a + b, c, 0, s>>>(); }", "void f() { k<<<a + b, c, 0>>>(); }"},
    {"unwrap", "void k() { if (f(1)) g(); else h(); }", "void k() { f(1); }"},
    {"wrappers", "struct A { int a[8]; }; int f() { A b[2]; return b[1].a[0]; }",
     "int f() { int b[2][8]; return b[1][0]; }"},
    {"wrappers", "struct A { int a[8]; }; int f(A &); int g(A b, A *p) { return f(b) + p->a[1]; }",
     "int f(int *); int g(int *b, int *p) { return f(b) + p[1]; }"},
    {"grow-access", "class A; class B { B(); }; template <class T> class C { T a; };",
     "class A; struct B { B(); }; template <class T> struct C { T a; };"},
    {"wrappers", "struct A { char *a; }; A g; char f(A *p) { return *p->a; }",
     "char *g; char f(char **p) { return *p[0]; }"},
    {"qualifiers", "__global__ void __launch_bounds__(32) k();", "__global__ void k();"},
    {"declarators", "class A : public B { public: int x; };", "struct A : B { int x; };"},
    {"declarators", "void f(int *p) { p[1] = *p; }", "void f(int p) { p = p; }"},
    {"declarators", "template <class T = int> struct A;", "template <class T> struct A;"},
    {"inline-asm", "void f() { asm(\"a %0, %1,\" \" %2, %%r;\" : \"=r\"(x) : \"f\"(y), \"l\"(z)); }",
     "void f() { asm(\"a %0, %0, %1, %%r;\" : \"=r\"(x) : \"l\"(z)); }"},
    {"inline-asm", "void f() { asm volatile(\"a;b;\"); }", "void f() { asm volatile(\"b;\"); }"},
    {"lines", "int a;\nvoid f() {\nint b;", "int a; int b;"},
    {"tokens", "std::size_t a;", "size_t a;"},

    {"statements", "void f() { a(); // autodd: freeze\n}", NULL},
    {"declarations", "// autodd: freeze\nvoid f() { a(); }", NULL},
    {"bodies", "void f() {\n// autodd: freeze-start\na(); b();\n// autodd: end-freeze\n}", NULL},
    {"statements", "void f() {\n/* autodd: freeze */\na();\nb();\n}", "void f() { a(); }"},
    {"expand-macros", "#define N 1\nint a = N; // autodd: freeze\nint b = N;",
     "#define N 1\nint a = N; int b = 1;"},

    {"ptx-debug-info", ".target sm_90, debug\n.file 1 \"a\"\n.entry k() {\n.loc 1 2 3\nret;\n}",
     ".target sm_90\n.entry k() { ret; }"},
    {"ptx-functions", ".func f() { ret; } .func g() { ret; } .entry k() { call f; }",
     ".func f() { ret; } .entry k() { call f; }"},
    {"ptx-unused", ".entry k() { .reg .b32 %r<3>; .reg .b64 %rd<2>; mov.b32 %r1, 0; }",
     ".entry k() { .reg .b32 %r<3>; mov.b32 %r1, 0; }"},
    {"ptx-unused", ".entry k() { bra L; L: ret; }", NULL},
    {"ptx-blocks", ".entry k() { a; b; L: c; d; }", ".entry k() { L: c; d; }"},
    {"ptx-instructions", ".entry k() { @%p bra L; L: ret; }", ".entry k() { L: ret; }"},
    {"ptx-parameters", ".func f(.param .b32 a, .param .b32 b) { ld %r, [b]; } .entry k() { call f, (x, y); }",
     ".func f(.param .b32 b) { ld %r, [b]; } .entry k() { call f, (y); }"},
    {"ptx-operands", ".entry k() { ld.global.nc.f32 %f, [%rd+4]; }",
     ".entry k() { ld.global.f32 %f, [%rd+4]; }"},
    {"ptx-operands", ".visible .entry k() .maxntid 1, 2, 3 { }", ".visible .entry k() { }"},
    {"ptx-registers", ".entry k() { .reg .b32 %r<3>; add %r1, %r2, 1; }",
     ".entry k() { .reg .b32 %r; add %r, %r, 1; }"},
};

START_TEST(offers_the_rewrite) {
    check_rewrite(&rewrites[_i]);
}
END_TEST

START_TEST(folds_each_header_once) {
    static const char *const headers[][2] = {
        {"/src/inc/a.h", "\xef\xbb\xbf#pragma once\n#include \"../inc/b.h\"\nint a;"},
        {"/src/inc/b.h", "#pragma once\n#include \"a.h\"\n#include <vector>\nint b;"},
        {"/src/inc/list.h", "X(1)"},
    };
    struct candidate *candidate = candidate_of(
        &cuda_language, "#include \"inc/a.h\"\n#include \"b.h\"\n#include <list.h>\n#include <list.h>\n");
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        candidate_add_file(candidate, &cuda_language, headers[i][0], headers[i][1], strlen(headers[i][1]));
    struct candidate *folded = candidate_fold_headers(candidate);
    char *tokens = spaced_tokens(main_text(folded));
    ck_assert_uint_eq(folded->files.len, 1);
    ck_assert_str_eq(tokens, "# include < vector > int b ; int a ; X ( 1 ) X ( 1 ) ");
    free(tokens);
    candidate_release(folded);
    candidate_release(candidate);
}
END_TEST

START_TEST(a_cited_line_makes_its_path_unlikely_to_go) {
    struct candidate *candidate =
        candidate_of(&cuda_language, "void f() { bad(); }\nvoid g() { f(); other(); }");
    void *reader = open_reader();
    const char *output = "main.cu(2): warning #1: unrelated\nmain.cu(1): error: boom";
    cuda_reader_note_failure(reader, candidate, (struct line){output, strlen(output)});
    ck_assert(
        expect_offer(reader, candidate, "statements", "void f() { bad(); } void g() { other(); }").prior <
        0.3);
    ck_assert(expect_offer(reader, candidate, "statements", "void f() { bad(); } void g() { f(); }").prior >
              0.6);
    cuda_reader_close(reader);
    candidate_release(candidate);
}
END_TEST

START_TEST(a_register_limit_tightens_only_for_a_failure_about_it) {
    static const char output[] =
        "nvlink error : entry function 'k' with max regcount of 64 calls function 'f'";
    struct candidate *candidate =
        candidate_of(&cuda_language, "__global__ void __launch_bounds__(512, 2) k();");
    void *reader = open_reader();
    expect_offer(reader, candidate, "register-limits", NULL);
    cuda_reader_note_failure(reader, candidate, (struct line){output, strlen(output)});
    expect_offer(reader, candidate, "register-limits", "__global__ void __maxnreg__(24) k();");
    cuda_reader_close(reader);
    candidate_release(candidate);
}
END_TEST

START_TEST(expects_the_branch_that_the_files_macros_take) {
    void *reader = open_reader();
    struct candidate *candidate = candidate_of(
        &cuda_language,
        "#define N 2\n#define M N\n#ifndef __CUDACC__\nint a;\n#elif M > 1\nint b;\n#else\nint c;\n#endif");
    ck_assert_float_gt(
        expect_offer(reader, candidate, "conditionals", "#define N 2\n#define M N\nint b;").prior, 0.9);
    ck_assert_float_lt(
        expect_offer(reader, candidate, "conditionals", "#define N 2\n#define M N\nint a;").prior, 0.1);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, expects_the_branch_that_the_files_macros_take);
    tcase_add_test(tests, a_register_limit_tightens_only_for_a_failure_about_it);
    tcase_add_loop_test(tests, offers_the_rewrite, 0, COUNT_OF(rewrites));
    tcase_add_test(tests, folds_each_header_once);

    tcase_add_test(tests, a_cited_line_makes_its_path_unlikely_to_go);
}
