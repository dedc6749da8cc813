#include <stdlib.h>
#include <string.h>

#include "autodd/oracle/head_cache.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "tests/support/check_main.h"

static const struct {
    const char *text;
    size_t head;
} splits[] = {
    {"int a;", 0},
    {"// c\n#include <a>\n\nint a;\n#pragma unroll\n", 18},
    {"#define A \\\n 1\nint a;", 15},
    {"#if A\nint a;\n#endif\n", SIZE_MAX},
    {"#include <a>", SIZE_MAX},
    {"auto s = \"#\"; /*\n#if */", 0},
};

START_TEST(finds_the_head) {
    ck_assert_uint_eq(head_length(splits[_i].text, strlen(splits[_i].text)), splits[_i].head);
}
END_TEST

START_TEST(expands_keywords_and_refuses_other_macros) {
    struct head_cache cache = {0};
    struct strbuf output = {0}, written = {0};
    strbuf_add_str(&output, "#define __global__ G\n#define MAX(a) a\ntypedef int t;\n");
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        strbuf_add_str(&output, "autodd_keyword_follows\n# 3 \"a.cu\" 3 4\nG\n");
    bool is_new;
    struct head *head = head_cache_find(&cache, 1, &is_new);
    char *kept = path_join(scratch_dir(), "head"), *path = path_join(scratch_dir(), "out");
    ck_assert(is_new);
    head_fill(head, &output, kept);
    ck_assert(head_cache_find(&cache, 3, &is_new) != head && is_new);
    ck_assert(head_cache_find(&cache, 1, &is_new) == head && !is_new);

    static const char text[] = "#include <t>\n__global__ t/*\n*/k(\"MAX\");";
    ck_assert(head_write_preprocessed(head, text, strlen(text), 13, "a.cu", path));
    ck_assert(file_read(path, &written, NULL));
    ck_assert_str_eq(written.data, "\n\ntypedef int t;\n# 2 \"a.cu\"\n G  t \nk(\"MAX\");\n");
    ck_assert(!head_write_preprocessed(head, "MAX(1)", 6, 0, "a.cu", path));
    ck_assert(!head_write_preprocessed(head, "__LINE__", 8, 0, "a.cu", path));
    free(path);
    free(kept);
    strbuf_release(&written);
    strbuf_release(&output);
    head_cache_release(&cache);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_the_head, 0, COUNT_OF(splits));
    tcase_add_test(tests, expands_keywords_and_refuses_other_macros);
}
