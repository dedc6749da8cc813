#include "common/toolchain/libclang.h"

#include "common/base/alloc.h"
#include "tests/support/check_main.h"

static const char *const translations[][2] = {
    {"nvcc -O3 -I a --include-path=b --define-macro X=1 -UY -DY -c k.cu", "-Ia -Ib -DX=1 -UY -DY"},
    {"nvcc --std c++20 --pre-include first.h -isystem=c", "-std=c++20 -includefirst.h -isystemc"},
    {"clang++ -std=gnu++20 -stdlib=libc++ -std=c11 -D", "-std=gnu++20"},
};

START_TEST(flags_that_change_the_meaning_are_translated_in_order) {
    struct strlist command = {0}, flags = {0};
    struct strbuf line = {0};
    ck_assert(strlist_split_shell(&command, translations[_i][0], NULL));
    libclang_add_source_flags(&flags, &command);
    strlist_join_shell(&flags, &line);
    ck_assert_str_eq(strbuf_text(&line), translations[_i][1]);
    strbuf_release(&line);
    strlist_release(&flags);
    strlist_release(&command);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, flags_that_change_the_meaning_are_translated_in_order, 0,
                        COUNT_OF(translations));
}
