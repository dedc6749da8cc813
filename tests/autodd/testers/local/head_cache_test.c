#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "autodd/testers/local/head_cache.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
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
    struct head_cache *cache = head_cache_create(scratch_dir(), 1);
    struct strbuf output = {0}, written = {0};
    strbuf_add_str(&output, "#define __global__ G\n#define MAX(a) a\ntypedef int t;\n");
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        strbuf_add_str(&output, "autodd_keyword_follows\n# 3 \"a.cu\" 3 4\nG\n");
    struct head *head = head_cache_take(cache, 1);
    char *path = path_join(scratch_dir(), "out");
    head_fill(head, &output);

    static const char text[] = "#include <t>\n__global__ t/*\n*/k(\"MAX\");";
    ck_assert(head_write_preprocessed(head, text, strlen(text), 13, "a.cu", path));
    ck_assert(file_read(path, &written, NULL));
    ck_assert_str_eq(written.data, "\n\ntypedef int t;\n# 2 \"a.cu\"\n G  t \nk(\"MAX\");\n");
    ck_assert(!head_write_preprocessed(head, "MAX(1)", 6, 0, "a.cu", path));
    ck_assert(!head_write_preprocessed(head, "__LINE__", 8, 0, "a.cu", path));
    free(path);
    strbuf_release(&written);
    strbuf_release(&output);
    head_cache_free(cache);
}
END_TEST

enum { THREADS = 8, TAKES = 400 };

struct sharing {
    struct head_cache *cache;
    uint64_t keys;
    atomic_int fills, mix_ups;
};

static void take_a_head(void *context, size_t turn) {
    struct sharing *sharing = context;
    uint64_t key = turn % sharing->keys + 1;
    struct head *head = head_cache_take(sharing->cache, key);
    // The very first filler gives up, as a cancelled test does.
    bool kept = head->settled || sharing->fills++ > 0;
    usleep(200);
    sharing->mix_ups += head->key != key;
    head_cache_give_back(sharing->cache, head, kept);
}

START_TEST(threads_fill_a_head_once_and_never_lose_one_that_they_hold) {
    struct sharing sharing = {.cache = head_cache_create(scratch_dir(), THREADS), .keys = _i ? TAKES : 3};
    parallel_for(TAKES, THREADS, take_a_head, &sharing);
    ck_assert_int_eq(sharing.fills, _i ? TAKES : 3 + 1);
    ck_assert_int_eq(sharing.mix_ups, 0);
    head_cache_free(sharing.cache);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_the_head, 0, COUNT_OF(splits));
    tcase_add_test(tests, expands_keywords_and_refuses_other_macros);
    tcase_add_loop_test(tests, threads_fill_a_head_once_and_never_lose_one_that_they_hold, 0, 2);
}
