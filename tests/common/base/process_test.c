#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "tests/support/check_main.h"

static struct process_result run_line(const char *line, struct process_spec spec) {
    char *argv[] = {"sh", "-c", (char *)line, NULL};
    spec.argv = argv;
    struct process_result result;
    struct error error;
    ck_assert_msg(process_run(&spec, &result, &error), "%s", error.message);
    return result;
}

// A zombie that nobody has reaped yet counts as gone.
static bool goes_away(pid_t pid) {
    char *path = xformat("/proc/%d/stat", pid);
    bool gone = false;
    for (int tries = 0; tries < 1000 && !gone; tries++, usleep(10000)) {
        struct strbuf stat = {0};
        gone = !file_read(path, &stat, NULL) || strstr(strbuf_text(&stat), ") Z ");
        strbuf_release(&stat);
    }
    free(path);
    return gone;
}

START_TEST(captures_streams_status_folder_and_environment) {
    char *env[] = {"GREETING=no", "GREETING=hello", NULL};
    struct process_result result = run_line("echo $GREETING; pwd >&2; ulimit -c >&2; exit 3",
                                            (struct process_spec){.env = env, .dir = "/"});
    ck_assert_str_eq(strbuf_text(&result.out), "hello\n");
    ck_assert_str_eq(strbuf_text(&result.err), "/\n0\n");
    ck_assert_int_eq(result.end, PROCESS_EXITED);
    ck_assert_int_eq(result.code, 3);
    process_result_release(&result);
}
END_TEST

START_TEST(reports_a_signal) {
    struct process_result result = run_line("kill -SEGV $$", (struct process_spec){0});
    struct strbuf words = {0};
    process_describe_end(&result, &words);
    ck_assert_str_eq(words.data, "died of SIGSEGV");
    ck_assert_int_eq(process_shell_status(&result), 139);
    strbuf_release(&words);
    process_result_release(&result);
}
END_TEST

START_TEST(names_a_program_that_cannot_start) {
    char *names[] = {"no-such-program", "/no/such/program"};
    struct process_result result;
    struct error error;
    ck_assert(!process_run(&(struct process_spec){.argv = (char *[]){names[_i], NULL}}, &result, &error));
    ck_assert_ptr_nonnull(strstr(error.message, names[_i]));
}
END_TEST

START_TEST(a_timeout_kills_grandchildren_in_other_groups) {
    struct process_result result =
        run_line("timeout 100 sh -c 'echo $$; exec sleep 100'; true", (struct process_spec){.timeout = 1.5});
    ck_assert_int_eq(result.end, PROCESS_TIMED_OUT);
    ck_assert_uint_gt(result.out.len, 0);
    ck_assert(goes_away((pid_t)strtol(result.out.data, NULL, 10)));
    process_result_release(&result);
}
END_TEST

START_TEST(the_cpu_limit_counts_work_and_not_waiting) {
    struct process_spec spec = {.cpu_limit = 0.1, .output_limit = 100};
    struct process_result idle = run_line("sleep 0.4", spec), busy = run_line("yes; true", spec);
    ck_assert(process_succeeded(&idle));
    ck_assert_int_eq(busy.end, PROCESS_OVER_CPU);
    ck_assert_str_eq(busy.culprit, "yes");
    process_result_release(&idle);
    process_result_release(&busy);
}
END_TEST

START_TEST(the_memory_limit_stops_a_hog) {
    struct process_result result = run_line("head -c 300000000 /dev/zero | tail | sleep 60",
                                            (struct process_spec){.memory_limit = 40 << 20});
    ck_assert_int_eq(result.end, PROCESS_OVER_MEMORY);
    ck_assert_str_eq(result.culprit, "tail");
    process_result_release(&result);
}
END_TEST

START_TEST(long_output_keeps_both_ends) {
    struct process_result result = run_line("seq 100000", (struct process_spec){.output_limit = 14});
    ck_assert_str_eq(result.out.data, "1\n2\n3\n4100000\n");
    ck_assert(result.truncated);
    process_result_release(&result);
}
END_TEST

START_TEST(wanted_lines_are_kept_from_the_middle) {
    struct regex *wanted = regex_compile("^5432[19]$", NULL);
    struct process_result result =
        run_line("seq 100000", (struct process_spec){.output_limit = 14, .wanted = wanted});
    ck_assert_str_eq(result.out.data, "1\n2\n3\n4\n54321\n54329\n100000\n");
    process_result_release(&result);
    regex_free(wanted);
}
END_TEST

START_TEST(a_deadline_ends_waits_until_it_is_moved) {
    process_interrupt_at(clock_seconds() + 0.05);
    struct process_result result = run_line("sleep 100", (struct process_spec){0});
    ck_assert(result.end == PROCESS_INTERRUPTED && process_out_of_time());
    process_result_release(&result);
    process_interrupt_at(clock_seconds() + 100);
    ck_assert(!process_interrupted());
}
END_TEST

static int echo_upper_case(void *context) {
    (void)context;
    for (char c; read(0, &c, 1) == 1;)
        if (c == 'q' || !fd_write_all(1, (char[]){(char)(c - 32), 0}, 2))
            return 7;
    return 0;
}

START_TEST(a_server_replies_many_times_beside_another_child) {
    struct process *children[] = {
        process_start(&(struct process_spec){.argv = (char *[]){"sleep", "100", NULL}}, NULL),
        NULL,
        process_start(&(struct process_spec){.function = echo_upper_case, .serves = true}, NULL),
    };
    for (const char *request = "ab"; *request; request++) {
        ck_assert(process_request(children[2], request, 1));
        ck_assert_int_eq(process_wait_any(children, 3, -1), 2);
        ck_assert_int_eq(process_result(children[2])->end, PROCESS_REPLIED);
        ck_assert_int_eq(process_result(children[2])->out.data[0], *request - 32);
    }
    ck_assert(process_request(children[2], "q", 1));
    ck_assert_int_eq(process_wait_any(children, 3, -1), 2);
    ck_assert_int_eq(process_result(children[2])->code, 7);
    ck_assert(!process_request(children[2], "a", 1));
    ck_assert_int_eq(process_wait_any(children, 1, 0.01), -1);
    process_free(children[0]);
    process_free(children[2]);
}
END_TEST

START_TEST(nothing_outlives_a_killed_parent) {
    char *dir = path_join(scratch_dir(), "doomed"), *note = path_join(scratch_dir(), "pid");
    ck_assert(dir_make_all(dir, NULL));
    pid_t parent = fork();
    if (parent == 0) {
        process_remove_at_exit(dir);
        run_line(_i ? "setsid sh -c 'echo $$ >../pid; kill -9 $0; exec sleep 100' $PPID & wait"
                    : "echo $$ >../pid; kill -9 $PPID; exec sleep 100",
                 (struct process_spec){.dir = dir});
        _exit(1);
    }
    int status;
    waitpid(parent, &status, 0);
    ck_assert(WIFSIGNALED(status));
    struct strbuf pid = {0};
    ck_assert(file_read(note, &pid, NULL));
    ck_assert(goes_away((pid_t)strtol(strbuf_text(&pid), NULL, 10)));
    for (int tries = 0; tries < 1000 && dir_exists(dir); tries++)
        usleep(10000);
    ck_assert(!dir_exists(dir));
    strbuf_release(&pid);
    free(note);
    free(dir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, captures_streams_status_folder_and_environment);
    tcase_add_test(tests, reports_a_signal);
    tcase_add_loop_test(tests, names_a_program_that_cannot_start, 0, 2);
    tcase_add_test(tests, a_timeout_kills_grandchildren_in_other_groups);
    tcase_add_test(tests, the_cpu_limit_counts_work_and_not_waiting);
    tcase_add_test(tests, the_memory_limit_stops_a_hog);
    tcase_add_test(tests, long_output_keeps_both_ends);
    tcase_add_test(tests, a_server_replies_many_times_beside_another_child);
    tcase_add_loop_test(tests, nothing_outlives_a_killed_parent, 0, 2);
    tcase_add_test(tests, wanted_lines_are_kept_from_the_middle);
    tcase_add_test(tests, a_deadline_ends_waits_until_it_is_moved);
}
