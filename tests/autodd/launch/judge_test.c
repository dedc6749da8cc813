#include "autodd/launch/judge.h"
#include "common/toolchain/nvrtc.h"
#include "tests/support/check_main.h"

static size_t suspect_uses(const char *source) {
    struct bundle_module module = {0};
    struct bundle bundle = {.capability = 80, .modules = {&module, 1, 0}};
    struct strbuf cubin = {0};
    size_t count = 0;
    ck_assert(code_compile(&bundle, CODE_SOURCE, source, &cubin, &count, NULL));
    strbuf_release(&cubin);
    return count;
}

START_TEST(a_sum_that_loses_its_initializer_is_suspect) {
    ck_assert(!suspect_uses("__global__ void k(int *x) { int s = 0; while (*x--) s += *x; *x = s; }"));
    ck_assert(suspect_uses("__global__ void k(int *x) { int s; while (*x--) s += *x; *x = s; }"));
}
END_TEST

void add_tests(TCase *tests) {
    if (!nvrtc_open(NULL))
        skip_all_tests("NVRTC is not installed");
    tcase_add_test(tests, a_sum_that_loses_its_initializer_is_suspect);
}
