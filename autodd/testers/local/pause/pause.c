// Preloaded into cudafe++ or cicc, to pause it once it has read the headers of its input. It then forks for
// each request, and the copy reads on in the file as that is by then. See ../front_ends.h.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "autodd/testers/local/pause/protocol.h"

#define EXPORTED __attribute__((visibility("default")))

static struct {
    const char *path;
    int fd;
    off_t at;
    off_t pause_at; // 0 once the pause is over, or given up
    bool has_written;
} input;

// A copy would lack the files written so far and the other threads, and a script around the tool would never
// do its own part.
static bool can_be_copied(void) {
    struct stat tasks;
    return !input.has_written && getsid(0) == getpid() && stat("/proc/self/task", &tasks) == 0 &&
           tasks.st_nlink == 3;
}

// `ended` is a pipe that only the copy holds open.
static int await_copy(pid_t copy, int ended) {
    struct pollfd news[] = {{ended, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (poll(news, 2, -1) < 0) {
    }
    if (!news[0].revents)
        kill(copy, SIGKILL);
    int status = 0;
    waitpid(copy, &status, 0);
    return status;
}

// Returns only in a copy.
static void serve(void) {
    dprintf(STDOUT_FILENO, "%c", '\0');
    for (char request; read(STDIN_FILENO, &request, 1) == 1;) {
        if (request != '!') // it was to end a run
            continue;
        int ended[2];
        pid_t copy = pipe2(ended, O_CLOEXEC) == 0 ? fork() : -1;
        if (copy < 0)
            break;
        if (!copy)
            return;
        close(ended[1]);
        dprintf(STDOUT_FILENO, "\n%d 0%c", await_copy(copy, ended[0]), '\0');
        close(ended[0]);
    }
    _exit(EXIT_FAILURE);
}

static ssize_t read_input(void *cookie, char *buffer, size_t size) {
    (void)cookie;
    if (input.pause_at && input.at >= input.pause_at) {
        input.pause_at = 0;
        if (can_be_copied()) {
            close(input.fd);
            serve();
            input.fd = open(input.path, O_RDONLY | O_CLOEXEC);
        }
    }
    if (input.pause_at && size > (size_t)(input.pause_at - input.at))
        size = (size_t)(input.pause_at - input.at);
    ssize_t len = pread(input.fd, buffer, size, input.at);
    input.at += len > 0 ? len : 0;
    return len;
}

static int seek_input(void *cookie, off64_t *offset, int whence) {
    (void)cookie;
    *offset += whence == SEEK_CUR ? input.at : whence == SEEK_END ? lseek(input.fd, 0, SEEK_END) : 0;
    if (*offset > input.pause_at) // what it learns there holds for this input alone
        input.pause_at = 0;
    input.at = *offset;
    return 0;
}

static int close_input(void *cookie) {
    (void)cookie;
    return close(input.fd);
}

static FILE *open_input(const char *path, const char *offset) {
    input.path = path;
    input.pause_at = strtoll(offset, NULL, 10);
    if ((input.fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return NULL;
    FILE *stream = fopencookie(NULL, "r", (cookie_io_functions_t){read_input, NULL, seek_input, close_input});
    if (stream)
        __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}

EXPORTED FILE *fopen(const char *filename, const char *modes) {
    const char *wanted = getenv(PAUSE_INPUT), *offset = getenv(PAUSE_OFFSET);
    bool only_reads = *modes == 'r' && !strchr(modes, '+');
    if (!input.path && wanted && offset && only_reads && !strcmp(filename, wanted))
        return open_input(wanted, offset);
    input.has_written |= !only_reads;
    FILE *(*next)(const char *, const char *);
    *(void **)&next = dlsym(RTLD_NEXT, "fopen");
    return next(filename, modes);
}

EXPORTED FILE *fopen64(const char *filename, const char *modes) __attribute__((alias("fopen")));
