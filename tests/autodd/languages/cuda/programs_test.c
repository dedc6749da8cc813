// The passes when candidates are going to be run, or have to stay sound.
#include <stdio.h>

#include "tests/autodd/languages/cuda/helpers.h"

static const struct rewrite rewrites[] = {
    {"slices", "void k(int *p) { int a = 1, z; int b = 2; for (int i = 0; i < 4; i++) b += i; *p = a; }",
     "void k(int *p) { int a = 1, z; *p = a; }"},
    {"slices", "void k(int *p) { int a = f(); int b; if (a) b = 1; else b = 2; p[0] = b; p[1] = 3; }",
     "void k(int *p) { p[1] = 3; }"},
    {"slices",
     "void k(float *p) { __shared__ float s[8]; int i = f(); s[i] = p[i]; __syncthreads(); *p = s[0] / g(); "
     "}",
     "void k(float *p) { *p = 64.f / g(); }"},
    {"slices",
     "void k(int *p) { __shared__ int s[8]; int a = 1; p[1] = a; s[0] = 2; __syncthreads(); *p = s[0]; }",
     "void k(int *p) { __shared__ int s[8]; s[0] = 2; __syncthreads(); *p = s[0]; }"},
    {"slices", "void k(int *p) { int a = 1; p[1] = a; for (;;) { if (f()) break; ++*p; } }",
     "void k(int *p) { for (;;) { if (f()) break; ++*p; } }"},
    {"slices", "void k(int *p) { int *q = p; q[0] = 1; int &r = *p; r = 2; }",
     "void k(int *p) { int *q = p; q[0] = 1; }"},
    {"dead-stores", "struct S { int a[2], b; S() : a{}, b(1) {} }; int f(S s) { s.a[1] += 2; return s.b; }",
     "struct S { int b; S() : b(1) {} }; int f(S s) { return s.b; }"},
    {"last-fields", "struct S { int a, b; long c; S *d; }; __global__ void k(S s) { f(s.b); } void *p = k;",
     "struct S { int a, b; }; __global__ void k(S s) { f(s.b); } void *p = k;"},
    {"launches", "__global__ void k() { for (int i = 0; i < 9; i++) g(i); } void f() { k<<<n, 2, 8>>>(); }",
     "__global__ void k() { int i = threadIdx.x; g(i); } void f() { k<<<1, 9, 8>>>(); }"},
    {"launches", "__global__ void k() { g(blockIdx.x * 8 + threadIdx.x); } void f() { k<<<3, 8>>>(); }",
     "__global__ void k() { g(threadIdx.x); } void f() { k<<<1, 24>>>(); }"},
    {"folding", "int a = 391 & 2048 ? f() : g();", "int a = g();"},
    {"folding", "int f(int i) { return i / 64 * 14 * 14; }", "int f(int i) { return i / 64 * 196; }"},
    {"folding", "int f(int i) { return i - 1 + 3; }", "int f(int i) { return i + 2; }"},
    {"folding", "int f(int *p, int i) { return (p + i * 2)[i + 1]; }",
     "int f(int *p, int i) { return p[i * 2 + i + 1]; }"},
    {"folding", "void f() { int a[4]; g(&a[0]); }", "void f() { int a[4]; g(a); }"},
    {"folding", "int f(S s) { return (&s.a)->b; }", "int f(S s) { return s.a.b; }"},
    {"idle-code", "int g(int a) { a++; return a; } void f(int b) { g(b); h(); }",
     "int g(int a) { a++; return a; } void f(int b) { h(); }"},
    {"idle-code", "int f() { return 1; g(); return 2; }", "int f() { return 1; }"},
    {"idle-code", "void f() { for (;;) { g(); return; } }", "void f() { { g(); return; } }"},
    {"idle-code", "void f() { _Pragma(\"unroll\") for (int i = 0; i < 4; i++); g(); }", "void f() { g(); }"},
    {"joined-stores", "int f() { int a = 3; a = g(); return a; }", "int f() { int a = g(); return a; }"},
    {"joined-stores", "int f() { int a = 3 + g(); a *= 2; return a; }",
     "int f() { int a = (3 + g()) * 2; return a; }"},
    {"checks", "void f() { CHECK(cudaFree(p)); g(h(1)); OK(cuInit(0)); }",
     "void f() { cudaFree(p); g(h(1)); cuInit(0); }"},
};

static void *reader_for_runs(void) {
    return cuda_reader_open(&(struct language_setup){.runs = true});
}

START_TEST(offers_the_slice) {
    void *reader = reader_for_runs();
    struct candidate *candidate = candidate_of(&cuda_language, rewrites[_i].before);
    expect_offer(reader, candidate, rewrites[_i].pass, rewrites[_i].after);
    candidate_release(candidate);
    cuda_reader_close(reader);
    check_rewrite(&(struct rewrite){rewrites[_i].pass, rewrites[_i].before, NULL});
}
END_TEST

static const struct rewrite needless[] = {
    {"dead-stores", "void f(int *q) { int *p = q, &r = *q, n; p[0] = 1; r = 2; n = 3; g(n); }", NULL},
    {"idle-code", "void g(int (&a)[2]) { a[0] = 1; } void f() { int b[2]; g(b); h(b); }", NULL},
    {"expressions", "S s(a, b), t{c};", NULL},
    {"joined-stores", "int f() { int a = 3; a = a * a; return a; }", NULL},
    {"last-fields", "struct S { int a, b; }; __global__ void k(S s) {} void f() { k<<<1, 1>>>({}); }", NULL},
};

START_TEST(offers_nothing) {
    void *reader = reader_for_runs();
    struct candidate *candidate = candidate_of(&cuda_language, needless[_i].before);
    expect_offer(reader, candidate, needless[_i].pass, NULL);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

static const struct {
    struct rewrite rewrite;
    bool is_exact;
} judged[] = {
    {{"unwrap", "void k() { while (a) { if (b) break; f(); } }", "void k() { if (b) return; f(); }"}, false},
    {{"inline-values", "int f(int n) { int a = n + 1; g(); return a; }",
      "int f(int n) { g(); return n + 1; }"},
     true},
    {{"inline-values", "int f(int n) { int a = n + 1; n++; return a; }",
      "int f(int n) { n++; return n + 1; }"},
     false},
    {{"inline-functions", "void f(int n) { g(n); } void k() { f(1); }", "void k() { { g(1); } }"}, true},
    {{"inline-functions", "void f(int n) { if (n) return; g(); } void k() { f(1); }",
      "void k() { { if (1); g(); } }"},
     false},
    {{"inline-functions", "int f(int n) { int a = n; return a; } int b = f(1) + f(2);", "int b = (1) + (2);"},
     true},
    {{"unwrap", "void f() { { int a = g(); h(a); } }", "void f() { int a = g(); h(a); }"}, true},
    {{"unwrap", "void f() { { int a = g(); h(a); } int a; }", "void f() { int a = g(); h(a); int a; }"},
     false},
};

START_TEST(knows_which_edits_are_exact) {
    const struct rewrite *rewrite = &judged[_i].rewrite;
    void *reader = reader_for_runs();
    struct candidate *candidate = candidate_of(&cuda_language, rewrite->before);
    ck_assert_int_eq(expect_offer(reader, candidate, rewrite->pass, rewrite->after).exact,
                     judged[_i].is_exact);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

#define FAULTING "__global__ void k(int *p) { *p = 1; }\nvoid f(int *p, int *h) { "
#define COPY " cudaMemcpy(h, p, 4, cudaMemcpyDeviceToHost); }"

START_TEST(a_finding_gets_fewer_threads_and_a_plain_wait) {
    static const char finding[] = "main.cu:1: Invalid __global__ write of size 4 bytes in k\n";
    static const char *const offers[] = {FAULTING "k<<<1, 64>>>(p);" COPY, FAULTING "k<<<2, 64>>>(p);" COPY,
                                         FAULTING "k<<<24, 1>>>(p);" COPY,
                                         FAULTING "k<<<24, 64>>>(p); cudaDeviceSynchronize(); }"};
    void *reader = reader_for_runs();
    struct candidate *candidate = candidate_of(&cuda_language, FAULTING "k<<<24, 64>>>(p);" COPY);
    expect_offer(reader, candidate, "launches", NULL);
    cuda_reader_note_failure(reader, candidate, (struct line){finding, strlen(finding)});
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        ck_assert_int_gt(expect_offer(reader, candidate, "launches", offers[i]).gain, 0);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

#define KERNEL(body) "__global__ void k() { " body " }"

static const struct {
    const char *pass, *before, *after;
    bool is_offered;
} for_a_race[] = {
    {"statements", KERNEL("f(); __syncthreads(); g();"), KERNEL("f(); g();"), false},
    {"statements", KERNEL("f(); cg::sync(b); g();"), KERNEL("f(); g();"), false},
    {"statements", KERNEL("f(); __syncwarp(); __syncthreads(); g();"), KERNEL("f(); __syncwarp(); g();"),
     false},
    {"statements", KERNEL("f(); __syncthreads(); __syncwarp(); g();"), KERNEL("f(); __syncthreads(); g();"),
     true},
    {"statements", KERNEL("f(); g(); __syncthreads();"), KERNEL("f(); g();"), true},
    {"statements", KERNEL("for (;n--;) { f(); __syncthreads(); }"), KERNEL("for (;n--;) { f(); }"), false},
    {"declarations", "__device__ void h() { f(); __syncthreads(); } int x;", "int x;", true},
    {"literals", KERNEL("int a[4] = {}; a[n] = 0;"), KERNEL("int a[1] = {}; a[n] = 0;"), false},
    {"literals", KERNEL("int a[4] = {}; a[0] = *a;"), KERNEL("int a[1] = {}; a[0] = *a;"), true},
    {"literals", "struct S { int a[4]; }; " KERNEL("f(s.a);"), "struct S { int a[1]; }; " KERNEL("f(s.a);"),
     false},
    {"literals", KERNEL("__shared__ int a[4]; f(a);"), KERNEL("__shared__ int a[1]; f(a);"), true},
    {"launches", KERNEL("cudaMemcpy(p, v.data(), 4, cudaMemcpyHostToDevice);"),
     KERNEL("cudaMemset(p, 0, 4);"), true},
    {"launches", KERNEL("f(v.size() * 4);"), KERNEL("f(1024 * 4);"), true},
    {"launches", KERNEL("f(); b.sync(); g();"), KERNEL("f(); __syncthreads(); g();"), true},
};

START_TEST(offers_what_suits_a_finding) {
    static const char finding[] = "main.cu:1: Race between a write and a read\n";
    void *reader = cuda_reader_open(&(struct language_setup){.runs = true, .sound = true});
    struct candidate *candidate = candidate_of(&cuda_language, for_a_race[_i].before);
    struct edit_list list = {0};
    struct strbuf offers = {0};
    cuda_reader_note_failure(reader, candidate, (struct line){finding, strlen(finding)});
    cuda_reader_propose(reader, candidate, pass_named(for_a_race[_i].pass), &list);
    bool is_offered = find_edit(&list, candidate, for_a_race[_i].after, &offers);
    ck_assert_msg(is_offered == for_a_race[_i].is_offered, "%s", strbuf_text(&offers));
    strbuf_release(&offers);
    edit_list_release(&list);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

START_TEST(a_threads_array_gets_zeros_and_keeps_them) {
    static const char zeroed[] = "__global__ void k() { __shared__ int s[2]; int a[2] = {}; f(a, s); }";
    void *reader = cuda_reader_open(&(struct language_setup){.runs = true, .sound = true});
    struct candidate *before = candidate_of(
                         &cuda_language, "__global__ void k() { __shared__ int s[2]; int a[2]; f(a, s); }"),
                     *after = candidate_of(&cuda_language, zeroed);
    expect_offer(reader, before, "zeroed-arrays", zeroed);
    expect_offer(reader, after, "zeroed-arrays", NULL);
    struct edit_list list = {0};
    struct strbuf offers = {0};
    cuda_reader_propose(reader, after, pass_named("declarators"), &list);
    ck_assert_ptr_null(find_edit(&list, after, main_text(before), &offers));
    strbuf_release(&offers);
    edit_list_release(&list);
    candidate_release(after);
    candidate_release(before);
    cuda_reader_close(reader);
}
END_TEST

#define HOLDERS "template <int N> struct S { int a[N]; }; struct T { int a[2]; __device__ T(); }; "

START_TEST(so_does_one_in_a_plain_struct_when_a_message_is_kept) {
    void *reader = cuda_reader_open(&(struct language_setup){.sound = true, .keeps_message = true});
    struct candidate *plain = candidate_of(&cuda_language, HOLDERS "__global__ void k() { S<2> s; }"),
                     *others =
                         candidate_of(&cuda_language, HOLDERS
                                      "__global__ void k(S<2> *all) { T t; S<2> *p; for (S<2> s : all); }");
    expect_offer(reader, plain, "zeroed-arrays", HOLDERS "__global__ void k() { S<2> s = {}; }");
    expect_offer(reader, others, "zeroed-arrays", NULL);
    candidate_release(others);
    candidate_release(plain);
    cuda_reader_close(reader);
}
END_TEST

static void build_and_run(void *context, struct candidate *files) {
    (void)context;
    FILE *compiler = popen("d=$(mktemp -d) && g++ -x c++ -o $d/a - && $d/a; rm -r $d", "w");
    fputs(main_text(files), compiler);
    pclose(compiler);
}

#define SHAPE "struct S { long rows; int step; }; "
#define MAIN " int main() { S s{8, 1}; f(s, 2); s.step++; f(s, 2); }"

START_TEST(puts_in_what_a_run_shows) {
    static const char *const offers[] = {
        SHAPE "int f(S s, int by) { int n = by * s.step; if (n > 8l) return 0; else return n; }" MAIN,
        SHAPE "int f(S s, int by) { int n = 2 * s.step; if (n > s.rows) return 0; else return n; }" MAIN,
        SHAPE "int f(S s, int by) { int n = by * s.step; return n; }" MAIN,
    };
    struct candidate *candidate = candidate_of(
        &cuda_language,
        SHAPE "int f(S s, int by) { int n = by * s.step; if (n > s.rows) return 0; else return n; }" MAIN);
    struct language_setup setup = {.runs = true, .without_libclang = true};
    void *reader = cuda_reader_open(&setup);
    ck_assert(cuda_reader_study.is_wanted(reader, candidate));
    cuda_reader_study.take(
        reader, cuda_reader_study.make(&setup, candidate, &(struct trial){.run = build_and_run}, 60, NULL));
    ck_assert(!cuda_reader_study.is_wanted(reader, candidate));
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        expect_offer(reader, candidate, "seen-values", offers[i]);
    struct edit_list list = {0};
    cuda_reader_propose(reader, candidate, pass_named("seen-values"), &list);
    ck_assert_uint_eq(list.edits.len, COUNT_OF(offers)); // s.step and n vary
    edit_list_release(&list);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

START_TEST(empties_a_function_that_never_ran) {
    struct candidate *candidate =
        candidate_of(&cuda_language, "void f(int &n) { n++; } int main(int n, char **) { if (n > 5) f(n); }");
    struct language_setup setup = {.runs = true, .without_libclang = true};
    void *reader = cuda_reader_open(&setup);
    cuda_reader_study.take(
        reader, cuda_reader_study.make(&setup, candidate, &(struct trial){.run = build_and_run}, 60, NULL));
    ck_assert(expect_offer(reader, candidate, "bodies",
                           "void f(int &n) {} int main(int n, char **) { if (n > 5) f(n); }")
                  .exact);
    ck_assert(
        !expect_offer(reader, candidate, "bodies", "void f(int &n) { n++; } int main(int n, char **) {}")
             .exact);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

#define IN_F(body)                                                                                           \
    "float f(int n, int *given, float factor) { " body " } int main() { f(2, 0, .25f); f(3, 0, .25f); }"

static const char *const seen_in_expressions[][2] = {
    {IN_F("return given ? *given : n;"), IN_F("return 0 ? *given : n;")},
    {IN_F("return n > 2 && n < 9;"), IN_F("return n > 2 && 1;")},
    {IN_F("for (int i = 1; i < n; i += 4) n -= i; return n;"), IN_F("n -= 1; return n;")},
    {IN_F("while (n > 5) n--; return n;"), IN_F("return n;")},
    {IN_F("switch (n) { case 1: n++; break; case 2: return 0; } return n;"),
     IN_F("switch (n) { case 2: return 0; } return n;")},
    {"struct V { int size() { return 2; } }; struct B { int n; B(V v) : n(v.size()) {} }; int main() { B "
     "b(V{}); }",
     "struct V { int size() { return 2; } }; struct B { int n; B(V v) : n(2) {} }; int main() { B b(V{}); }"},
    {IN_F("return n * factor;"), IN_F("return n * 0.25f;")},
};

START_TEST(sees_tests_loops_and_floats) {
    struct candidate *candidate = candidate_of(&cuda_language, seen_in_expressions[_i][0]);
    struct language_setup setup = {.runs = true, .without_libclang = true};
    void *reader = cuda_reader_open(&setup);
    cuda_reader_study.take(
        reader, cuda_reader_study.make(&setup, candidate, &(struct trial){.run = build_and_run}, 60, NULL));
    expect_offer(reader, candidate, "seen-values", seen_in_expressions[_i][1]);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

enum fate { AS_LIKELY, UNLIKELY, WITHHELD };

static const struct {
    struct rewrite rewrite;
    enum fate fate;
} hazards[] = {
    {{"statements", "void k() { int a; a = 1; a = 2; f(a); }", "void k() { int a; a = 2; f(a); }"}, UNLIKELY},
    {{"statements", "void k() { int a = 0; a = 1; f(a); }", "void k() { int a = 0; f(a); }"}, AS_LIKELY},
    {{"statements", "void k() { int a; a = 1; f(a); g(); }", "void k() { g(); }"}, AS_LIKELY},
    {{"statements", "void k() { f(); __syncthreads(); }", "void k() { f(); }"}, UNLIKELY},
    {{"declarators", "void k() { int a = 1; f(a); }", "void k() { int a; f(a); }"}, UNLIKELY},
    {{"expressions", "void k(int i) { for (; i < 9; i += 2) f(); }", "void k(int i) { for (; i < 9;) f(); }"},
     WITHHELD},
    {{"expressions", "void k(int i) { for (; i < 9; i++) f(); }", "void k(int i) { for (; ; i++) f(); }"},
     WITHHELD},
    {{"expressions", "void k(int i) { for (; i < 9 * n; i++) f(); }",
      "void k(int i) { for (; i < 9; i++) f(); }"},
     AS_LIKELY},
};

// 0 if the edit is not offered. Frees the reader.
static float prior_of(void *reader, const struct rewrite *rewrite) {
    struct candidate *candidate = candidate_of(&cuda_language, rewrite->before);
    struct edit_list list = {0};
    struct strbuf offers = {0};
    cuda_reader_propose(reader, candidate, pass_named(rewrite->pass), &list);
    const struct edit *edit = find_edit(&list, candidate, rewrite->after, &offers);
    float prior = edit ? edit->prior : 0;
    strbuf_release(&offers);
    edit_list_release(&list);
    candidate_release(candidate);
    cuda_reader_close(reader);
    return prior;
}

START_TEST(shuns_undefined_behaviour_and_endless_loops) {
    float compiled = prior_of(open_reader(), &hazards[_i].rewrite);
    float run = prior_of(reader_for_runs(), &hazards[_i].rewrite);
    ck_assert_float_gt(compiled, 0);
    ck_assert_int_eq(!run ? WITHHELD : run < compiled / 10 ? UNLIKELY : AS_LIKELY, hazards[_i].fate);
}
END_TEST

static const struct rewrite sound_rewrites[] = {
    {"bodies", "int f(int a) { g(a); return a + 1; }", "int f(int a) { return {}; }"},
    {"bodies", "int &f(int &a) { g(a); return a; }", "int &f(int &a);"},
    {"bodies", "int f(int a) { return a; }", NULL},
    {"bodies", "void f(int a) { return; }", "void f(int a) {}"},
    {"statements", "int f(int a) { g(); return a + a * a; }", "int f(int a) { g(); return {}; }"},
};

START_TEST(a_function_keeps_a_return) {
    void *reader = cuda_reader_open(&(struct language_setup){.sound = true});
    struct candidate *candidate = candidate_of(&cuda_language, sound_rewrites[_i].before);
    expect_offer(reader, candidate, sound_rewrites[_i].pass, sound_rewrites[_i].after);
    candidate_release(candidate);
    cuda_reader_close(reader);
}
END_TEST

static const char *const flaws[][2] = {
    {"int f() {}", "a missing return"},
    {"auto f() -> int { g(); }", "a missing return"},
    {"void *f() {}", "a missing return"},
    {"int main() {} auto f() {} void g() {} struct S { S() {} }; int h() { throw 1; }", ""},
    {"void f() { for (;;) g(); }", "an endless loop"},
    {"void f(int n) { for (int i = 0; i < n;) p[i] = 1; }", "an endless loop"},
    {"void f(int n) { for (int i = 0; 2; i++); }", "an endless loop"},
    {"void f(S s) { while (s.n) g(); }", "an endless loop"},
    {"void f(int n) { for (int i = 1; i; i *= 2); }", "an endless loop"},
    {"void f(int n) { for (; n; ++n); }", "an endless loop"},
    {"void f(int n) { for (; n; n--); for (; n; n /= 2); for (; p; p = p->next); }", ""},
    {"void f(int n) { do g(); while (n); }", "an endless loop"},
    {"void f(int n) { do g(); while (0); while (n) n /= 2; while (n--); while (n) g(&n); }", ""},
    {"void f(S s) { while (s.n) s.pop(); while (*p); while (g()); for (int x : s); for (;;) break; }", ""},
};

static void note_flaw(void *found, uint32_t offset, const char *flaw) {
    (void)offset;
    strbuf_add_str(found, flaw ? flaw : "");
}

START_TEST(finds_the_flaw) {
    struct strbuf found = {0};
    cuda_language.visit_flaws(flaws[_i][0], strlen(flaws[_i][0]), note_flaw, &found);
    ck_assert_str_eq(found.data, flaws[_i][1]);
    strbuf_release(&found);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_function_keeps_a_return, 0, COUNT_OF(sound_rewrites));
    tcase_add_loop_test(tests, knows_which_edits_are_exact, 0, COUNT_OF(judged));
    tcase_add_test(tests, a_finding_gets_fewer_threads_and_a_plain_wait);
    tcase_add_loop_test(tests, offers_what_suits_a_finding, 0, COUNT_OF(for_a_race));
    tcase_add_test(tests, a_threads_array_gets_zeros_and_keeps_them);
    tcase_add_test(tests, so_does_one_in_a_plain_struct_when_a_message_is_kept);
    tcase_add_test(tests, puts_in_what_a_run_shows);
    tcase_add_test(tests, empties_a_function_that_never_ran);
    tcase_add_loop_test(tests, sees_tests_loops_and_floats, 0, COUNT_OF(seen_in_expressions));
    tcase_add_loop_test(tests, offers_nothing, 0, COUNT_OF(needless));
    tcase_add_loop_test(tests, finds_the_flaw, 0, COUNT_OF(flaws));
    tcase_add_loop_test(tests, offers_the_slice, 0, COUNT_OF(rewrites));
    tcase_add_loop_test(tests, shuns_undefined_behaviour_and_endless_loops, 0, COUNT_OF(hazards));
}
