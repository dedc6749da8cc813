// The passes when candidates are going to be run.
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
    ck_assert_int_eq(!run ? WITHHELD : run < compiled ? UNLIKELY : AS_LIKELY, hazards[_i].fate);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, offers_the_slice, 0, COUNT_OF(rewrites));
    tcase_add_loop_test(tests, shuns_undefined_behaviour_and_endless_loops, 0, COUNT_OF(hazards));
}
