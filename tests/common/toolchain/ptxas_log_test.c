#include "common/toolchain/ptxas_log.h"

#include "tests/support/check_main.h"

START_TEST(each_function_gets_its_own_figures) {
    struct ptxas_log log;
    ptxas_log_read(&log,
                   "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are "
                   "serialized due to a call in the function 'k2'\n"
                   "ptxas info    : Compiling entry function 'k' for 'sm_90a'\n"
                   "ptxas info    : Function properties for k\r\n"
                   "    16 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads\n"
                   "ptxas info    : Used 40 registers, used 1 barriers, 256 bytes smem\n"
                   "ptxas info    : Function properties for helper\n"
                   "    0 bytes stack frame, 12 bytes spill stores, 0 bytes spill loads\n");
    const struct ptxas_function *k = ptxas_log_find(&log, "k"), *helper = ptxas_log_find(&log, "helper");
    ck_assert(k->registers == 40 && k->shared_bytes == 256 && k->stack_bytes == 16 && !k->serialized);
    ck_assert(k->spill_store_bytes == 8 && k->spill_load_bytes == 4);
    ck_assert(helper->registers == -1 && helper->spill_store_bytes == 12);
    ck_assert_str_eq(ptxas_log_find(&log, "k2")->serialized,
                     "wgmma.mma_async instructions are serialized due to a call");
    ck_assert_ptr_null(ptxas_log_find(&log, "absent"));
    ptxas_log_release(&log);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_function_gets_its_own_figures);
}
