#include "autodd/launch/observer.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "replay/run/replay.h"

#define TEST_FILE "test" BUNDLE_EXTENSION
#define REPLY_FILE "reply"
#define LOG_FILE "memcheck.log"
// The log is written by another process. A call that fails on purpose marks where a test's part of it ends.
#define END_OF_TEST "call to cuFuncGetParamInfo"

enum { MOST_OUTPUT = 1 << 20, POLL_MICROSECONDS = 1000 };
static const double LONG_TIMEOUT = 600, LOG_SECONDS = 3;

struct reply {
    bool ran, goes_on;
    char fault[128];
    uint64_t anchors[MOST_ANCHORS];
    size_t anchor_count;
    struct error error;
};

static void serve_one(struct reply *reply) {
    struct bundle bundle;
    struct stage stage = {0};
    bool is_sanitized = replay_is_sanitized();
    int ending = 0;
    reply->ran = bundle_read(&bundle, TEST_FILE, &reply->error) &&
                 stage_open(&stage, &bundle, is_sanitized ? PLACE_APART : PLACE_AS_RECORDED, &reply->error) &&
                 stage_run(&stage, &ending, &(float){0}, &reply->error);
    for (size_t i = 0; reply->ran && i < stage.recorded.len && i < MOST_ANCHORS; i++)
        reply->anchors[reply->anchor_count++] = stage.addresses[i];
    if (ending) {
        const char *text = "unknown error";
        driver.cuGetErrorString(ending, &text);
        snprintf(reply->fault, sizeof reply->fault, "%s", text);
    }
    if (reply->ran && is_sanitized) {
        driver.cuFuncGetParamInfo(stage.functions.items[0], INT32_MAX, &(size_t){0}, &(size_t){0});
        reply->goes_on = stage_clear(&stage);
    }
    stage_release(&stage);
    bundle_release(&bundle);
}

// A NUL says that it is ready for a test.
int observer_serve(void) {
    struct reply reply;
    stage_open_gpu(NULL); // if this fails, the first test says why
    do {
        putchar(0);
        fflush(stdout);
        if (getchar() != '!')
            break;
        reply = (struct reply){0};
        serve_one(&reply);
    } while (file_write(REPLY_FILE, &reply, sizeof reply, NULL) && reply.goes_on);
    return 0;
}

void observer_init(struct observer *observer, const char *dir) {
    *observer = (struct observer){dir, file_resolve("/proc/self/exe"),
                                  cuda_find_tool("compute-sanitizer", NULL), .timeout = LONG_TIMEOUT};
}

static void stop(struct observer *observer) {
    process_free(observer->server);
    observer->server = NULL;
}

void observer_drop_sanitizer(struct observer *observer) {
    stop(observer);
    free(observer->sanitizer);
    observer->sanitizer = NULL;
}

void observer_release(struct observer *observer) {
    observer_drop_sanitizer(observer);
    free(observer->self);
}

static bool start(struct observer *observer, const char *program, bool serves, struct error *error) {
    const char *const sanitizer[] = {observer->sanitizer,
                                     "--log-file",
                                     LOG_FILE,
                                     "--show-backtrace=device",
                                     serves ? "--print-limit=0" : "--print-limit=256",
                                     serves ? "--destroy-on-device-error=kernel" : "--report-api-errors=no"};
    struct strlist argv = {0};
    for (size_t i = 0; observer->sanitizer && i < COUNT_OF(sanitizer); i++)
        strlist_add(&argv, sanitizer[i]);
    strlist_add(&argv, program);
    if (serves)
        strlist_add(&argv, SERVER_FLAG);
    char *log = path_join(observer->dir, LOG_FILE);
    unlink(log);
    observer->log_read = 0;
    observer->server = process_start(&(struct process_spec){.argv = argv.items,
                                                            .dir = observer->dir,
                                                            .serves = serves,

                                                            .output_limit = MOST_OUTPUT},
                                     error);
    free(log);
    strlist_release(&argv);
    return observer->server;
}

static bool wait_for(struct observer *observer, double seconds, struct error *error) {
    if (process_wait_any(&observer->server, 1, seconds) < 0)
        return error_set(error, process_interrupted() ? "interrupted" : "the replay did not end in time");
    const struct process_result *result = process_result(observer->server);
    if (result->end == PROCESS_REPLIED || result->end == PROCESS_EXITED)
        return true;
    struct strbuf end = {0};
    process_describe_end(result, &end);
    error_set(error, "the replay %s", end.data);
    strbuf_release(&end);
    return false;
}

static void add_new_log(struct observer *observer, struct strbuf *log) {
    char *path = path_join(observer->dir, LOG_FILE);
    struct mapped_file whole;
    if (file_map(path, &whole, NULL)) {
        if (whole.size > observer->log_read)
            strbuf_add(log, whole.data + observer->log_read, whole.size - observer->log_read);
        observer->log_read = whole.size;
        file_unmap(&whole);
    }
    free(path);
}

// Failing the mark, the log is whole once the server has ended.
static void read_log(struct observer *observer, struct strbuf *log) {
    double deadline = clock_seconds() + LOG_SECONDS;
    while (process_result(observer->server)->end == PROCESS_REPLIED && !process_interrupted()) {
        size_t before = log->len;
        add_new_log(observer, log);
        if (log->len > before && strstr(log->data, END_OF_TEST))
            return;
        deadline = log->len > before ? clock_seconds() + LOG_SECONDS : deadline;
        usleep(POLL_MICROSECONDS);
        if (clock_seconds() > deadline && process_request(observer->server, ".", 1))
            wait_for(observer, LONG_TIMEOUT, NULL);
        else if (clock_seconds() > deadline)
            break;
    }
    add_new_log(observer, log);
}

static bool read_reply(struct observer *observer, struct reply *reply, struct error *error) {
    char *path = path_join(observer->dir, REPLY_FILE);
    struct strbuf bytes = {0};
    bool read = file_read(path, &bytes, NULL) && bytes.len == sizeof *reply;
    if (read)
        memcpy(reply, bytes.data, sizeof *reply);
    unlink(path);
    strbuf_release(&bytes);
    free(path);
    if (!read)
        return error_set(error, "the replay ended without a result");
    return reply->ran || error_set(error, "%s", reply->error.message);
}

bool observe_bundle(struct observer *observer, const struct bundle *bundle, const char *file,
                    struct sightings *sightings, struct error *error) {
    char *path = path_join(observer->dir, TEST_FILE);
    struct reply reply = {0};
    struct strbuf log = {0};
    *sightings = (struct sightings){0};
    bool ran = bundle_write(bundle, path, error) &&
               (observer->server ||
                (start(observer, observer->self, true, error) && wait_for(observer, LONG_TIMEOUT, error)));
    double started = clock_seconds();
    if (ran)
        process_request(observer->server, "!", 1); // if it is gone already, the wait says how
    ran = ran && wait_for(observer, observer->timeout, error) && read_reply(observer, &reply, error);
    if (ran) {
        char *said = xstrdup(strbuf_text(&process_result(observer->server)->err));
        read_log(observer, &log);
        sightings_read(strbuf_text(&log), said, reply.fault, file, sightings);
        memcpy(sightings->anchors, reply.anchors, sizeof reply.anchors);
        sightings->anchor_count = reply.anchor_count;
        free(said);
    }
    sightings->seconds = clock_seconds() - started;
    if (!ran || process_result(observer->server)->end != PROCESS_REPLIED)
        stop(observer);
    strbuf_release(&log);
    free(path);
    return ran;
}

bool observe_program(struct observer *observer, const char *path, struct sightings *sightings,
                     struct error *error) {
    static const char prefix[] = "CUDA error: ";
    struct strbuf log = {0};
    *sightings = (struct sightings){0};
    stop(observer);
    bool ran = start(observer, path, false, error) && wait_for(observer, LONG_TIMEOUT, error);
    if (ran) {
        const char *said = strbuf_text(&process_result(observer->server)->err), *fault = strstr(said, prefix);
        char *text =
            fault ? xmemdup(fault + strlen(prefix), strcspn(fault + strlen(prefix), "\n")) : xstrdup("");
        read_log(observer, &log);
        sightings_read(strbuf_text(&log), said, text, NULL, sightings);
        free(text);
    }
    stop(observer);
    strbuf_release(&log);
    return ran;
}
