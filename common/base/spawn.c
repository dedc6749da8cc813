#include "common/base/spawn.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/guardian.h"
#include "common/base/path.h"
#include "common/base/session.h"
#include "common/base/str.h"
#include "common/base/vec.h"

typedef VEC(char *) pointer_vec;

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *process_find_program(const char *name, const char *search_path) {
    if (strchr(name, '/'))
        return is_program(name) ? path_absolute(name) : NULL;
    const char *dirs = search_path ? search_path : getenv("PATH");
    for (dirs = dirs ? dirs : "/usr/bin:/bin";; dirs++) {
        int len = (int)strcspn(dirs, ":");
        char *path = xformat("%.*s/%s", len ? len : 1, len ? dirs : ".", name);
        char *found = is_program(path) ? path_absolute(path) : NULL;
        free(path);
        dirs += len;
        if (found || !*dirs)
            return found;
    }
}

static void set_variable(pointer_vec *env, char *assignment) {
    size_t name_len = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < env->len; i++) {
        if (strncmp(env->items[i], assignment, name_len) == 0) {
            env->items[i] = assignment;
            return;
        }
    }
    vec_push(env, assignment);
}

// The strings are borrowed.
static pointer_vec child_environment(char *const *changes) {
    pointer_vec env = {0};
    for (char **variable = environ; variable && *variable; variable++)
        vec_push(&env, *variable);
    for (; changes && *changes; changes++)
        set_variable(&env, *changes);
    char *mark = guardian_mark();
    if (mark)
        set_variable(&env, mark);
    vec_push(&env, NULL);
    return env;
}

static const char *search_path_of(char *const *env) {
    for (; *env; env++)
        if (str_starts_with(*env, "PATH="))
            return *env + strlen("PATH=");
    return NULL;
}

// Runs in the child, which may share our memory: system calls only. All signals are blocked on entry.
static bool enter_child(const struct process_spec *spec, const int streams[3]) {
    setsid();
    guardian_watch(getpid(), spec->winds_down);
    static const int reset[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(reset); i++)
        signal(reset[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int fd = 0; fd < 3; fd++)
        if (dup2(streams[fd], fd) < 0)
            return false;
    return !spec->dir || chdir(spec->dir) == 0;
}

static pid_t fork_function(const struct process_spec *spec, const int streams[3], char **env) {
    fflush(NULL);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (!enter_child(spec, streams))
        _exit(127);
    // A copy of the guardian's socket would keep it waiting after our parent has died.
    guardian_detach();
    close_descriptors(3, -1);
    environ = env;
    int status = spec->function(spec->context);
    fflush(NULL);
    _exit(status);
}

// vfork costs the same however large this process is, and lets the child hand back errno.
static pid_t fork_program(const struct process_spec *spec, const int streams[3], const char *program,
                          char *const *argv, char **env) {
    volatile int failure = 0;
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0) {
        if (enter_child(spec, streams))
            execve(program, argv, env);
        failure = errno;
        _exit(127);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (pid < 0 || !failure)
        return pid;
    waitpid(pid, NULL, 0);
    guardian_forget(pid);
    errno = failure;
    return -1;
}

static bool is_text(const struct process_spec *spec, const char *program) {
    char *path = path_join(spec->dir ? spec->dir : ".", program);
    struct mapped_file file = {0};
    bool text = file_map(path, &file, NULL) && !memchr(file.data, '\0', file.size);
    file_unmap(&file);
    free(path);
    return text;
}

// As a shell does, takes a script without a "#!" line for one of the shell's.
static pid_t fork_program_or_script(const struct process_spec *spec, const int streams[3], char *program,
                                    char **env) {
    pid_t pid = fork_program(spec, streams, program, spec->argv, env);
    if (pid >= 0 || errno != ENOEXEC)
        return pid;
    if (!is_text(spec, program)) {
        errno = ENOEXEC;
        return -1;
    }
    pointer_vec argv = {0};
    vec_push(&argv, "sh");
    vec_push(&argv, program);
    for (char *const *word = spec->argv; *word++;)
        vec_push(&argv, *word);
    pid = fork_program(spec, streams, "/bin/sh", argv.items, env);
    vec_release(&argv);
    return pid;
}

// "No such file" is also what the kernel says of a script's interpreter.
static void explain_failure(const struct process_spec *spec, const char *name, const char *program,
                            struct error *error) {
    error_set_errno(error, "cannot run %s", name);
    if (errno != ENOENT || !program)
        return;
    char *path = path_join(spec->dir ? spec->dir : ".", program);
    struct mapped_file script = {0};
    if (file_map(path, &script, NULL) && bytes_start_with(script.data, script.size, "#!")) {
        const char *end = memchr(script.data, '\n', script.size);
        int len = (int)(end ? end - script.data : (ptrdiff_t)script.size);
        if (script.data[len - 1] == '\r')
            error_set(error,
                      "cannot run %s: its lines end with CRLF, which hides its interpreter; save it with LF",
                      name);
        else
            error_set(error, "cannot run %s: the interpreter in its line '%.*s' is missing", name, len,
                      script.data);
    }
    file_unmap(&script);
    free(path);
}

static pid_t commission_child(const struct process_spec *spec, const int streams[3], struct error *error) {
    pid_t pid = spec->commission(spec->context, streams);
    if (pid > 0)
        guardian_watch(pid, spec->winds_down);
    else
        error_set(error, "a server did not make the process that it was asked for");
    return pid;
}

pid_t spawn_child(const struct process_spec *spec, const int streams[3], struct error *error) {
    if (spec->commission)
        return commission_child(spec, streams, error);
    pointer_vec env = child_environment(spec->env);
    const char *name = spec->function ? "a worker" : spec->argv[0];
    char *program = NULL;
    if (!spec->function)
        program = strchr(name, '/') ? xstrdup(name) : process_find_program(name, search_path_of(env.items));
    pid_t pid = -1;
    if (spec->function || program) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        pid = program ? fork_program_or_script(spec, streams, program, env.items)
                      : fork_function(spec, streams, env.items);
        if (pid < 0)
            explain_failure(spec, name, program, error);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    } else {
        error_set(error, "cannot run %s: it is not on PATH", name);
    }
    free(program);
    vec_release(&env);
    return pid;
}
