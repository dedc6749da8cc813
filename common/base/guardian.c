#include "common/base/guardian.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/session.h"
#include "common/base/strlist.h"
#include "common/base/vec.h"

typedef VEC(pid_t) session_vec;

// A message to the guardian: a session to watch, its negative to forget it, or 0 and a folder.
struct guardian_message {
    pid_t session;
    bool winds_down;
    char dir[PATH_MAX];
};

static int guardian = -1;
static char mark[64];
static pthread_mutex_t guardian_lock = PTHREAD_MUTEX_INITIALIZER;

static bool forget_session(session_vec *sessions, pid_t session) {
    for (size_t i = 0; i < sessions->len; i++) {
        if (sessions->items[i] == session) {
            sessions->items[i] = sessions->items[sessions->len - 1];
            sessions->len--;
            return true;
        }
    }
    return false;
}

static void kill_sessions(const session_vec *sessions) {
    for (size_t i = 0; i < sessions->len; i++)
        session_kill(sessions->items[i]);
}

static _Noreturn void guard(int socket) {
    setsid();
    prctl(PR_SET_NAME, "kerf-guardian");
    close_descriptors(0, socket);
    session_vec sessions = {0}, gentle = {0};
    struct strlist dirs = {0};
    for (;;) {
        struct guardian_message message;
        ssize_t len = recv(socket, &message, sizeof message, 0);
        if (len < 0 && errno == EINTR)
            continue;
        if (len <= 0)
            break;
        if (message.session > 0)
            vec_push(message.winds_down ? &gentle : &sessions, message.session);
        else if (!message.session)
            strlist_add(&dirs, message.dir);
        else if (!forget_session(&sessions, -message.session))
            forget_session(&gentle, -message.session);
    }
    kill_sessions(&sessions);
    sessions_wind_down(gentle.items, gentle.len);
    kill_sessions(&gentle);
    kill_marked_processes(mark);
    // A dying child may still create a file or two.
    for (size_t i = 0; i < dirs.len; i++)
        for (int tries = 0; tries < 20 && file_exists(dirs.items[i]) && !dir_remove_tree(dirs.items[i]);
             tries++)
            usleep(50000);
    _exit(0);
}

static void start_guardian(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    snprintf(mark, sizeof mark, "KERF_PARENT_%d=%.0f", (int)getpid(), clock_seconds() * 1e6);
    pid_t middle = fork();
    if (middle == 0) {
        // Forked twice, so that it is no child of ours to be waited for.
        setsid();
        if (fork() == 0)
            guard(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    while (middle > 0 && waitpid(middle, NULL, 0) < 0 && errno == EINTR) {
    }
    guardian = ends[0];
}

static int guardian_socket(void) {
    pthread_mutex_lock(&guardian_lock);
    if (guardian < 0)
        start_guardian();
    pthread_mutex_unlock(&guardian_lock);
    return guardian;
}

char *guardian_mark(void) {
    return guardian_socket() >= 0 ? mark : NULL;
}

void guardian_detach(void) {
    close(guardian);
    guardian = -1;
    pthread_mutex_init(&guardian_lock, NULL);
}

static void tell_guardian(const void *message, size_t len) {
    while (guardian >= 0 && send(guardian, message, len, MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
}

void guardian_watch(pid_t session, bool winds_down) {
    struct guardian_message message = {.session = session, .winds_down = winds_down};
    tell_guardian(&message, offsetof(struct guardian_message, dir));
}

void guardian_forget(pid_t session) {
    pid_t negative = -session;
    tell_guardian(&negative, sizeof negative);
}

void guardian_remove_later(const char *dir) {
    struct guardian_message message = {0};
    if (guardian_socket() >= 0 && strlen(dir) < sizeof message.dir) {
        memcpy(message.dir, dir, strlen(dir));
        tell_guardian(&message, sizeof message);
    }
}
