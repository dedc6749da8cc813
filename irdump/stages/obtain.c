#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/str.h"
#include "irdump/listing/listing.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/inputs.h"
#include "irdump/stages/resources.h"
#include "irdump/stages/stages.h"
#include "irdump/stages/stamps.h"

static bool (*const drivers[DRIVER_COUNT])(struct dump *dump, struct error *error) = {
    [DRIVER_NVCC] = compile_with_nvcc,   [DRIVER_NVRTC] = compile_with_nvrtc,
    [DRIVER_CLANG] = compile_with_clang, [DRIVER_PTX] = compile_from_ptx,
    [DRIVER_CUBIN] = compile_from_cubin,
};

// A cubin names its source files only in its disassembly, and they must be known in time to be copied.
static void find_cubin_sources(struct dump *dump) {
    struct listing sass = {0};
    if (stage_ensure(dump, dump->targets.items, STAGE_SASS, NULL))
        listing_load(&sass, dump, dump->targets.items, STAGE_SASS, NULL);
    listing_release(&sass);
}

bool dump_make(struct dump *dump, const char *dir, const struct request *request, struct error *error) {
    double start = clock_seconds();
    bool ok = dump_create(dump, dir, request, error);
    sources_find(&dump->sources, request->source);
    ok = ok && drivers[request->driver](dump, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++)
        ok = resources_read(dump, &dump->targets.items[i], error);
    if (ok && request->driver == DRIVER_CUBIN)
        find_cubin_sources(dump);
    if (!ok || !inputs_record(dump, error))
        return false;
    dump->seconds = clock_seconds() - start;
    dump->complete = true;
    return dump_save(dump, error);
}

// The stages that are added on first use are made again by themselves.
static bool compile_is_whole(const struct dump *dump) {
    for (size_t i = 0; i < dump->targets.len; i++)
        for (int artifact = 0; artifact < ARTIFACT_COUNT; artifact++) {
            const char *file = dump->targets.items[i].files[artifact];
            if (file && !str_starts_with(file, "stages/") && !dump_check(dump, file, NULL))
                return false;
        }
    return true;
}

static bool is_current(const struct dump *dump) {
    // Without the preprocessor's output the headers are unknown, and so is whether the trouble was put right.
    bool knows_inputs =
        !dump_failed_step(dump) || (dump->targets.len && dump->targets.items[0].files[STAGE_II]);
    return dump->complete && knows_inputs && stamps_hold(dump, NULL) && compile_is_whole(dump);
}

// Whether the options leave the earlier dump's command as it is.
static bool only_selects(const struct dump *dump, const char *source, const struct request_options *options) {
    bool selects = file_is_same(source, dump->request.source) && !options->words.len && !options->database &&
                   (!options->nvrtc || dump->request.driver == DRIVER_NVRTC);
    for (size_t i = 0; selects && i < options->archs.len; i++)
        selects = dump_find_target(dump, options->archs.items[i], NULL);
    return selects;
}

static bool reuse_or_make(struct dump *dump, const char *source, const char *dir,
                          const struct request_options *options, bool fresh, struct error *error) {
    bool has_earlier = !fresh && dump_load(dump, dir, NULL) && dump->made_here && dump->complete;
    struct request request;
    bool ok = has_earlier && only_selects(dump, source, options)
                  ? request_renew(&request, &dump->request, error)
                  : request_make(&request, source, options, error);
    if (ok && !(has_earlier && request_equal(&request, &dump->request) && is_current(dump))) {
        dump_release(dump);
        ok = dump_make(dump, dir, &request, error);
    } else if (ok && !request_given_alike(&request, &dump->request)) { // a later view follows the newer words
        request_release(&dump->request);
        request_copy(&dump->request, &request);
        dump->sources.compile_dir = dump->request.directory;
        dump_save(dump, NULL);
    }
    request_release(&request);
    return ok;
}

// Two views of one file may start together, as in `diff <(irdump show ...) <(irdump show ...)`, and then the
// second waits for the first one's compile. Any other run would undo that compile.
static bool take_turn(int lock, const char *input, const char *dir, bool fresh, struct error *error) {
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    struct dump other;
    bool waits = !fresh;
    if (dump_load(&other, dir, NULL))
        waits &= file_is_same(other.request.source, input);
    dump_release(&other);
    if (waits)
        flock(lock, LOCK_EX);
    return waits ||
           error_set(error, "another run is writing %s: wait for it, or choose another folder with -o", dir);
}

bool dump_obtain(struct dump *dump, const char *input, const char *dir, const struct request_options *options,
                 bool fresh, struct error *error) {
    *dump = (struct dump){0};
    if (dir_exists(input)) {
        if (options->words.len || options->database || options->nvrtc)
            return error_set(error, "%s is a folder; compiler flags need a source file", input);
        return dump_load(dump, input, error) &&
               (dump->complete || error_set(error, "%s is unfinished: make the dump again", input));
    }
    if (access(input, R_OK) != 0)
        return error_set_errno(error, "cannot read %s", input);
    if (!dir_make_all(dir, error))
        return false;
    int lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_turn = take_turn(lock, input, dir, fresh, error);
    bool ok = has_turn && reuse_or_make(dump, input, dir, options, fresh, error);
    if (has_turn && !ok)
        rmdir(dir); // only if nothing came of it
    if (lock >= 0) {
        flock(lock, LOCK_UN);
        close(lock);
    }
    return ok;
}
