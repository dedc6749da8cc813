// sed stands in for a front end: it reads its input through stdio, and notes each time it reads the first
// line.
#include <unistd.h>

#include "autodd/testers/local/front_ends.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "tests/support/check_main.h"

#define MARKER "# 2 \"a.cu\" 2\n"

static const struct {
    const char *text;
    size_t headers;
} splits[] = {
    {"", 0},
    {"int a;\n", 0},
    {"a\n" MARKER "b\n", 2},
    {"a\n" MARKER "# 1 \"b.h\" 1 3\n" MARKER "c\n# 9 \"a.cu\" 3\n", 29},
    {"a\n# 2 \"/usr/b.h\" 2 3\nputs(\" 2\n", 0},
};

START_TEST(finds_the_end_of_the_headers) {
    ck_assert_uint_eq(preprocessed_headers_length(splits[_i].text, strlen(splits[_i].text)),
                      splits[_i].headers);
}
END_TEST

struct bench {
    struct pausing pausing;
    struct worker worker;
    bool wrapped;
};

static void set_up(struct bench *bench) {
    char *dir = (char *)scratch_dir();
    bench->worker.sandbox = (struct sandbox){.root = dir, .work_dir = dir, .scratch = dir};
    char *program = realpath("/proc/self/exe", NULL), *bin = path_dirname(program);
    bench->pausing =
        (struct pausing){xformat("LD_PRELOAD=%s/../../lib/libkerf_pause.so", bin), .memory = SIZE_MAX};
    free(bin);
    free(program);
}

static void tear_down(struct bench *bench) {
    char *reads = path_join(scratch_dir(), "reads");
    unlink(reads);
    free(reads);
    front_ends_stop(&bench->worker);
    pausing_release(&bench->pausing);
}

static void expect_run(struct bench *bench, const char *text, const char *output, int status) {
    static char input[] = "in.ii";
    char *argv[] = {
        "timeout",     "60",  "sed", "-une1e echo >>reads", "-e/boom/q3", "-e/crash/e kill -SEGV $PPID",
        "-e/^[a-z]/p", input, NULL};
    char *path = path_join(scratch_dir(), input);
    struct observation run = {0};
    struct launch launch = {.argv = argv + (bench->wrapped ? 0 : 2), .env = &(struct strlist){0}};
    ck_assert(file_write(path, text, strlen(text), NULL));
    ck_assert_int_eq(front_end_run(&bench->pausing, &bench->worker, &launch, input, &run), !status);
    ck_assert_str_eq(strbuf_text(&run.output), output);
    ck_assert_int_eq(run.status, status);
    observation_release(&run);
    free(path);
}

static size_t count_reads(void) {
    char *path = path_join(scratch_dir(), "reads");
    struct strbuf reads = {0};
    ck_assert(file_read(path, &reads, NULL));
    size_t count = reads.len;
    strbuf_release(&reads);
    free(path);
    return count;
}

START_TEST(headers_are_read_once_unless_a_wrapper_waits_or_memory_is_short) {
    struct bench bench = {.wrapped = _i == 1};
    set_up(&bench);
    bench.pausing.memory = _i == 2 ? 1 : bench.pausing.memory;
    expect_run(&bench, "head\n" MARKER "one\n", "head\none\n", 0);
    expect_run(&bench, "head\n" MARKER "boom\n", "head\n", 3);
    expect_run(&bench, "head\n" MARKER "two\nthree\n", "head\ntwo\nthree\n", 0);
    ck_assert_uint_eq(count_reads(), _i ? 3 : 1);
    tear_down(&bench);
}
END_TEST

START_TEST(a_crash_and_a_failure_in_the_headers_are_told_as_they_are) {
    struct bench bench = {0};
    set_up(&bench);
    expect_run(&bench, "head\n" MARKER "crash\n", "head\n\nSegmentation fault\n", 139);
    expect_run(&bench, "head\n" MARKER "one\n", "head\none\n", 0);
    ck_assert_uint_eq(count_reads(), 1);
    expect_run(&bench, "head\nboom\nmore\n" MARKER "one\n", "head\n", 3);
    tear_down(&bench);
}
END_TEST

START_TEST(the_headers_that_kept_the_failure_outlast_those_that_did_not) {
    struct bench bench = {0};
    set_up(&bench);
    expect_run(&bench, "good\n" MARKER, "good\n", 0);
    front_ends_note_failure(&bench.worker);
    expect_run(&bench, "bad\n" MARKER, "bad\n", 0);
    expect_run(&bench, "worse\n" MARKER, "worse\n", 0);
    expect_run(&bench, "good\n" MARKER "one\n", "good\none\n", 0);
    ck_assert_uint_eq(count_reads(), 3);
    expect_run(&bench, "bad\n" MARKER, "bad\n", 0);
    ck_assert_uint_eq(count_reads(), 4);
    tear_down(&bench);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, finds_the_end_of_the_headers, 0, COUNT_OF(splits));
    tcase_add_loop_test(tests, headers_are_read_once_unless_a_wrapper_waits_or_memory_is_short, 0, 3);
    tcase_add_test(tests, a_crash_and_a_failure_in_the_headers_are_told_as_they_are);
    tcase_add_test(tests, the_headers_that_kept_the_failure_outlast_those_that_did_not);
}
