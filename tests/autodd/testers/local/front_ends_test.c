// sed stands in for a front end: it reads its input through stdio, and notes each time it reads the first
// line.
#include <unistd.h>

#include "autodd/testers/local/front_ends.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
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
    struct front_ends *all;
    struct worker workers[4];
    bool wrapped;
};

static void set_up(struct bench *bench, size_t memory) {
    for (size_t i = 0; i < COUNT_OF(bench->workers); i++) {
        char *dir = xformat("%s/%zu", scratch_dir(), i);
        ck_assert(dir_make_all(dir, NULL));
        bench->workers[i].sandbox = (struct sandbox){.root = dir, .work_dir = dir, .scratch = dir};
    }
    char *program = realpath("/proc/self/exe", NULL), *bin = path_dirname(program),
         *library = path_join(bin, "../../lib/libkerf_pause.so");
    bench->all = front_ends_create(library, 1, memory);
    free(library);
    free(bin);
    free(program);
}

static void tear_down(struct bench *bench) {
    char *reads = path_join(scratch_dir(), "reads");
    unlink(reads);
    free(reads);
    front_ends_free(bench->all);
    for (size_t i = 0; i < COUNT_OF(bench->workers); i++)
        free(bench->workers[i].sandbox.root);
}

static struct observation run_sed(struct bench *bench, struct worker *worker, const char *text) {
    static char input[] = "in.ii";
    char *argv[] = {"timeout",
                    "60",
                    "sed",
                    "-une1e echo >>../reads",
                    "-e/boom/q3",
                    "-e/crash/e kill -SEGV $PPID",
                    "-e/SLOW/e sleep 0.3",
                    "-e/^[a-z]/p",
                    input,
                    NULL};
    char *path = path_join(worker->sandbox.work_dir, input);
    struct observation run = {0};
    struct launch launch = {.argv = argv + (bench->wrapped ? 0 : 2), .env = &(struct strlist){0}};
    if (file_write(path, text, strlen(text), NULL))
        front_end_run(bench->all, worker, &launch, input, &run);
    free(path);
    return run;
}

static void expect_run(struct bench *bench, const char *text, const char *output, int status) {
    struct observation run = run_sed(bench, bench->workers, text);
    ck_assert_int_eq(observation_succeeded(&run), !status);
    ck_assert_str_eq(strbuf_text(&run.output), output);
    ck_assert_int_eq(run.status, status);
    observation_release(&run);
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
    set_up(&bench, _i == 2 ? 1 : SIZE_MAX);
    expect_run(&bench, "head\n" MARKER "one\n", "head\none\n", 0);
    expect_run(&bench, "head\n" MARKER "boom\n", "head\n", 3);
    expect_run(&bench, "head\n" MARKER "two\nthree\n", "head\ntwo\nthree\n", 0);
    ck_assert_uint_eq(count_reads(), _i ? 3 : 1);
    tear_down(&bench);
}
END_TEST

START_TEST(a_crash_and_a_failure_in_the_headers_are_told_as_they_are) {
    struct bench bench = {0};
    set_up(&bench, SIZE_MAX);
    expect_run(&bench, "head\n" MARKER "crash\n", "head\n\nSegmentation fault\n", 139);
    expect_run(&bench, "head\n" MARKER "one\n", "head\none\n", 0);
    ck_assert_uint_eq(count_reads(), 1);
    expect_run(&bench, "head\nboom\nmore\n" MARKER "one\n", "head\n", 3);
    tear_down(&bench);
}
END_TEST

START_TEST(the_headers_that_kept_the_failure_outlast_those_that_did_not) {
    struct bench bench = {0};
    set_up(&bench, SIZE_MAX);
    expect_run(&bench, "good\n" MARKER, "good\n", 0);
    front_ends_note_failure(bench.all, bench.workers);
    expect_run(&bench, "bad\n" MARKER, "bad\n", 0);
    expect_run(&bench, "worse\n" MARKER, "worse\n", 0);
    expect_run(&bench, "good\n" MARKER "one\n", "good\none\n", 0);
    ck_assert_uint_eq(count_reads(), 3);
    expect_run(&bench, "bad\n" MARKER, "bad\n", 0);
    ck_assert_uint_eq(count_reads(), 4);
    tear_down(&bench);
}
END_TEST

struct crowd {
    struct bench bench;
    bool headers_fail;
    struct observation runs[4];
};

static void run_in_crowd(void *context, size_t index) {
    struct crowd *crowd = context;
    char *text = xformat("SLOW\n%s\nmore\n" MARKER "body%zu\n", crowd->headers_fail ? "boom" : "head", index);
    crowd->runs[index] = run_sed(&crowd->bench, &crowd->bench.workers[index], text);
    free(text);
}

START_TEST(workers_share_the_headers_and_read_their_own_bodies) {
    struct crowd crowd = {.headers_fail = _i};
    set_up(&crowd.bench, SIZE_MAX);
    parallel_for(COUNT_OF(crowd.runs), COUNT_OF(crowd.runs), run_in_crowd, &crowd);
    for (size_t i = 0; i < COUNT_OF(crowd.runs); i++) {
        char *expected = xformat("head\nmore\nbody%zu\n", i);
        ck_assert_str_eq(strbuf_text(&crowd.runs[i].output), _i ? "" : expected);
        ck_assert_int_eq(crowd.runs[i].status, _i ? 3 : 0);
        observation_release(&crowd.runs[i]);
        free(expected);
    }
    ck_assert_uint_eq(count_reads(), _i ? COUNT_OF(crowd.runs) : 1);
    tear_down(&crowd.bench);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, workers_share_the_headers_and_read_their_own_bodies, 0, 2);
    tcase_add_loop_test(tests, finds_the_end_of_the_headers, 0, COUNT_OF(splits));
    tcase_add_loop_test(tests, headers_are_read_once_unless_a_wrapper_waits_or_memory_is_short, 0, 3);
    tcase_add_test(tests, a_crash_and_a_failure_in_the_headers_are_told_as_they_are);
    tcase_add_test(tests, the_headers_that_kept_the_failure_outlast_those_that_did_not);
}
