#include "replay/record/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/path.h"

struct session *session_map(const char *dir, struct error *error) {
    char *path = path_join(dir, SESSION_FILE);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    if (fd >= 0 && (errno = posix_fallocate(fd, 0, sizeof(struct session))) == 0)
        mapped = mmap(NULL, sizeof(struct session), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    free(path);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void session_unmap(struct session *session) {
    munmap(session, sizeof *session);
}
