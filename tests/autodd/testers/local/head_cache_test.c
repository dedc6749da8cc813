#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "autodd/testers/local/head_cache.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "tests/support/check_main.h"

static const struct {
    const char *text;
    size_t head;
} splits[] = {
    {"int a;", 0},
    {"// c\n#include <a>\n\nint a;\n#pragma unroll\n", 18},
    {"#define A \\\n 1\n#include <a>\n#define B\nint a;", 28},
    {"#if A\n# include <a>\n#endif\n#if B\nint a;\n#endif\n", 27},
    {"#if A\n#include <a>\nint a;\n#endif\n", SIZE_MAX},
    {"int a;\n#include <a>\n", SIZE_MAX},
    {"#include <a>", SIZE_MAX},
    {"auto s = \"#\"; /*\n#if */", 0},
};

START_TEST(finds_the_head) {
    ck_assert_uint_eq(head_length(splits[_i].text, strlen(splits[_i].text)), splits[_i].head);
}
END_TEST

START_TEST(a_probe_has_the_directives_alone) {
    static const char text[] = "// c\n\n  #define A(x) x/*\n*/\\\n 1\n\n/* d */\n#include <a/b.h>\n";
    struct strbuf probe = {0};
    head_add_probe(&probe, text, strlen(text));
    *strstr(probe.data, "autodd_") = '\0';
    ck_assert_str_eq(probe.data, "#define A(x) x \\\n 1\n#include <a/b.h>\n");
    strbuf_release(&probe);
}
END_TEST

static struct line line_of(const char *text) {
    return (struct line){text, strlen(text)};
}

static struct head *fill_head(struct head_cache *cache) {
    struct strbuf output = {0};
    strbuf_add_str(&output, "#define __global__ G\n#define MAX(a) a\n#undef MIN\ntypedef int t;\n");
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        strbuf_add_str(&output, "autodd_keyword_follows\n# 3 \"a.cu\" 3 4\nG\n");
    strbuf_add_str(&output, "autodd_keyword_follows\n2\n");
    struct head *head = head_cache_take(cache, 1);
    head_fill(head, &output);
    ck_assert(head->usable);
    strbuf_release(&output);
    return head;
}

START_TEST(expands_keywords_and_refuses_other_macros) {
    struct head_cache *cache = head_cache_create(scratch_dir(), 1);
    struct head *head = fill_head(cache);
    struct strbuf body = {0}, written = {0};
    char *path = path_join(scratch_dir(), "out");
    ck_assert(
        head_expand_body(head, line_of("#include <t>\n__global__ t/*\n*/k(\"MAX\");"), 13, "a.cu", &body));
    ck_assert(head_write_with_body(head, &body, path) && file_read(path, &written, NULL));
    ck_assert_str_eq(written.data, "\n\n\ntypedef int t;\n# 2 \"a.cu\"\n G  t \nk(\"MAX\");\n");
    ck_assert(!head_expand_body(head, line_of("MAX(1)"), 0, "a.cu", &body));
    ck_assert(!head_expand_body(head, line_of("__LINE__"), 0, "a.cu", &body));
    ck_assert(!head_expand_body(head, line_of("#if 0\n#endif\n"), 0, "a.cu", &body));
    free(path);
    strbuf_release(&written);
    strbuf_release(&body);
    head_cache_free(cache);
}
END_TEST

START_TEST(a_lone_body_has_the_heads_macros_lines_and_count) {
    struct head_cache *cache = head_cache_create(scratch_dir(), 1);
    struct head *head = fill_head(cache);
    struct strbuf source = {0}, body = {0};
    struct process_result result;
    char *path = path_join(scratch_dir(), "a.c");
    head_add_lone_body(&source, line_of("#include <t>\nMAX(__LINE__) MIN __COUNTER__\n"), 13);
    ck_assert(file_write(path, source.data, source.len, NULL));
    char *argv[] = {"cc", "-E", "-P", "-DMIN=0", "-include", head->macros_path, path, NULL};
    ck_assert(process_run(&(struct process_spec){.argv = argv}, &result, NULL));
    ck_assert(head_find_body(&result.out, &body));
    ck_assert_str_eq(body.data, "2 MIN 2\n");
    process_result_release(&result);
    free(path);
    strbuf_release(&body);
    strbuf_release(&source);
    head_cache_free(cache);
}
END_TEST

START_TEST(only_the_macros_of_system_headers_stay_such) {
    struct head_cache *cache = head_cache_create(scratch_dir(), 1);
    struct strbuf output = {0}, macros = {0};
    strbuf_add_str(&output,
                   "# 0 \"<built-in>\"\n#define A\n# 3 \"3.h\" 1\n#define B\n# 1 \"c.h\" 1 3 4\n#define C\n");
    for (int i = 0; i <= HEAD_KEYWORDS; i++)
        strbuf_add_str(&output, "autodd_keyword_follows\n0\n");
    struct head *head = head_cache_take(cache, 1);
    head_fill(head, &output);
    ck_assert(file_read(head->macros_path, &macros, NULL));
    ck_assert_str_eq(macros.data,
                     "# 1 \"macros\" 3\n#define A\n# 1 \"macros\"\n#define B\n# 1 \"macros\" 3\n#define C\n");
    strbuf_release(&macros);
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
    tcase_add_test(tests, a_probe_has_the_directives_alone);
    tcase_add_test(tests, expands_keywords_and_refuses_other_macros);
    tcase_add_test(tests, a_lone_body_has_the_heads_macros_lines_and_count);
    tcase_add_test(tests, only_the_macros_of_system_headers_stay_such);
    tcase_add_loop_test(tests, threads_fill_a_head_once_and_never_lose_one_that_they_hold, 0, 2);
}
