// The semantic passes without libclang.
#include "tests/autodd/languages/cuda/helpers.h"

static const struct rewrite rewrites[] = {
    {"unreachable", "struct a {}; struct b { struct a a; }; struct c {}; b d;",
     "struct a {}; struct b { struct a a; }; b d;"},
    {"unreachable",
     "inline void a() {} inline void b() { a(); } inline void c() {} __global__ void k() { c(); }",
     "inline void c() {} __global__ void k() { c(); }"},
    {"unreachable", "struct A { A(); int x; int f(); int g(); using T = int; }; int main() { A().f(); }",
     "struct A { A(); int x; int f(); }; int main() { A().f(); }"},
    {"unreachable", "namespace a { struct S; } namespace b { struct S; } b::S *p;",
     "namespace b { struct S; } b::S *p;"},
    {"unreachable",
     "struct A; struct B; template <class> struct T; template <> struct T<A> {}; template <> struct T<B> {}; "
     "T<B> t;",
     "struct B; template <class> struct T; template <> struct T<B> {}; T<B> t;"},
    {"unreachable",
     "struct A {}; struct B {}; inline A operator+(A, A); inline B operator+(B, B); inline A operator-(A); A "
     "a = A() + A();",
     "struct A {}; inline A operator+(A, A); A a = A() + A();"},
    {"unreachable", "struct R { int *begin(); int *end(); int size(); }; void f() { for (int i : R()) {} }",
     "struct R { int *begin(); int *end(); }; void f() { for (int i : R()) {} }"},
    {"unreachable", "struct A { void f(); void g(); }; void A::f() {} void A::g() {} void h(A a) { a.f(); }",
     "struct A { void f(); }; void A::f() {} void h(A a) { a.f(); }"},
    {"unreachable", "inline void a() {}\ninline void b() { a(); } // autodd: freeze\n", NULL},
    {"with-uses", "struct A { int x; int y; }; void f(A a) { int b = a.x; g(b); g(a.y); }",
     "struct A { int y; }; void f(A a) { g(a.y); }"},
    {"with-uses", "int n; struct A { int a, b; A() : a(n), b(n) {} };", "struct A { int a, b; A() {} };"},
    {"stand-ins", "struct A { int a; A() : a(1) { f(a); } };", "struct A { A() { f(0); } };"},
    {"stand-ins", "struct A {}; A f(A *a);", "int f(int *a);"},
    {"stand-ins", "int g(int); int a = g(1) + 2;", "int a = 0 + 2;"},
    {"parameters", "int f(int a, int b); int f(int a, int b) { return a; } int c = f(1, f(2, 3));",
     "int f(int a); int f(int a) { return a; } int c = f(1);"},
    {"parameters", "__global__ void k(int a, int &b) { g(a, b); } void h() { k<<<1, 1>>>(x, y); }",
     "__global__ void k(int a) { int b; g(a, b); } void h() { k<<<1, 1>>>(x); }"},
    {"parameters", "struct A { A(); A(char, int = 1); ~A(); };", "struct A { A(int = 1); ~A(); };"},
    {"parameters", "struct A { A(int n, int m) {} }; A a(1, 2); A b = A{3, 4};",
     "struct A { A(int m) {} }; A a(2); A b = A{4};"},
    {"templates", "template <class T, int N = 4> struct A { T a[N]; A<T, N> *p; }; A<float> a;",
     "struct A { float a[4]; A *p; }; A a;"},
    {"templates", "template <class T, int N> struct A { T a; }; A<int, 1> a; A<char, 2> b;",
     "template <class T> struct A { T a; }; A<int> a; A<char> b;"},
    {"templates",
     "template <class T> struct A { void f(T); }; template <class U> void A<U>::f(U) {} A<char> a;",
     "struct A { void f(char); }; void A::f(char) {} A a;"},
    {"templates", "template <class T> void f() { T::g(); } struct B; void h() { f<B>(); }",
     "struct B; void f() { B::g(); } void h() { f(); }"},
    {"templates", "struct A { template <int N> int f() { return N; } }; int b = A().template f<1 + 2>();",
     "struct A { int f() { return (1 + 2); } }; int b = A().f();"},
    {"templates", "template <class... T> struct A { B<T...> b; }; A<int, char> a;",
     "struct A { B<int, char> b; }; A a;"},
    {"specializations",
     "template <int> struct A; template <> struct A<1> {}; template <> struct A<2> { int x; }; A<2> a;",
     "struct A { int x; }; A a;"},
    {"inline-values", "constexpr int n = 1 + 2; int a = n * 2;", "int a = (1 + 2) * 2;"},
    {"inline-values", "typedef unsigned long U; U a;", "unsigned long a;"},
    {"inline-values", "template <class T> using P = T *; P<int> a;", "int *a;"},
    {"inline-values", "template <class T> struct A { using U = B<T>; }; typename A<int>::U a;",
     "template <class T> struct A {}; B<int> a;"},
    {"inline-values", "void f() { int a = 1; a += 2; }", NULL},
    {"inline-functions", "int f(int a, int b = 2) { return a + b; } int c = f(x - 1) * 3;",
     "int c = ((x - 1) + 2) * 3;"},
    {"inline-functions", "template <int N> void f(int *p) { a(); p[N] = 1; } void g() { f<2>(q); }",
     "void g() { { a(); q[2] = 1; } }"},
    {"inline-functions", "struct A { int x; int f() { h(); return x; } }; void g(A a) { int b = a.f(); }",
     "struct A { int x; }; void g(A a) { h(); int b = a.x; }"},
    {"inline-functions",
     "int f(int a) { int b = 1; a += b; return a; } void g(int b) { int c = f(b); h(c); }",
     "void g(int b) { auto a = b; int b4 = 1; a += b4; int c = a; h(c); }"},
    {"inline-functions", "void g() { S s = ([&](int i) { h(); return S{p + i}; })(n); }",
     "void g() { h(); S s = S{p + n}; }"},
    {"inline-functions", "int f(int a) { return a + 1; } int b = f(f(1));", NULL},
    {"split-structs",
     "struct S { int a, *b; long c = 3; }; void f() { S s = S{g(), p}; h(s.b, s.c, s.b, s.c); }",
     "struct S { int a, *b; long c = 3; }; void f() { int *s_b = p; long s_c = 3; h(s_b, s_c, s_b, s_c); }"},
    {"split-structs", "struct S { int a, b; }; void f() { S s{1, 2}; h(s.a, s); }", NULL},
    {"split-structs", "struct S { int a, b; }; int c = S{x, y + 1}.b * 2;",
     "struct S { int a, b; }; int c = (y + 1) * 2;"},
    {"entry-points", "__global__ void k(double *a, int b) { g(); a[0] = b; }",
     "__device__ double k(int b) { g(); return b; }"},
    {"entry-points", "__attribute__((global)) void k(int b, char *a) { *a = b; }",
     "__attribute__((device)) char k(int b) { return b; }"},
    {"entry-points", "__device__ A f(int a) { return {}; } __global__ void k() { f(1); }",
     "__device__ A f(int a) { return {}; } __device__ auto k = f;"},
    {"entry-points",
     "struct A {}; struct B { int operator()(int x) const { A a; return g(a, x); } }; void f(B b) { b(0); }",
     "struct A {}; void entry(int x) { A a; g(a, x); }"},
    {"entry-points",
     "__device__ int f(int a) { return a; } __global__ void k() { f(1); } int main() { k<<<1, 1>>>(); }",
     "__global__ void f(int a) { a; }"},
    {"entry-points",
     "struct A { __device__ void f(int a) { b(); } }; __device__ void g(A a) { a.f(1); } __global__ void k(A "
     "a) { g(a); }",
     "struct A { __device__ void f(int a) { b(); } }; __global__ void entry(A *self, int a) { self->f(a); }"},
    {"flatten", "namespace a { struct S; } namespace a { S *p; } using namespace a; using a::S; a::S *q;",
     "struct S; S *p; S *q;"},
    {"flatten", "extern \"C\" { int a; }", "int a;"},
    {"flatten", "struct A { public: using T = int; }; A::T t;", "using T = int; T t;"},
    {"bases", "template <class T> struct B { T x; }; struct A : B<int> { int y; };",
     "struct A { int x; int y; };"},
    {"bases", "template <class T> struct A : B<T, 1> {}; A<int> a;", "B<int, 1> a;"},
    {"bases", "struct W { A<int> *a; }; void f(W w) { g(w.a); }", "void f(A<int> *w) { g(w); }"},
    {"stand-ins", "struct A; struct B { A f(int); }; void g(B b) { b.f(1); }",
     "struct A; struct B {}; void g(B b) { A(); }"},
    {"types", "template <class T> struct A { typedef typename B<T>::p P; };",
     "template <class T> struct A { typedef T *P; };"},
    {"flatten", "namespace a { int x; } namespace a { int y; }", "namespace a { int x; int y; }"},
    {"instances", "struct A {}; struct B { A f(A a) { return a; } };", "struct A {}; A B_;"},
    {"instances", "int main() { int i; std::vector<int> v; }", "std::vector<int> main_;"},
    {"instances", "struct A {}; void f(A) {} void g() { f({}); }", NULL},
    {"merges", "struct A {}; struct B {}; B b;", "struct A {}; A b;"},
    {"types", "std::vector<int> *f() { return g(); }", "void f() { g(); }"},
    {"types", "const A<B>::C x = 1;", "const int x = 1;"},
    {"types", "auto x = f<std::uint16_t>(y);", "auto x = f<short>(y);"},
    {"types", "typedef typename A<T>::type U;", "typedef A<T> U;"},
    {"bases", "struct A : B<0> {};", "B<0> A;"},
    {"libraries",
     "#include <cstdint>\n#include <vector>\nstd::vector<int> v; std::size_t n; int f() { v.clear(); }",
     "#include <cstdint>\nstd::size_t n; int f() {}"},
    {"libraries", "#include <utility>\nint f(int a) { std::swap(a, a); return ::std::move(a); }",
     "int f(int a) { return (a); }"},
    {"libraries", "#include <cub/cub.cuh>\n#include <vector>\ncub::A::B a; std::vector<int> v;",
     "#include <vector>\nstd::vector<int> v;"},
    {"libraries",
     "#include <map>\n#include <set>\nnamespace n { struct A; } template <class T> T::U f(n::A);",
     "namespace n { struct A; } template <class T> T::U f(n::A);"},
    {"libraries", "#include <string>\n#define FAIL(x) throw std::string(x)\nvoid f() { FAIL(\"\"); }",
     "#define FAIL(x) throw std::string(x)\nvoid f() {}"},
    {"libraries", "#include <vector>\nstd::vector<int> v; // autodd: freeze\n", NULL},
    {"libraries", "#include <stdio.h>\n#include <cstring>\nint a;", NULL},
    {"typedef-names", "typedef struct { int a; } S;", "struct S { int a; };"},
};

START_TEST(offers_the_rewrite) {
    check_rewrite(&rewrites[_i]);
}
END_TEST

static void reject(void *reader, struct edit edit, const char *output) {
    ck_assert(cuda_reader_note_rejection(reader, edit.key, (struct line){output, strlen(output)}));
}

START_TEST(an_error_takes_a_name_back) {
    static const char *const errors[] = {"a.cu(3): error: identifier \"hidden\" is undefined",
                                         "a.cu:3:1: error: \xe2\x80\x98hidden\xe2\x80\x99 was not declared"};
    struct candidate *candidate =
        candidate_of(&cuda_language, "struct part; inline void hidden(part *); struct dead; int a = MACRO;");
    void *reader = open_reader();
    reject(reader, expect_offer(reader, candidate, "unreachable", "int a = MACRO;"), errors[_i]);
    expect_offer(reader, candidate, "unreachable", "struct part; inline void hidden(part *); int a = MACRO;");
    cuda_reader_close(reader);
    candidate_release(candidate);
}
END_TEST

// Plays the search against a compiler that fails as long as one unused class is there.
START_TEST(a_cut_that_loses_the_failure_is_bisected) {
    struct strbuf text = {0};
    for (int i = 0; i < 2000; i++)
        strbuf_addf(&text, "struct s%d;\n", i);
    struct candidate *candidate = candidate_of(&cuda_language, text.data);
    void *reader = open_reader();
    int tests = 0;
    for (bool is_done = false; !is_done && tests < 100; tests++) {
        struct edit_list list = {0};
        cuda_reader_propose(reader, candidate, pass_named("unreachable"), &list);
        const struct edit *edit = list.edits.items;
        is_done = !edit;
        struct candidate *result = candidate_apply(candidate, &edit, !is_done, NULL);
        bool still_fails = strstr(main_text(result), "s1234;");
        if (!still_fails)
            reject(reader, *edit, "");
        candidate_release(still_fails ? candidate : result);
        candidate = still_fails ? result : candidate;
        edit_list_release(&list);
    }
    ck_assert_int_le(tests, 20);
    ck_assert_uint_le(candidate->tokens, 72);
    cuda_reader_close(reader);
    candidate_release(candidate);
    strbuf_release(&text);
}
END_TEST

START_TEST(the_code_that_included_a_library_is_a_root) {
    static const char own[] = "struct own { used f(used a) { return a; } };";
    struct strbuf text = {0};
    for (int i = 0; i < 2000; i++)
        strbuf_addf(&text, "struct s%d;\n", i);
    strbuf_addf(&text, "struct used {};\n%s", own);
    struct candidate *before = candidate_of(&cuda_language, own),
                     *after = candidate_of(&cuda_language, text.data);
    void *reader = open_reader();
    expect_offer(reader, before, "unreachable", "");
    expect_offer(reader, after, "unreachable", strstr(text.data, "struct used"));
    cuda_reader_close(reader);
    candidate_release(before);
    candidate_release(after);
    strbuf_release(&text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_code_that_included_a_library_is_a_root);
    tcase_add_loop_test(tests, offers_the_rewrite, 0, COUNT_OF(rewrites));
    tcase_add_loop_test(tests, an_error_takes_a_name_back, 0, 2);
    tcase_add_test(tests, a_cut_that_loses_the_failure_is_bisected);
}
