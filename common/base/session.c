#include "common/base/session.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/strlist.h"
#include "common/base/vec.h"

typedef VEC(int) int_vec;

static int_vec numbered_entries(const char *path) {
    int_vec numbers = {0};
    DIR *dir = opendir(path);
    if (!dir)
        return numbers;
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            vec_push(&numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(dir);
    return numbers;
}

void close_descriptors(int first, int kept) {
    int_vec open_now = numbered_entries("/proc/self/fd");
    for (size_t i = 0; i < open_now.len; i++)
        if (open_now.items[i] >= first && open_now.items[i] != kept)
            close(open_now.items[i]);
    vec_release(&open_now);
}

static int_vec session_members(pid_t session) {
    int_vec pids = numbered_entries("/proc");
    size_t kept = 0;
    for (size_t i = 0; i < pids.len; i++)
        if (getsid(pids.items[i]) == session)
            pids.items[kept++] = pids.items[i];
    pids.len = kept;
    return pids;
}

struct member {
    char name[16];
    long own_ticks, reaped_ticks, pages;
};

static bool read_member(pid_t pid, struct member *member) {
    char path[32], stat[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, stat, sizeof stat - 1);
    close(fd);
    stat[len > 0 ? len : 0] = 0;
    char *name = strchr(stat, '('), *rest = strrchr(stat, ')');
    if (!name || !rest || strlen(rest) < 4)
        return false;
    snprintf(member->name, sizeof member->name, "%.*s", (int)(rest - name - 1), name + 1);
    long field[25] = {0}; // numbered as in proc(5)
    rest += 3;
    for (int i = 4; i < 25; i++)
        field[i] = strtol(rest, &rest, 10);
    member->own_ticks = field[14] + field[15];
    member->reaped_ticks = field[16] + field[17];
    member->pages = field[24];
    return true;
}

struct session_usage session_measure(pid_t session) {
    struct session_usage usage = {0};
    long most_ticks = -1, most_pages = -1;
    int_vec pids = session_members(session);
    for (size_t i = 0; i < pids.len; i++) {
        struct member member;
        if (!read_member(pids.items[i], &member))
            continue;
        usage.cpu_seconds += (double)(member.own_ticks + member.reaped_ticks) / (double)sysconf(_SC_CLK_TCK);
        usage.memory += (size_t)member.pages * (size_t)sysconf(_SC_PAGESIZE);
        if (member.own_ticks > most_ticks) {
            most_ticks = member.own_ticks;
            memcpy(usage.busiest, member.name, sizeof usage.busiest);
        }
        if (member.pages > most_pages) {
            most_pages = member.pages;
            memcpy(usage.largest, member.name, sizeof usage.largest);
        }
    }
    vec_release(&pids);
    return usage;
}

void session_kill(pid_t session) {
    kill(-session, SIGKILL);
    int_vec pids = session_members(session);
    for (size_t i = 0; i < pids.len; i++) {
        // Killing whole groups also catches a child that was forked after the list was made.
        pid_t group = getpgid(pids.items[i]);
        if (group > 1)
            kill(-group, SIGKILL);
    }
    vec_release(&pids);
}

// A message to the guardian: a session to watch, its negative to forget it, or 0 and a folder.
struct guardian_message {
    pid_t session;
    char dir[PATH_MAX];
};

static int guardian = -1;
static pthread_mutex_t guardian_lock = PTHREAD_MUTEX_INITIALIZER;

static void forget_session(int_vec *sessions, pid_t session) {
    for (size_t i = 0; i < sessions->len; i++) {
        if (sessions->items[i] == session) {
            sessions->items[i] = sessions->items[sessions->len - 1];
            sessions->len--;
            return;
        }
    }
}

static _Noreturn void guard(int socket) {
    setsid();
    prctl(PR_SET_NAME, "kerf-guardian");
    close_descriptors(0, socket);
    int_vec sessions = {0};
    struct strlist dirs = {0};
    for (;;) {
        struct guardian_message message;
        ssize_t len = recv(socket, &message, sizeof message, 0);
        if (len < 0 && errno == EINTR)
            continue;
        if (len <= 0)
            break;
        if (message.session > 0)
            vec_push(&sessions, message.session);
        else if (message.session < 0)
            forget_session(&sessions, -message.session);
        else
            strlist_add(&dirs, message.dir);
    }
    for (size_t i = 0; i < sessions.len; i++)
        session_kill(sessions.items[i]);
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

int guardian_socket(void) {
    pthread_mutex_lock(&guardian_lock);
    if (guardian < 0)
        start_guardian();
    pthread_mutex_unlock(&guardian_lock);
    return guardian;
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

void guardian_watch(pid_t session) {
    tell_guardian(&session, sizeof session);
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
