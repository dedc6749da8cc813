// The semantic passes with libclang.
#include <stdlib.h>

#include "autodd/languages/cuda/analysis/fact_table.h"
#include "tests/autodd/languages/cuda/helpers.h"

static const struct rewrite rewrites[] = {
    {"templates", "template <class T> void f(T t) { T u; } void g() { f(1.5f); }",
     "void f(float t) { float u; } void g() { f(1.5f); }"},
    {"templates", "struct A { template <class T> void f(T) {} }; void g() { A().f('a'); }",
     "struct A { void f(char) {} }; void g() { A().f('a'); }"},
    {"known-types",
     "template <int> struct A { using T = char; }; template <int N> void f() { typename A<N>::T t; } void "
     "g() { f<1>(); }",
     "template <int> struct A { using T = char; }; template <int N> void f() { char t; } void g() { f<1>(); "
     "}"},
    {"known-types", "constexpr int f(int a) { return a * a; } constexpr int n = f(3);",
     "constexpr int f(int a) { return a * a; } constexpr int n = 9;"},
    {"known-types", "long f(int, int); void g() { auto a = f(1, 2); }",
     "long f(int, int); void g() { long a{}; }"},
    {"unreachable",
     "template <class T> struct A { T x; }; template <class T> struct A<T *> { int y; }; A<int> a;",
     "template <class T> struct A { T x; }; A<int> a;"},
    {"unreachable",
     "inline void h(); template <int N> void f() { if constexpr (N) { h(); } } void g() { f<0>(); }",
     "template <int N> void f() { if constexpr (N) {} } void g() { f<0>(); }"},
    {"entry-points",
     "template <class T> struct A { __device__ void f(T &t) { t = 1; } }; template <class T> __device__ void "
     "g(T t) { A<T>().f(t); } "
     "__global__ void k() { g(1); } int main() { k<<<1, 1>>>(); }",
     "template <class T> struct A { __device__ void f(T &t) { t = 1; } }; __global__ void entry(A<int> "
     "*self, int *in0) { self->f(*in0); }"},
    {"known-types", "void g() { auto a = threadIdx.x; }", "void g() { unsigned int a{}; }"},
    // Errors elsewhere do not stop it.
    {"templates", "#include \"missing.h\"\nunknown u; template <class T> void f(T) {} void g() { f('a'); }",
     "#include \"missing.h\"\nunknown u; void f(char) {} void g() { f('a'); }"},
};

static struct facts *collect(const struct candidate *candidate, struct error *error) {
    struct clang_setup setup = {0};
    strlist_split_shell(&setup.source_flags, "-std=c++20 -DSIZE=6", NULL);
    struct facts *facts = facts_collect(candidate, &setup, (struct patience){.timeout = 120}, error);
    clang_setup_release(&setup);
    return facts;
}

static void *reader_with_facts(const struct candidate *candidate) {
    struct error error;
    struct facts *facts = collect(candidate, &error);
    ck_assert_msg(facts, "%s", error.message);
    void *reader = open_reader();
    cuda_reader_study.take(reader, xmemdup(&(struct cuda_study){.facts = facts}, sizeof(struct cuda_study)));
    return reader;
}

START_TEST(offers_the_rewrite) {
    struct candidate *candidate = candidate_of(&cuda_language, rewrites[_i].before);
    void *reader = reader_with_facts(candidate);
    expect_offer(reader, candidate, rewrites[_i].pass, rewrites[_i].after);
    cuda_reader_close(reader);
    candidate_release(candidate);
}
END_TEST

START_TEST(facts_outlive_edits) {
    struct candidate *candidate = candidate_of(&cuda_language, "int gone; constexpr int n = SIZE * 7;");
    void *reader = reader_with_facts(candidate);
    const struct edit removal = {.replacements = &(struct replacement){.end = 9}, .count = 1},
                      *edit = &removal;
    struct candidate *smaller = candidate_apply(candidate, &edit, 1, NULL);
    expect_offer(reader, smaller, "known-types", "constexpr int n = 42;");
    cuda_reader_close(reader);
    candidate_release(smaller);
    candidate_release(candidate);
}
END_TEST

START_TEST(every_source_of_a_project_tells_of_its_headers) {
    static const char *const files[][2] = {{"/src/main.cu", "constexpr int n = 1;"},
                                           {"/src/other.cu", "#include <lib/f.h>\nvoid g() { f(1.5f); }"},
                                           {"/include/lib/f.h", "template <class T> void f(T) {}"}};
    struct candidate *project = candidate_create();
    for (size_t i = 0; i < COUNT_OF(files); i++)
        candidate_add_file(project, &cuda_language, files[i][0], files[i][1], strlen(files[i][1]));
    struct error error;
    struct facts *facts = collect(project, &error);
    ck_assert_msg(facts, "%s", error.message);
    const struct source *header = project->files.items[2];
    const struct fact *arguments =
        facts_find(facts, FACT_ARGUMENTS, source_origin(header, strstr(header->text, "f(") - header->text));
    ck_assert_ptr_nonnull(arguments);
    ck_assert_str_eq(arguments->text, "float");
    facts_free(facts);
    candidate_release(project);
}
END_TEST

START_TEST(a_missing_library_is_an_error) {
    struct candidate *candidate = candidate_of(&cuda_language, "int a;");
    struct error error;
    setenv("KERF_LIBCLANG", "/nowhere/libclang.so", 1);
    ck_assert_ptr_null(collect(candidate, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "/nowhere/libclang.so"));
    unsetenv("KERF_LIBCLANG");
    candidate_release(candidate);
}
END_TEST

void add_tests(TCase *tests) {
    struct candidate *candidate = candidate_of(&cuda_language, "");
    struct error error;
    struct facts *facts = collect(candidate, &error);
    candidate_release(candidate);
    if (!facts && strstr(error.message, "or later"))
        skip_all_tests(error.message);
    facts_free(facts);
    tcase_add_loop_test(tests, offers_the_rewrite, 0, COUNT_OF(rewrites));
    tcase_add_test(tests, facts_outlive_edits);
    tcase_add_test(tests, every_source_of_a_project_tells_of_its_headers);
    tcase_add_test(tests, a_missing_library_is_an_error);
}
