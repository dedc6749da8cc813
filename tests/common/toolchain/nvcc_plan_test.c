#include "common/base/alloc.h"
#include "common/toolchain/nvcc_plan.h"
#include "tests/support/check_main.h"

START_TEST(reads_variables_and_steps) {
    static const char dryrun[] =
        "nvcc warning : something\n"
        "#$ CICC_PATH=/old\n"
        "#$ CICC_PATH=/my cuda/bin\n"
        "#$ gcc -E \"a b.cu\" -o \"h.ii\" \n"
        "#$ gcc -D__CUDA_ARCH__=900 -E \"a b.cu\" > \"d.ii\"\n"
        "#$ -- Filter Dependencies -- > a.d\n"
        "#$ \"$CICC_PATH/cicc\" \"new\nline > d.ii\" -o \"a.ptx\" > /t p/1_stdout 2>/t p/1_stderr\n"
        "#$ rm /tmp/a b's.fatbin\n"
        "#$ g++ -c a.cpp -o a.o";
    static const enum nvcc_step_kind kinds[] = {NVCC_PREPROCESS_HOST, NVCC_PREPROCESS_DEVICE,
                                                NVCC_INTERNAL,        NVCC_CICC,
                                                NVCC_REMOVE,          NVCC_HOST_COMPILE};
    struct nvcc_plan plan;
    ck_assert(nvcc_plan_parse(&plan, dryrun, NULL));
    ck_assert_uint_eq(plan.steps.len, COUNT_OF(kinds));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        ck_assert_int_eq(plan.steps.items[i].kind, kinds[i]);
    ck_assert_str_eq(plan.steps.items[0].argv.items[2], "a b.cu");
    ck_assert_str_eq(plan.steps.items[1].stdout_path, "d.ii");
    ck_assert_str_eq(plan.steps.items[3].argv.items[0], "/my cuda/bin/cicc");
    ck_assert_str_eq(plan.steps.items[3].tool, "cicc");
    ck_assert_str_eq(nvcc_step_option(&plan.steps.items[3], "-o"), "a.ptx");
    ck_assert_uint_eq(plan.steps.items[3].argv.len, 4);
    ck_assert_ptr_null(plan.steps.items[3].stdout_path);
    nvcc_plan_release(&plan);
}
END_TEST

START_TEST(a_refusal_is_quoted) {
    struct strlist command = {0};
    struct nvcc_plan plan;
    struct error error;
    strlist_split_shell(&command, "sh -c 'echo \"#$ A=b\"; echo unknown option; exit 1'", NULL);
    ck_assert(!nvcc_plan_query(&plan, &command, NULL, NULL, &error));
    ck_assert_str_eq(error.message, "nvcc refuses the command: unknown option");
    nvcc_plan_release(&plan);
    strlist_release(&command);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, reads_variables_and_steps);
    tcase_add_test(tests, a_refusal_is_quoted);
}
