#include "common/base/session.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/vec.h"

#define WIND_DOWN_STEP_SECONDS 2.0

enum { MOST_ROUNDS = 8 };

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
    bool is_zombie;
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
    member->is_zombie = rest[2] == 'Z';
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
            usage.most_cpu_seconds = (double)most_ticks / (double)sysconf(_SC_CLK_TCK);
            memcpy(usage.busiest, member.name, sizeof usage.busiest);
        }
        if (member.pages > most_pages) {
            most_pages = member.pages;
            usage.most_memory = (size_t)most_pages * (size_t)sysconf(_SC_PAGESIZE);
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

static bool any_lives(const pid_t *sessions, size_t count) {
    int_vec pids = numbered_entries("/proc");
    bool lives = false;
    for (size_t i = 0; i < pids.len && !lives; i++) {
        struct member member;
        pid_t session = getsid(pids.items[i]);
        for (size_t j = 0; j < count && !lives; j++)
            lives = sessions[j] == session && read_member(pids.items[i], &member) && !member.is_zombie;
    }
    vec_release(&pids);
    return lives;
}

void sessions_wind_down(const pid_t *sessions, size_t count) {
    static const int steps[] = {0, SIGTERM, SIGKILL};
    for (size_t step = 0; count && step < COUNT_OF(steps); step++) {
        for (size_t i = 0; i < count; i++)
            if (getsid(sessions[i]) == sessions[i])
                kill(sessions[i], steps[step]);
        for (double end = clock_seconds() + WIND_DOWN_STEP_SECONDS; clock_seconds() < end; usleep(20000))
            if (!any_lives(sessions, count))
                return;
    }
}

static bool is_marked(pid_t pid, const char *variable) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    struct strbuf variables = {0};
    bool marked = file_read(path, &variables, NULL) &&
                  memmem(variables.data, variables.len, variable, strlen(variable) + 1);
    strbuf_release(&variables);
    return marked;
}

void kill_marked_processes(const char *variable) {
    // One that is killed may just have started another.
    for (int round = 0, killed = 1; killed && round < MOST_ROUNDS; round++) {
        int_vec pids = numbered_entries("/proc");
        killed = 0;
        for (size_t i = 0; i < pids.len; i++)
            killed += is_marked(pids.items[i], variable) && kill(pids.items[i], SIGKILL) == 0;
        vec_release(&pids);
    }
}
