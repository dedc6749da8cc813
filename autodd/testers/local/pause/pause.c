// Preloaded into cudafe++ or cicc, to pause it once it has read the headers of its input. It then forks for
// each request, and the copy reads on in the file of that name in its own folder. See ../front_ends.h.
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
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

static int jump_back(void *place) {
    longjmp(place, 1);
}

// Like fork(), but the copy is our parent's child, who can then wait for it and measure it like any other.
// The C library's clone() keeps its own records right, and insists on a new stack, which the copy leaves.
static pid_t fork_sibling(void) {
    _Alignas(16) char stack[1 << 16];
    jmp_buf place;
    if (setjmp(place))
        return 0;
    return clone(jump_back, stack + sizeof stack, CLONE_PARENT | SIGCHLD, place);
}

static double own_cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool receive(struct copy_descriptors *given) {
    struct copy_request request;
    const void *place = copy_request_init(&request);
    if (recvmsg(STDIN_FILENO, &request.message, 0) != 1 || request.message.msg_flags & MSG_CTRUNC)
        return false;
    memcpy(given, place, sizeof *given);
    return true;
}

static void move_in(const struct copy_descriptors *given) {
    setsid();
    for (int stream = 0; stream < 3; stream++)
        dup2(given->streams[stream], stream);
    if (fchdir(given->work_dir) != 0)
        _exit(EXIT_FAILURE);
}

// Returns only in a copy.
static void serve(void) {
    dprintf(STDOUT_FILENO, "%c", '\0');
    for (struct copy_descriptors given; receive(&given);) {
        double before = own_cpu_seconds();
        struct copy_reply reply = {.copy = fork_sibling()};
        if (!reply.copy)
            move_in(&given);
        for (int stream = 0; stream < 3; stream++)
            close(given.streams[stream]);
        close(given.work_dir);
        if (!reply.copy)
            return;
        reply.cpu_seconds = own_cpu_seconds() - before;
        send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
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
