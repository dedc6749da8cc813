#include "irdump/dump/dump.h"

#include <dirent.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

const char *const artifact_names[ARTIFACT_COUNT] = {
    "ii",  "host", "templates", "device", "nvvm",      "mir",
    "ptx", "sass", "host_ii",   "cubin",  "ptxas_log", "passes",
};
const char *const driver_names[DRIVER_COUNT] = {"nvcc", "nvrtc", "clang", "ptx", "cubin"};

// All that irdump puts in a folder besides the manifest. Whatever else is there is the user's, and stays.
static const char *const own_entries[] = {"build", "stages", "sources", "inputs.tsv"};

void request_copy(struct request *copy, const struct request *request) {
    *copy = (struct request){
        .driver = request->driver,
        .source = xstrdup(request->source),
        .source_word = xstrdup(request->source_word),
        .directory = xstrdup(request->directory),
        .compiler = xstrdup(request->compiler),
        .device_only = request->device_only,
    };
    strlist_add_all(&copy->flags, &request->flags);
}

bool request_equal(const struct request *a, const struct request *b) {
    bool equal = a->driver == b->driver && a->device_only == b->device_only &&
                 str_equal(a->source, b->source) && str_equal(a->directory, b->directory) &&
                 str_equal(a->compiler, b->compiler) && a->flags.len == b->flags.len;
    for (size_t i = 0; equal && i < a->flags.len; i++)
        equal = str_equal(a->flags.items[i], b->flags.items[i]);
    return equal;
}

void request_release(struct request *request) {
    free(request->source);
    free(request->source_word);
    free(request->directory);
    free(request->compiler);
    strlist_release(&request->flags);
    *request = (struct request){0};
}

static bool dir_is_empty(const char *path) {
    DIR *dir = opendir(path);
    if (!dir)
        return false;
    size_t entries = 0;
    while (entries <= 2 && readdir(dir))
        entries++;
    closedir(dir);
    return entries <= 2;
}

static bool holds_file(const char *dir, const char *file) {
    char *real_dir = realpath(dir, NULL), *real_file = realpath(file, NULL);
    bool holds =
        real_dir && real_file && str_starts_with(real_file, real_dir) && real_file[strlen(real_dir)] == '/';
    free(real_dir);
    free(real_file);
    return holds;
}

static bool clear_earlier_dump(const struct dump *dump, struct error *error) {
    struct dump earlier;
    bool ok = dump_load(&earlier, dump->name, error);
    dump_release(&earlier);
    if (!ok)
        return error_prefix(error, "will not write over %s (choose another folder with -o)", dump->name);
    if (holds_file(dump->dir, dump->request.source))
        return error_set(error, "will not write over %s, which holds the input (choose another with -o)",
                         dump->name);
    for (size_t i = 0; ok && i < COUNT_OF(own_entries); i++) {
        char *path = dump_path(dump, own_entries[i]);
        if (file_exists(path) && !dir_remove_tree(path))
            ok = error_set_errno(error, "cannot remove %s", path);
        free(path);
    }
    return ok;
}

bool dump_create(struct dump *dump, const char *dir, const struct request *request, struct error *error) {
    *dump = (struct dump){.dir = path_absolute(dir), .toolchain = "", .made_here = true};
    dump->name = dump_string(dump, "%s", dir);
    request_copy(&dump->request, request);
    sources_init(&dump->sources, dump->dir, dump->request.directory);
    if (file_exists(dir) && !dir_is_empty(dir) && !clear_earlier_dump(dump, error))
        return false;
    char *build = dump_path(dump, "build");
    bool ok = dir_make_all(dir, error) && dump_save(dump, error) && dir_make_all(build, error);
    free(build);
    return ok;
}

void dump_release(struct dump *dump) {
    for (size_t i = 0; i < dump->targets.len; i++) {
        strlist_release(&dump->targets.items[i].replay);
        vec_release(&dump->targets.items[i].kernels);
    }
    vec_release(&dump->targets);
    vec_release(&dump->steps);
    sources_release(&dump->sources);
    strlist_release(&dump->env);
    request_release(&dump->request);
    arena_release(&dump->arena);
    free(dump->dir);
    *dump = (struct dump){0};
}

const char *dump_string(struct dump *dump, const char *format, ...) {
    struct strbuf text = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&text, format, args);
    va_end(args);
    const char *kept = arena_copy(&dump->arena, strbuf_text(&text), text.len);
    strbuf_release(&text);
    return kept;
}

char *dump_path(const struct dump *dump, const char *file) {
    return path_join(dump->dir, file);
}

bool dump_read(const struct dump *dump, const char *file, struct strbuf *out, struct error *error) {
    char *path = dump_path(dump, file);
    strbuf_add(out, "", 0);
    bool ok = file_read(path, out, error);
    free(path);
    return ok;
}

bool dump_write(const struct dump *dump, const char *file, const struct strbuf *text, struct error *error) {
    char *path = dump_path(dump, file), *dir = path_dirname(path);
    bool ok = dir_make_all(dir, error) && file_write_atomic(path, strbuf_text(text), text->len, error);
    free(dir);
    free(path);
    return ok;
}

const struct step *dump_failed_step(const struct dump *dump) {
    for (size_t i = 0; i < dump->steps.len; i++)
        if (dump->steps.items[i].outcome == STEP_FAILED)
            return &dump->steps.items[i];
    return NULL;
}

struct target *dump_find_target(const struct dump *dump, const char *arch, struct error *error) {
    for (size_t i = 0; i < dump->targets.len; i++)
        if (!arch || str_equal(dump->targets.items[i].arch, arch))
            return &dump->targets.items[i];
    struct strbuf held = {0};
    for (size_t i = 0; i < dump->targets.len; i++)
        strbuf_addf(&held, "%s%s", i ? ", " : "; it has ", dump->targets.items[i].arch);
    error_set(error, "%s has no code for %s%s", dump->name, arch ? arch : "any GPU", strbuf_text(&held));
    strbuf_release(&held);
    return NULL;
}

const struct kernel *target_find_kernel(const struct target *target, const char *name) {
    for (size_t i = 0; i < target->kernels.len; i++)
        if (str_equal(target->kernels.items[i].name, name))
            return &target->kernels.items[i];
    return NULL;
}
