#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { READ_CHUNK = 64 * 1024, OPEN_FOLDERS = 16, MOST_LINKS = 40 };

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_is_regular(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool dir_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_same(const char *a, const char *b) {
    struct stat x, y;
    return a && b && stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static char *resolve(const char *path, int *links_left) {
    char *real = realpath(path, NULL);
    if (real || str_equal(path, "."))
        return real ? real : xstrdup(path);
    char *parent = path_dirname(path), *dir = resolve(parent, links_left);
    const char *name = path_basename(path);
    char *place = !*name || str_equal(name, ".") ? xstrdup(dir) : path_join(dir, name), target[PATH_MAX] = "";
    if (readlink(place, target, sizeof target - 1) > 0 && (*links_left)-- > 0) { // to what is not there yet
        char *next = path_join(dir, target);
        free(place);
        place = resolve(next, links_left);
        free(next);
    }
    free(dir);
    free(parent);
    return place;
}

char *file_resolve(const char *path) {
    int links_left = MOST_LINKS;
    return resolve(path, &links_left);
}

bool file_read(const char *path, struct strbuf *out, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, "cannot read %s", path);
    ssize_t got;
    do {
        strbuf_reserve(out, READ_CHUNK);
        got = read(fd, out->data + out->len, out->capacity - out->len - 1);
        if (got > 0)
            strbuf_set_len(out, out->len + (size_t)got);
    } while (got > 0 || (got < 0 && errno == EINTR));
    if (got < 0)
        error_set_errno(error, "cannot read %s", path);
    close(fd);
    return got == 0;
}

bool file_read_text(const char *path, struct strbuf *out, struct error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t kept = out->len;
    if (!file_read(path, out, error))
        return false;
    char *text = out->data;
    size_t first = kept + (str_starts_with(text + kept, byte_order_mark) ? strlen(byte_order_mark) : 0);
    for (size_t i = first; i < out->len; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = text[i] == '\r' ? '\n' : text[i];
    strbuf_set_len(out, kept);
    return true;
}

bool fd_write_all(int fd, const void *bytes, size_t len) {
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, len - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        if (wrote > 0)
            done += (size_t)wrote;
    }
    return true;
}

static bool write_whole(const char *path, int flags, const struct iovec *pieces, size_t count) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return false;
    bool written = true;
    for (size_t i = 0; written && i < count; i++)
        written = fd_write_all(fd, pieces[i].iov_base, pieces[i].iov_len);
    return close(fd) == 0 && written;
}

bool file_write(const char *path, const void *bytes, size_t len, struct error *error) {
    return write_whole(path, O_TRUNC, &(struct iovec){(void *)bytes, len}, 1) ||
           error_set_errno(error, "cannot write %s", path);
}

// The time tells apart processes in containers that share a folder and a process number.
char *file_draft_name(const char *path) {
    static atomic_uint serial;
    return xformat("%s.%d-%u-%.0f.tmp", path, (int)getpid(), atomic_fetch_add(&serial, 1),
                   clock_seconds() * 1e6);
}

bool file_write_atomic(const char *path, const void *bytes, size_t len, struct error *error) {
    return file_write_pieces_atomic(path, &(struct iovec){(void *)bytes, len}, 1, error);
}

bool file_write_pieces_atomic(const char *path, const struct iovec *pieces, size_t count,
                              struct error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_whole(path, O_TRUNC, pieces, count) || error_set_errno(error, "cannot write %s", path);

    char *target = file_resolve(path), *draft = file_draft_name(target);
    bool written = write_whole(draft, O_EXCL, pieces, count) && rename(draft, target) == 0;
    if (!written) {
        error_set_errno(error, "cannot write %s", path);
        unlink(draft);
    }
    free(draft);
    free(target);
    return written;
}

static int newest_first(const void *a, const void *b) {
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

void file_glob_newest_first(const char *pattern, struct strlist *paths) {
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, newest_first);
    for (size_t i = 0; i < found.gl_pathc; i++)
        strlist_add(paths, found.gl_pathv[i]);
    globfree(&found);
}

bool dir_make_all(const char *path, struct error *error) {
    if (dir_exists(path))
        return true;
    char *parent = path_dirname(path);
    bool made = file_exists(parent) || dir_make_all(parent, error);
    free(parent);
    if (made && mkdir(path, 0777) != 0 && !(errno == EEXIST && dir_exists(path)))
        return error_set_errno(error, "cannot create the folder %s", path);
    return made;
}

char *dir_make_temp(const char *prefix, struct error *error) {
    return dir_make_temp_in(NULL, prefix, error);
}

char *dir_make_temp_in(const char *parent, const char *prefix, struct error *error) {
    const char *setting = parent ? parent : getenv("TMPDIR");
    char *root = path_absolute(setting && *setting ? setting : "/tmp");
    char *path = xformat("%s/%s-XXXXXX", root, prefix);
    if (!mkdtemp(path)) {
        error_set_errno(error, "cannot create a temporary folder in %s", root);
        free(path);
        path = NULL;
    }
    free(root);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    remove(path); // what stays shows when the root cannot go
    return 0;
}

bool dir_remove_tree(const char *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return !file_exists(path);
}

static bool map_descriptor(int fd, const char *path, struct mapped_file *map, struct error *error) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_set_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "cannot read %s: it is not a regular file", path);
    size_t size = (size_t)status.st_size;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (data == MAP_FAILED)
        return error_set_errno(error, "cannot map %s", path);
    *map = (struct mapped_file){data, size};
    return true;
}

bool file_map(const char *path, struct mapped_file *map, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe must not hold up its refusal
    if (fd < 0)
        return error_set_errno(error, "cannot read %s", path);
    bool mapped = map_descriptor(fd, path, map, error);
    close(fd);
    return mapped;
}

void file_unmap(struct mapped_file *map) {
    if (map->size)
        munmap((void *)map->data, map->size);
    *map = (struct mapped_file){0};
}

char *file_place(const char *path) {
    char *dir = path_dirname(path), *real_dir = file_resolve(dir),
         *place = path_join(real_dir, path_basename(path));
    free(real_dir);
    free(dir);
    return place;
}
