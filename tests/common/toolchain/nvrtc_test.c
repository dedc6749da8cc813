#include "common/toolchain/nvrtc.h"

#include "common/base/str.h"
#include "tests/support/check_main.h"

static const char *const for_sm_80[] = {"-arch=sm_80", NULL};

START_TEST(compiles_with_headers_from_memory) {
    const struct embedded_file headers[] = {{"lib/answer.h", "#define ANSWER 4242\n"}, {0}};
    struct nvrtc_request request = {
        .source = "#include \"lib/answer.h\"\nextern \"C\" __global__ void k(int *p) { *p = ANSWER; }",
        .options = for_sm_80,
        .headers = headers,
        .want_cubin = true,
        .want_ptx = true,
    };
    struct nvrtc_result result;
    struct error error;
    ck_assert_msg(nvrtc_compile(&request, &result, &error), "%s", error.message);
    ck_assert_ptr_nonnull(strstr(result.ptx.data, "4242"));
    ck_assert_uint_eq(result.ptx.len, strlen(result.ptx.data));
    ck_assert_mem_eq(result.cubin.data, "\177ELF", 4);
    nvrtc_result_release(&result);
}

START_TEST(a_failure_has_its_code_and_log) {
    struct nvrtc_request request = {.source = "__global__ void k() { nope(); }", .name = "mine.cu"};
    struct nvrtc_result result;
    struct error error;
    ck_assert(!nvrtc_compile(&request, &result, &error));
    ck_assert_int_eq(result.code, NVRTC_CODE_COMPILATION);
    ck_assert_ptr_nonnull(strstr(result.log.data, "mine.cu(1)"));
    ck_assert_ptr_nonnull(strstr(error.message, "nope"));
    nvrtc_result_release(&result);
}

START_TEST(knows_its_architectures) {
    ck_assert(nvrtc_choose((struct nvrtc_need){.arch = 90}, NULL));
    ck_assert(!nvrtc_choose((struct nvrtc_need){.arch = 11}, NULL));
}

void add_tests(TCase *tests) {
    struct error error;
    if (!nvrtc_open(&error))
        skip_all_tests(error.message);
    tcase_add_test(tests, compiles_with_headers_from_memory);
    tcase_add_test(tests, a_failure_has_its_code_and_log);
    tcase_add_test(tests, knows_its_architectures);
}
