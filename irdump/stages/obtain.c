#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "irdump/built/modules.h"
#include "irdump/built/recognize.h"
#include "irdump/dump/ledger.h"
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
        listing_load(&sass, dump, dump->targets.items, STAGE_SASS, NULL, NULL);
    listing_release(&sass);
}

static bool (*const readers[DRIVER_COUNT])(struct dump *dump, struct strlist *read, struct error *error) = {
    [DRIVER_BINARY] = modules_from_binary,
    [DRIVER_CACHE] = modules_from_cache,
    [DRIVER_PROFILE] = modules_from_profile,
    [DRIVER_BUNDLE] = modules_from_bundle,
};

// What to get a dump of, and how.
struct order {
    const char *input, *dir;
    enum input_kind kind;
    const struct request_options *options;
    bool fresh;
    const char *kept_dir, *kept_output;
};

static bool compile(struct dump *dump, struct error *error) {
    bool ok = drivers[dump->request.driver](dump, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++)
        ok = resources_read(dump, &dump->targets.items[i], error);
    if (ok && dump->request.driver == DRIVER_CUBIN)
        find_cubin_sources(dump);
    return ok && inputs_record(dump, error);
}

// An input that cannot be read leaves nothing behind.
static bool read_modules(struct dump *dump, struct error *error) {
    struct strlist read = {0};
    char *build = dump_path(dump, "build"), *manifest = dump_path(dump, MANIFEST_FILE);
    rmdir(build);
    bool ok = readers[dump->request.driver](dump, &read, error) && stamps_write(dump, &read, error);
    if (!ok && ledger_clear(dump->dir, NULL)) {
        unlink(manifest);
        if (rmdir(dump->dir) != 0) // it holds files of the user's, and must stay a dump
            dump_save(dump, NULL);
    }
    free(manifest);
    free(build);
    strlist_release(&read);
    return ok;
}

static bool make(struct dump *dump, const struct order *order, const struct request *request,
                 struct error *error) {
    double start = clock_seconds();
    if (!dump_create(dump, order->dir, request, error))
        return false;
    sources_find(&dump->sources, request->source);
    dump->kept_dir = order->kept_dir;
    dump->defers_host = order->options && order->options->defers_host;
    dump->is_quiet = order->options && order->options->is_quiet;
    dump->kept_output = order->kept_output;
    if (!(dump_has_modules(dump) ? read_modules : compile)(dump, error))
        return false;
    dump->kept_dir = dump->kept_output = NULL;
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
    return dump->complete && knows_inputs && stamps_hold(dump, NULL) &&
           (dump_has_modules(dump) || compile_is_whole(dump));
}

// Whether the options leave the earlier dump's command as it is.
static bool only_selects(const struct dump *dump, const char *source, const struct request_options *options) {
    bool selects = file_is_same(source, dump->request.source) && !options->words.len && !options->database &&
                   (!options->nvrtc || dump->request.driver == DRIVER_NVRTC);
    for (size_t i = 0; selects && i < options->archs.len; i++)
        selects = dump_find_target(dump, options->archs.items[i], NULL);
    return selects;
}

static void request_reading(struct request *request, const struct order *order) {
    static const enum driver kinds[] = {[INPUT_BINARY] = DRIVER_BINARY,
                                        [INPUT_CACHE] = DRIVER_CACHE,
                                        [INPUT_PROFILE] = DRIVER_PROFILE,
                                        [INPUT_BUNDLE] = DRIVER_BUNDLE};
    *request = (struct request){
        .driver = kinds[order->kind],
        .source = order->kind == INPUT_CACHE ? file_resolve(order->input) : path_absolute(order->input),
        .source_word = xstrdup(order->kind == INPUT_BUNDLE ? path_basename(order->input) : order->input),
        .directory = file_resolve("."),
        .compiler = xstrdup(""),
    };
}

static bool reuse_or_make(struct dump *dump, const struct order *order, struct error *error) {
    bool has_earlier =
        !order->fresh && dump_load(dump, order->dir, NULL) && dump->made_here && dump->complete;
    struct request request;
    bool ok = true;
    if (order->kind != INPUT_SOURCE)
        request_reading(&request, order);
    else if (has_earlier && !dump_has_modules(dump) && only_selects(dump, order->input, order->options))
        ok = request_renew(&request, &dump->request, error);
    else
        ok = request_make(&request, order->input, order->options, error);
    if (ok && !(has_earlier && request_equal(&request, &dump->request) && is_current(dump))) {
        dump_release(dump);
        ok = make(dump, order, &request, error);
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
static bool take_turn(int lock, const struct order *order, struct error *error) {
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    struct dump other;
    bool waits = !order->fresh;
    if (dump_load(&other, order->dir, NULL))
        waits &= file_is_same(other.request.source, order->input);
    dump_release(&other);
    if (waits)
        flock(lock, LOCK_EX);
    return waits ||
           error_set(error, "another run is writing %s: wait for it, or choose another folder with -o",
                     order->dir);
}

static bool add_lines(struct dump *dump, const struct order *order, struct error *error) {
    if (!dump_load(dump, order->dir, error) || !dump->provisional) // another run may have been first
        return dump->complete;
    struct request request;
    request_copy(&request, &dump->request);
    dump_release(dump);
    bool ok = make(dump, order, &request, error);
    request_release(&request);
    return ok;
}

static bool in_turn(struct dump *dump, const struct order *order,
                    bool (*work)(struct dump *dump, const struct order *order, struct error *error),
                    struct error *error) {
    *dump = (struct dump){0};
    if (!dir_make_all(order->dir, error))
        return false;
    int lock = open(order->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_turn = take_turn(lock, order, error);
    bool ok = has_turn && work(dump, order, error);
    if (has_turn && !ok)
        rmdir(order->dir); // only if nothing came of it
    if (lock >= 0) {
        flock(lock, LOCK_UN);
        close(lock);
    }
    return ok;
}

bool dump_obtain(struct dump *dump, const char *input, const char *dir, const struct request_options *options,
                 bool fresh, struct error *error) {
    *dump = (struct dump){0};
    if (access(input, R_OK) != 0)
        return error_set_errno(error, "cannot read %s", input);
    bool compiles = options->words.len || options->database || options->nvrtc;
    enum input_kind kind = input_recognize(input, compiles);
    if (kind == INPUT_UNKNOWN || kind == INPUT_BASELINE || kind == INPUT_BUILD)
        return input_refuse(input, input_trouble(input), error);
    if (compiles && kind != INPUT_SOURCE)
        return error_set(error, "%s is %s; compiler flags need a source file", input,
                         dir_exists(input) ? "a folder" : "built already");
    if (kind == INPUT_DUMP)
        return dump_load(dump, input, error) &&
               (dump->complete || error_set(error, "%s is unfinished: make the dump again", input));
    return in_turn(dump, &(struct order){input, dir, kind, options, fresh, NULL, NULL}, reuse_or_make, error);
}

bool dump_obtain_kept(struct dump *dump, const char *input, const char *dir,
                      const struct request_options *options, const char *kept_dir, const char *output,
                      struct error *error) {
    return in_turn(dump, &(struct order){input, dir, INPUT_SOURCE, options, true, kept_dir, output},
                   reuse_or_make, error);
}

bool dump_add_lines(struct dump *dump, struct error *error) {
    if (!dump->provisional)
        return true;
    if (!(dump->made_here ? stamps_hold(dump, error) : error_set(error, "it is a copy"))) {
        cli_warning("%s was made by a build without -lineinfo, and cannot be compiled again: %s", dump->name,
                    error->message);
        return true;
    }
    char *input = xstrdup(dump->request.source), *dir = xstrdup(dump->name);
    dump_release(dump);
    bool ok = in_turn(dump, &(struct order){.input = input, .dir = dir}, add_lines, error);
    free(dir);
    free(input);
    return ok;
}
