#include "replay/record/program.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/own_library.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/progress.h"
#include "common/base/regex.h"
#include "replay/bundle/bundle.h"

static const double POLL_SECONDS = 0.02;
enum { KEPT_OUTPUT = 4096 };

bool program_prepare(struct program_run *run, struct error *error) {
    *run = (struct program_run){.dir = dir_make_temp("kerf-record", error)};
    if (run->dir)
        process_remove_at_exit(run->dir);
    return run->dir && (run->session = session_map(run->dir, error));
}

// A process that was killed while it copied a launch leaves one, of any size.
static void remove_drafts(const struct session *session) {
    bool is_folder = session_fills_folder(session);
    char *target = file_resolve(session->output),
         *parent = is_folder ? xstrdup(target) : path_dirname(target);
    char *pattern = is_folder ? xstrdup("^\\d+\\" BUNDLE_EXTENSION FILE_DRAFT_ENDING)
                              : xformat("^\\Q%s\\E" FILE_DRAFT_ENDING, path_basename(target));
    struct regex *draft = regex_compile(pattern, NULL);
    DIR *dir = draft ? opendir(parent) : NULL;
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        if (regex_matches(draft, entry->d_name))
            unlinkat(dirfd(dir), entry->d_name, 0);
    if (dir)
        closedir(dir);
    regex_free(draft);
    free(pattern);
    free(parent);
    free(target);
}

void program_release(struct program_run *run) {
    if (run->session) {
        remove_drafts(run->session);
        session_unmap(run->session);
    }
    if (run->dir)
        dir_remove_tree(run->dir);
    free(run->dir);
}

static void add_to_variable(struct strlist *env, const char *name, const char *separator, const char *value) {
    const char *old = getenv(name);
    strlist_add_owned(env, xformat("%s=%s%s%s", name, old ? old : "", old && *old ? separator : "", value));
}

// Frameworks are asked, in their own words, not to hide what the recording needs.
static void add_framework_settings(const struct program_run *run, struct strlist *env) {
    const struct session *session = run->session;
    add_to_variable(env, "XLA_FLAGS", " ", "--xla_gpu_enable_command_buffer=");
    if (session->task == TASK_SEARCH && !session->fenced)
        return;
    if (!getenv("XLA_PYTHON_CLIENT_ALLOCATOR")) // or most of the GPU's memory is one allocation
        strlist_add(env, "XLA_PYTHON_CLIENT_ALLOCATOR=platform");
    if (session->task != TASK_SEARCH) // a kernel from the cache has no source
        strlist_add(env, "CUPY_CACHE_IN_MEMORY=1");
    if (session->fenced) { // each tensor then comes from the driver
        strlist_add(env, "PYTORCH_ALLOC_CONF=backend:cudaMallocAsync");
        strlist_add(env, "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync");
    }
}

static bool list_settings(const struct program_run *run, struct strlist *env, struct error *error) {
    char *inject = own_library_find("libkerf_inject.so", error);
    char *audit = inject ? own_library_find("libkerf_audit.so", error) : NULL;
    if (audit) {
        strlist_add_owned(env, xformat("CUDA_INJECTION64_PATH=%s", inject));
        strlist_add_owned(env, xformat(SESSION_VARIABLE "=%s", run->dir));
        if (run->session->task != TASK_SEARCH)
            add_to_variable(env, "LD_AUDIT", ":", audit);
        add_framework_settings(run, env);
    }
    free(inject);
    free(audit);
    return env->len;
}

static void add_inherited(struct strlist *env) {
    size_t own = env->len;
    for (char **entry = environ; *entry; entry++) {
        size_t i = 0, len = strcspn(*entry, "=") + 1;
        while (i < own && strncmp(env->items[i], *entry, len) != 0)
            i++;
        if (i == own)
            strlist_add(env, *entry);
    }
}

static volatile sig_atomic_t open_child;

// The terminal sends its own signals to the program too.
static void pass_on(int signal, siginfo_t *info, void *unused) {
    (void)unused;
    if (open_child && info->si_code == SI_USER)
        kill(open_child, signal);
    process_interrupt();
}

static int spawn_and_wait(char *const *argv, char *const *env, int *status) {
    posix_spawnattr_t attributes;
    sigset_t usual;
    sigemptyset(&usual);
    sigaddset(&usual, SIGPIPE);
    sigaddset(&usual, SIGXFSZ);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    pid_t child;
    int failure = posix_spawnp(&child, argv[0], NULL, &attributes, argv, env);
    posix_spawnattr_destroy(&attributes);
    open_child = failure ? 0 : child;
    while (!failure && waitpid(child, status, 0) < 0 && errno == EINTR)
        continue;
    open_child = 0;
    return failure;
}

bool program_run_openly(struct program_run *run, char *const *argv, struct error *error) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction before[COUNT_OF(signals)], ours = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    struct strlist env = {0};
    if (!list_settings(run, &env, error))
        return false;
    add_inherited(&env);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(signals[i], &ours, NULL);
    int status = 0, failure = spawn_and_wait(argv, env.items, &status);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &before[i], NULL);
    strlist_release(&env);
    run->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    errno = failure;
    return !failure || error_set_errno(error, "cannot run %s", argv[0]);
}

bool program_run_silently(struct program_run *run, char *const *argv, struct error *error) {
    struct strlist env = {0};
    if (!list_settings(run, &env, error))
        return false;
    struct process *child = process_start(
        &(struct process_spec){.argv = argv, .env = env.items, .output_limit = KEPT_OUTPUT}, error);
    strlist_release(&env);
    if (!child)
        return false;
    struct progress progress;
    progress_init(&progress, stderr);
    while (process_wait_any(&child, 1, POLL_SECONDS) < 0 && !process_interrupted() &&
           !run->session->fault.known)
        progress_update(&progress, "at launch %llu", (unsigned long long)run->session->launches);
    progress_clear(&progress);
    process_free(child);
    return !process_interrupted() || error_set(error, "interrupted");
}
