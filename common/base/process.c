#include "common/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/guardian.h"
#include "common/base/session.h"
#include "common/base/spawn.h"

#define SAMPLE_SECONDS 0.1
#define CANCEL_SECONDS 0.01
#define READ_SIZE 65536

// Index into process.fds.
enum { OUT, ERR, EXIT_NOTICE, POLLED_FDS };

struct process {
    pid_t pid; // 0 once reaped
    int fds[POLLED_FDS], requests;
    struct process_spec limits; // of its pointers, only `wanted` is used
    double started, next_sample, cpu_before;
    struct strbuf rescued[ERR + 1]; // the wanted lines that were cut out of each stream
    struct process_result result;
};

static atomic_int interrupted; // by this signal
static _Atomic double interrupt_time = INFINITY;

static void note_interrupt(int signal_number) {
    if (signal_number != SIGINT || !interrupted)
        interrupted = signal_number;
}

void process_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // respect nohup
        sigaction(SIGHUP, &action, NULL);
}

bool process_interrupted(void) {
    return interrupted || process_out_of_time();
}

void process_interrupt_at(double time) {
    interrupt_time = time;
}

bool process_out_of_time(void) {
    return !interrupted && clock_seconds() >= interrupt_time;
}

void process_interrupt(void) {
    interrupted = SIGTERM;
}

bool process_forget_ctrl_c(void) {
    return atomic_compare_exchange_strong(&interrupted, &(int){SIGINT}, 0);
}

void process_remove_at_exit(const char *dir) {
    guardian_remove_later(dir);
}

void process_result_release(struct process_result *result) {
    strbuf_release(&result->out);
    strbuf_release(&result->err);
    *result = (struct process_result){0};
}

bool process_succeeded(const struct process_result *result) {
    return result->end == PROCESS_EXITED && result->code == 0;
}

int process_shell_status(const struct process_result *result) {
    if (result->end == PROCESS_EXITED || result->end == PROCESS_REPLIED)
        return result->code;
    return 128 + (result->end == PROCESS_SIGNALED ? result->code : SIGKILL);
}

void process_describe_end(const struct process_result *result, struct strbuf *out) {
    static const char *const words[] = {
        [PROCESS_RUNNING] = "is running",
        [PROCESS_REPLIED] = "replied",
        [PROCESS_TIMED_OUT] = "timed out",
        [PROCESS_OVER_CPU] = "ran out of CPU time",
        [PROCESS_OVER_MEMORY] = "ran out of memory",
        [PROCESS_INTERRUPTED] = "was interrupted",
    };
    static const char *const signals[] = {
        [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGPIPE] = "SIGPIPE",
        [SIGTERM] = "SIGTERM", [SIGINT] = "SIGINT",
    };
    if (result->end == PROCESS_EXITED)
        strbuf_addf(out, "exited with status %d", result->code);
    else if (result->end != PROCESS_SIGNALED)
        strbuf_add_str(out, words[result->end]);
    else if ((size_t)result->code < COUNT_OF(signals) && signals[result->code])
        strbuf_addf(out, "died of %s", signals[result->code]);
    else
        strbuf_addf(out, "died of signal %d", result->code);
}

static void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

// Makes the child's three streams, and keeps our ends of them.
static bool open_streams(struct process *child, int streams[3]) {
    int ends[2];
    if (child->limits.channel) {
        for (int stream = 0; stream < 2; stream++)
            if ((streams[stream] = fcntl(child->limits.channel, F_DUPFD_CLOEXEC, 3)) < 0)
                return false;
    } else if (child->limits.serves) {
        // A socket and not a pipe, so that writing to a dead server raises no SIGPIPE.
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
            return false;
        child->requests = ends[0];
        streams[0] = ends[1];
    } else if ((streams[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0) {
        return false;
    }
    for (int stream = child->limits.channel ? ERR : OUT; stream <= (child->limits.merge_output ? OUT : ERR);
         stream++) {
        if (stream == OUT && child->limits.output_file) {
            if ((streams[1] =
                     open(child->limits.output_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
                return false;
            continue;
        }
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        child->fds[stream] = ends[0];
        streams[stream + 1] = ends[1];
    }
    if (child->limits.merge_output)
        streams[2] = fcntl(streams[1], F_DUPFD_CLOEXEC, 3);
    return streams[2] >= 0;
}

static void restart_clocks(struct process *child) {
    child->started = clock_seconds();
    child->next_sample = child->started + SAMPLE_SECONDS;
}

struct process *process_start(const struct process_spec *spec, struct error *error) {
    struct process *child = xmalloc(sizeof *child);
    *child = (struct process){.fds = {-1, -1, -1}, .requests = -1, .limits = *spec};
    if (!spec->output_limit)
        child->limits.output_limit = PROCESS_OUTPUT_LIMIT;
    restart_clocks(child);
    int streams[3] = {-1, -1, -1};
    if (open_streams(child, streams))
        child->pid = spawn_child(spec, streams, error);
    else
        error_set_errno(error, "cannot make pipes for a child process");
    for (int i = 0; i < 3; i++)
        close_fd(&streams[i]);
    if (child->pid <= 0) {
        process_free(child);
        return NULL;
    }
#ifdef SYS_pidfd_open
    child->fds[EXIT_NOTICE] = (int)syscall(SYS_pidfd_open, child->pid, 0);
#endif
    return child;
}

static struct strbuf *stream_text(struct process *child, int stream) {
    return stream == OUT ? &child->result.out : &child->result.err;
}

static void rescue_lines(struct process *child, int stream, const char *text, size_t len) {
    struct strbuf *rescued = &child->rescued[stream];
    struct regex_span match;
    for (size_t at = 0; at < len && regex_search_from(child->limits.wanted, text, len, at, &match, 1);) {
        const char *before = memrchr(text + at, '\n', (size_t)(match.start - text) - at);
        const char *end = match.start + match.len, *newline = memchr(end, '\n', (size_t)(text + len - end));
        size_t first = before ? (size_t)(before + 1 - text) : at;
        at = newline ? (size_t)(newline + 1 - text) : len;
        if (rescued->len + at - first > child->limits.output_limit)
            return;
        strbuf_add(rescued, text + first, at - first);
    }
}

// Drops the middle of an output that has passed its limit by more than `slack`.
static void bound_output(struct process *child, int stream, size_t slack) {
    struct strbuf *buf = stream_text(child, stream);
    size_t limit = child->limits.output_limit, head = limit / 2, tail = limit - head;
    if (buf->len <= limit || buf->len - limit <= slack)
        return;
    if (child->limits.wanted) { // with the lines that the cuts go through
        const char *before = memrchr(buf->data, '\n', head),
                   *after = memchr(buf->data + buf->len - tail, '\n', tail);
        const char *first = before ? before + 1 : buf->data + head,
                   *end = after ? after + 1 : buf->data + buf->len;
        rescue_lines(child, stream, first, (size_t)(end - first));
    }
    memmove(buf->data + head, buf->data + buf->len - tail, tail);
    strbuf_set_len(buf, limit);
    child->result.truncated = true;
}

static void finish_output(struct process *child, int stream) {
    bound_output(child, stream, 0);
    struct strbuf *buf = stream_text(child, stream), *rescued = &child->rescued[stream], whole = {0};
    if (!rescued->len)
        return;
    size_t head = child->limits.output_limit / 2;
    strbuf_add(&whole, buf->data, head);
    strbuf_add_char(&whole, '\n');
    strbuf_add(&whole, rescued->data, rescued->len);
    strbuf_add(&whole, buf->data + head, buf->len - head);
    strbuf_release(rescued);
    strbuf_release(buf);
    *buf = whole;
}

// Reads what is there, but not for ever: a flood must not starve the limits or the other children.
static void drain(struct process *child, int stream) {
    for (int reads = 0; child->fds[stream] >= 0 && reads < 32; reads++) {
        char chunk[READ_SIZE];
        ssize_t len = read(child->fds[stream], chunk, sizeof chunk);
        if (len < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (len <= 0) {
            close_fd(&child->fds[stream]);
            return;
        }
        strbuf_add(stream_text(child, stream), chunk, (size_t)len);
        bound_output(child, stream, child->limits.output_limit / 2);
    }
}

static void set_end(struct process *child, enum process_end end, int code) {
    finish_output(child, OUT);
    finish_output(child, ERR);
    child->result.end = end;
    child->result.code = code;
    child->result.seconds = clock_seconds() - child->started;
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

// Kills what is left of the session and reaps its leader, whose wait status it returns.
static int reap(struct process *child) {
    kill(child->pid, SIGKILL); // a forked copy may not have made its session yet
    session_kill(child->pid);
    int status = 0;
    struct rusage usage = {0};
    while (wait4(child->pid, &status, 0, &usage) < 0 && errno == EINTR) {
    }
    guardian_forget(child->pid);
    child->pid = 0;
    struct process_result *result = &child->result;
    double cpu = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime) - child->cpu_before;
    result->cpu_seconds = fmax(result->cpu_seconds, cpu);
    if (result->peak_memory < (size_t)usage.ru_maxrss * 1024)
        result->peak_memory = (size_t)usage.ru_maxrss * 1024;
    drain(child, OUT);
    drain(child, ERR);
    return status;
}

static struct session_usage sample(struct process *child) {
    struct session_usage usage = session_measure(child->pid);
    child->result.cpu_seconds = fmax(child->result.cpu_seconds, usage.cpu_seconds - child->cpu_before);
    if (child->result.peak_memory < usage.memory)
        child->result.peak_memory = usage.memory;
    return usage;
}

static void enforce_limits(struct process *child, double now) {
    const struct process_spec *limits = &child->limits;
    bool late = limits->timeout > 0 && now >= child->started + limits->timeout;
    if (!late && now < child->next_sample)
        return;
    child->next_sample = now + SAMPLE_SECONDS;
    if (!late && limits->cpu_limit <= 0 && !limits->memory_limit)
        return;
    struct session_usage usage = sample(child);
    size_t memory = limits->limits_each ? usage.most_memory : usage.memory;
    double cpu = limits->limits_each ? usage.most_cpu_seconds - child->cpu_before : child->result.cpu_seconds;
    bool over_memory = limits->memory_limit && memory > limits->memory_limit;
    bool over_cpu = limits->cpu_limit > 0 && cpu >= limits->cpu_limit;
    if (!over_memory && !over_cpu && !late)
        return;
    memcpy(child->result.culprit, over_memory ? usage.largest : usage.busiest, sizeof child->result.culprit);
    reap(child);
    set_end(child, over_memory ? PROCESS_OVER_MEMORY : over_cpu ? PROCESS_OVER_CPU : PROCESS_TIMED_OUT, 0);
}

static bool has_exited(const struct process *child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static void serve(struct process *child) {
    drain(child, OUT);
    drain(child, ERR);
    struct strbuf *out = &child->result.out;
    if (child->limits.serves && out->len && out->data[out->len - 1] == '\0') {
        strbuf_set_len(out, out->len - 1);
        child->cpu_before = sample(child).cpu_seconds;
        set_end(child, PROCESS_REPLIED, 0);
    } else if (has_exited(child)) {
        if (child->limits.winds_down)
            process_wind_down(&child, 1);
        int status = reap(child);
        if (WIFSIGNALED(status))
            set_end(child, PROCESS_SIGNALED, WTERMSIG(status));
        else
            set_end(child, PROCESS_EXITED, WEXITSTATUS(status));
    } else {
        enforce_limits(child, clock_seconds());
    }
}

// When the child next needs attention if none of its descriptors stirs.
static double next_check(const struct process *child, double now) {
    if (child->fds[EXIT_NOTICE] < 0 && child->fds[OUT] < 0)
        return now + 0.001; // about to exit, on a kernel that will not say when
    if (child->limits.timeout > 0)
        return fmin(child->next_sample, child->started + child->limits.timeout);
    return child->next_sample;
}

int process_wait_any(struct process *const *children, size_t count, double timeout) {
    double deadline = timeout < 0 ? INFINITY : clock_seconds() + timeout;
    struct pollfd *fds = xcalloc(count * POLLED_FDS + 1, sizeof *fds);
    int ended = -1;
    for (;;) {
        size_t polled = 0;
        double now = clock_seconds(), wake = fmin(deadline, now + SAMPLE_SECONDS);
        for (size_t i = 0; i < count && ended < 0; i++) {
            struct process *child = children[i];
            if (!child)
                continue;
            if (child->result.end == PROCESS_RUNNING)
                serve(child);
            if (child->result.end != PROCESS_RUNNING)
                ended = (int)i;
            for (int j = 0; j < POLLED_FDS; j++)
                fds[polled++] = (struct pollfd){.fd = child->fds[j], .events = POLLIN};
            wake = fmin(wake, next_check(child, now));
        }
        if (ended >= 0 || process_interrupted() || now >= deadline)
            break;
        poll(fds, polled, (int)ceil(fmax(wake - now, 0) * 1000));
    }
    free(fds);
    return ended;
}

struct process_result *process_result(struct process *child) {
    return &child->result;
}

bool process_request(struct process *child, const void *bytes, size_t len) {
    if (child->pid <= 0)
        return false;
    process_result_release(&child->result);
    restart_clocks(child);
    return send(child->requests, bytes, len, MSG_NOSIGNAL) == (ssize_t)len;
}

int process_request_socket(const struct process *child) {
    return child->requests;
}

void process_set_limits(struct process *child, double timeout, size_t memory_limit) {
    child->limits.timeout = timeout;
    child->limits.memory_limit = memory_limit;
}

void process_wind_down(struct process *const *children, size_t count) {
    pid_t *sessions = xcalloc(count + 1, sizeof *sessions);
    size_t living = 0;
    for (size_t i = 0; i < count; i++)
        if (children[i] && children[i]->pid > 0)
            sessions[living++] = children[i]->pid;
    sessions_wind_down(sessions, living);
    free(sessions);
}

void process_free(struct process *child) {
    if (!child)
        return;
    if (child->pid > 0)
        reap(child);
    for (int i = 0; i < POLLED_FDS; i++)
        close_fd(&child->fds[i]);
    close_fd(&child->requests);
    strbuf_release(&child->rescued[OUT]);
    strbuf_release(&child->rescued[ERR]);
    process_result_release(&child->result);
    free(child);
}

bool process_run(const struct process_spec *spec, struct process_result *result, struct error *error) {
    *result = (struct process_result){0};
    struct process *child = process_start(spec, error);
    if (!child)
        return false;
    while (process_wait_any(&child, 1, spec->is_cancelled ? CANCEL_SECONDS : -1) < 0) {
        if (spec->is_cancelled && !*spec->is_cancelled && !process_interrupted())
            continue;
        reap(child);
        set_end(child, PROCESS_INTERRUPTED, 0);
    }
    *result = child->result;
    child->result = (struct process_result){0};
    process_free(child);
    return true;
}
