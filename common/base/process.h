// Child processes. Each leads a session of its own, so that it and all it starts are measured and killed
// together. None dumps core, and none outlives this process, even after kill -9.
// Different threads may run different children at once.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "common/base/regex.h"
#include "common/base/strlist.h"

// What to run. Zero means "inherit" or "no limit". Only read while the child is being started.
struct process_spec {
    char *const *argv; // searched for on the child's PATH
    // Instead of argv: a copy of this process calls function(context) and exits with the result.
    int (*function)(void *context);
    // Or: has another child make this one as its own sibling, leading a session, with these standard streams.
    // Returns its id, or -1.
    pid_t (*commission)(void *context, const int streams[3]);
    void *context;

    const char *dir;
    char *const *env;        // NAME=VALUE changes to the environment, ending in NULL; the last of a name wins
    bool merge_output;       // stderr goes to `out` too
    const char *output_file; // a new file that takes stdout in place of `out`
    bool serves;             // stdin takes process_request(); otherwise it is /dev/null
    int channel;             // a socket of the caller's, for both stdin and stdout
    bool winds_down; // it has something to give back, so it gets process_wind_down() even if we are killed

    double timeout;      // seconds on the wall
    double cpu_limit;    // CPU seconds of the whole session
    size_t memory_limit; // resident bytes of the whole session, sampled several times a second
    bool limits_each;    // those two limits hold for each process of the session, and not for their sum
    size_t output_limit; // bytes kept of each stream, half from either end; 0 is PROCESS_OUTPUT_LIMIT
    const struct regex *wanted;      // lines that match are kept from the middle too; must outlive the child
    const atomic_bool *is_cancelled; // once another thread sets it, process_run() ends as if interrupted
};

#define PROCESS_OUTPUT_LIMIT ((size_t)1 << 30)

enum process_end {
    PROCESS_RUNNING,
    PROCESS_EXITED,   // `code` is the exit status
    PROCESS_SIGNALED, // `code` is the signal
    PROCESS_REPLIED,  // a server answered, and lives on
    PROCESS_TIMED_OUT,
    PROCESS_OVER_CPU,
    PROCESS_OVER_MEMORY,
    PROCESS_INTERRUPTED, // see process_catch_interrupts()
};

struct process_result {
    enum process_end end;
    int code;
    struct strbuf out, err;
    bool truncated;
    double seconds, cpu_seconds;
    size_t peak_memory;
    char culprit[16]; // after a limit: the name of the program that was using the most
};

void process_result_release(struct process_result *result);
// Exited with status 0.
bool process_succeeded(const struct process_result *result);
// As a shell reports it: the exit status, or 128 plus the signal.
int process_shell_status(const struct process_result *result);
// Adds words that follow a program's name: "exited with status 2", "died of SIGSEGV", "timed out".
void process_describe_end(const struct process_result *result, struct strbuf *out);

// Runs one child to its end. False only if it could not be started. Release the result either way.
bool process_run(const struct process_spec *spec, struct process_result *result, struct error *error);

// Many at once: start them, then call process_wait_any() until each has ended.
struct process;

struct process *process_start(const struct process_spec *spec, struct error *error);
// Serves all the children (NULL entries are skipped) until one has ended or replied, and returns its index.
// Returns -1 after `timeout` seconds (negative: never), or when an interrupt was caught.
int process_wait_any(struct process *const *children, size_t count, double timeout);
// Owned by the child's handle; the buffers may be detached.
struct process_result *process_result(struct process *child);
// Gives the children (NULL entries are skipped) a few seconds to end in good order; see sessions_wind_down().
void process_wind_down(struct process *const *children, size_t count);
// Kills whatever still runs. Accepts NULL.
void process_free(struct process *child);

// Sends a short request to a child that `serves`, and restarts its result and its limits.
// The child marks the end of its reply with a NUL byte on stdout. False if it is gone.
bool process_request(struct process *child, const void *bytes, size_t len);
// The socket that is such a child's stdin, for requests of other kinds.
int process_request_socket(const struct process *child);
// In place of those of its spec.
void process_set_limits(struct process *child, double timeout, size_t memory_limit);

// From now on SIGINT, SIGTERM and SIGHUP end waits instead of this process.
void process_catch_interrupts(void);
bool process_interrupted(void);
// Ends the waits of every thread from now on, as a caught signal does.
void process_interrupt(void);
// The same, once clock_seconds() reaches `time`. A later call moves that time, even after it has passed.
void process_interrupt_at(double time);
// Whether that time is the only reason for process_interrupted().
bool process_out_of_time(void);
// Lets waits go on until the next signal. False, and it does not, unless SIGINT alone had ended them.
bool process_forget_ctrl_c(void);

// Removes the folder when this process ends, however it ends, once its children are dead.
void process_remove_at_exit(const char *dir);

// The absolute path of a program on `search_path` (NULL: $PATH), or NULL. The caller frees it.
char *process_find_program(const char *name, const char *search_path);
