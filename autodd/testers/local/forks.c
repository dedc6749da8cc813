#include "autodd/testers/local/forks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define POLL_SECONDS 0.01

// Turns the server's reply into the result of the run itself. False if a NUL in the output passed for its
// end.
static bool read_reply(struct process_result *result, struct fork_run *run) {
    char *line = memrchr(strbuf_text(&result->out), '\n', result->out.len), *end = line;
    int status = line ? (int)strtol(line, &end, 10) : 0;
    if (end == line || *end != ' ')
        return false;
    *run = (struct fork_run){result->cpu_seconds, strtoull(end, NULL, 10)};
    strbuf_set_len(&result->out, (size_t)(line - result->out.data));
    result->end = WIFSIGNALED(status) ? PROCESS_SIGNALED : PROCESS_EXITED;
    result->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

// What the server has done is worth more than the wait for it to end the run.
static bool cancel_run(struct process *server) {
    return process_request(server, "x", 1) && process_wait_any(&server, 1, -1) == 0 &&
           process_result(server)->end == PROCESS_REPLIED;
}

// Returns whether the server lives on.
static bool await_run(struct process *server, struct worker *worker, double cpu_limit,
                      struct observation *observation, struct fork_run *run) {
    struct process_result *result = process_result(server);
    while (process_wait_any(&server, 1, POLL_SECONDS) < 0)
        if (worker_stopped(worker) || result->cpu_seconds > cpu_limit)
            return cancel_run(server);
    bool replied = result->end == PROCESS_REPLIED;
    if (replied && !read_reply(result, run))
        return false;
    observation_add(observation, result, false);
    worker->cpu_seconds += result->cpu_seconds;
    return replied;
}

struct fork_run forks_run(struct process **server, struct worker *worker, double cpu_limit,
                          struct observation *observation) {
    struct fork_run run = {0};
    observation->end = PROCESS_INTERRUPTED;
    if (!*server || !process_request(*server, "!", 1) ||
        !await_run(*server, worker, cpu_limit, observation, &run)) {
        process_free(*server);
        *server = NULL;
    }
    return run;
}
