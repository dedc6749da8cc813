#include "common/base/claims.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/old_glibc.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/base/vec.h"

struct claim {
    char *given, *place; // the path, and where its links lead
    char *role;          // NULL for an input
    struct stat status;  // when it was claimed; zero if nothing was there
    bool is_folder;
    int lock;
};

typedef VEC(struct claim) claim_vec;

static claim_vec inputs, outputs;
static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;

static struct claim claim_at(const char *path) {
    struct claim claim = {.given = xstrdup(path), .place = file_resolve(path), .lock = -1};
    if (stat(path, &claim.status) != 0)
        claim.status = (struct stat){0};
    claim.is_folder = S_ISDIR(claim.status.st_mode);
    return claim;
}

static void claim_release(struct claim *claim) {
    if (claim->lock >= 0)
        close(claim->lock);
    free(claim->given);
    free(claim->place);
    free(claim->role);
}

// Looks afresh, since the number of a file that was replaced goes to another.
static bool is_same(const struct claim *a, const struct claim *b) {
    return str_equal(a->place, b->place) ||
           (a->status.st_ino && a->status.st_ino == b->status.st_ino && file_is_same(a->place, b->place));
}

static bool holds(const struct claim *folder, const struct claim *file) {
    return folder->is_folder && path_is_inside(file->place, folder->place);
}

static bool spares(const struct claim *output, const struct claim *input, struct error *error) {
    if (is_same(output, input))
        return error_set(error, "%s is the input %s, which is never changed: choose another path",
                         output->given, input->given);
    if (holds(output, input))
        return error_set(error, "%s holds the input %s, which is never changed: choose another path",
                         output->given, input->given);
    if (holds(input, output) && output->status.st_mode)
        return error_set(error, "%s is part of the input %s, which is never changed: choose another path",
                         output->given, input->given);
    return true;
}

static bool spares_inputs(const struct claim *output, struct error *error) {
    for (size_t i = 0; i < inputs.len; i++)
        if (!spares(output, &inputs.items[i], error))
            return false;
    return true;
}

static const struct claim *overlapping_output(const struct claim *claim) {
    for (size_t i = 0; i < outputs.len; i++) {
        const struct claim *other = &outputs.items[i];
        if (is_same(claim, other) || holds(claim, other) || holds(other, claim))
            return other;
    }
    return NULL;
}

static bool is_writable(const struct claim *output, struct error *error) {
    if (output->status.st_mode && output->is_folder != S_ISDIR(output->status.st_mode))
        return error_set(error, "cannot write %s: it is %s", output->given,
                         output->is_folder ? "not a folder" : "a folder");
    char *dir = path_dirname(output->place), *inside = path_join(dir, ".");
    bool ok = output->is_folder
                  ? dir_make_all(dir, error)
                  : access(inside, W_OK) == 0 || error_set_errno(error, "cannot write %s", output->given);
    free(inside);
    free(dir);
    return ok;
}

// An output is replaced by renaming and may not exist yet, so the lock is on one byte of its folder, chosen
// by its name. That leaves nothing behind, however the run ends. A folder takes only shared locks, so each
// run takes one and then looks for another's.
static bool lock_out_other_runs(struct claim *output, struct error *error) {
    char *dir = path_dirname(output->place);
    output->lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(dir);
    const char *name = path_basename(output->place);
    struct flock own = {
        .l_type = F_RDLCK, .l_start = (off_t)(XXH3_64bits(name, strlen(name)) >> 2), .l_len = 1};
    struct flock other = own;
    other.l_type = F_WRLCK;
    // Two runs that start together would otherwise both give way.
    for (int tries = 0; tries < 3; tries++) {
        struct flock found = other, none = other;
        none.l_type = F_UNLCK;
        if (fcntl(output->lock, F_OFD_SETLK, &own) != 0 || fcntl(output->lock, F_OFD_GETLK, &found) != 0 ||
            found.l_type == F_UNLCK)
            return true; // a file system without locks is no reason to refuse
        fcntl(output->lock, F_OFD_SETLK, &none);
        usleep(1000 * (1 + (useconds_t)getpid() % 16));
    }
    return error_set(error, "another run is writing %s: wait for it, or choose another path", output->given);
}

static bool add_output(struct claim claim, const char *role, struct error *error) {
    pthread_mutex_lock(&claims_lock);
    const struct claim *other = overlapping_output(&claim);
    bool ok = other ? str_equal(other->role, role) ||
                          error_set(error, "%s and %s would both write %s: they need a path each",
                                    other->role, role, claim.given)
                    : spares_inputs(&claim, error) && is_writable(&claim, error) &&
                          lock_out_other_runs(&claim, error);
    if (ok && !other) {
        claim.role = xstrdup(role);
        vec_push(&outputs, claim);
    } else {
        claim_release(&claim);
    }
    pthread_mutex_unlock(&claims_lock);
    return ok;
}

static bool is_stream(const char *path) {
    struct stat status;
    return output_is_stdout(path) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool claim_output(const char *path, const char *role, struct error *error) {
    if (!path || is_stream(path))
        return true;
    struct claim claim = claim_at(path);
    claim.is_folder = false;
    return add_output(claim, role, error);
}

bool claim_output_folder(const char *path, const char *role, struct error *error) {
    if (!path)
        return true;
    struct claim claim = claim_at(path);
    claim.is_folder = true;
    return add_output(claim, role, error);
}

bool claim_input(const char *path, struct error *error) {
    if (!path || !file_exists(path))
        return true;
    struct claim claim = claim_at(path);
    bool ok = true;
    pthread_mutex_lock(&claims_lock);
    for (size_t i = 0; ok && i < outputs.len; i++)
        ok = spares(&outputs.items[i], &claim, error);
    vec_push(&inputs, claim);
    pthread_mutex_unlock(&claims_lock);
    return ok;
}

bool claims_allow_writing(const char *path, struct error *error) {
    if (is_stream(path))
        return true;
    struct claim claim = claim_at(path);
    pthread_mutex_lock(&claims_lock);
    // What this run has made since in an input's folder is no input.
    const struct claim *claimed = overlapping_output(&claim);
    bool ok = spares_inputs(claimed ? claimed : &claim, error);
    pthread_mutex_unlock(&claims_lock);
    claim_release(&claim);
    return ok;
}
