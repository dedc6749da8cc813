#include "irdump/dump/dump.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "irdump/text/scan.h"

const char *const artifact_names[ARTIFACT_COUNT] = {
    "ii",    "host", "templates", "device", "nvvm",      "mir",    "ptx",  "sass",        "ttir",
    "ttgir", "llir", "host_ii",   "cubin",  "ptxas_log", "passes", "live", "unbound_log",
};
const char *const driver_names[DRIVER_COUNT] = {"nvcc",   "nvrtc", "clang",   "ptx",   "cubin",
                                                "binary", "cache", "profile", "bundle"};

void request_keep_options(struct request *request, const struct request_options *options) {
    request->given = (struct request_options){
        .database = options->database ? path_absolute(options->database) : NULL, .nvrtc = options->nvrtc};
    strlist_add_all(&request->given.words, &options->words);
    strlist_add_all(&request->given.archs, &options->archs);
}

void request_copy(struct request *copy, const struct request *request) {
    *copy = (struct request){
        .driver = request->driver,
        .source = xstrdup(request->source),
        .source_word = xstrdup(request->source_word),
        .directory = xstrdup(request->directory),
        .compiler = xstrdup(request->compiler),
        .device_only = request->device_only,
    };
    request_keep_options(copy, &request->given);
    strlist_add_all(&copy->flags, &request->flags);
}

static bool words_equal(const struct strlist *a, const struct strlist *b) {
    bool equal = a->len == b->len;
    for (size_t i = 0; equal && i < a->len; i++)
        equal = str_equal(a->items[i], b->items[i]);
    return equal;
}

bool request_equal(const struct request *a, const struct request *b) {
    return a->driver == b->driver && a->device_only == b->device_only && str_equal(a->source, b->source) &&
           str_equal(a->directory, b->directory) && str_equal(a->compiler, b->compiler) &&
           words_equal(&a->flags, &b->flags);
}

bool request_given_alike(const struct request *a, const struct request *b) {
    const char *first = a->given.database, *second = b->given.database;
    return words_equal(&a->given.words, &b->given.words) && words_equal(&a->given.archs, &b->given.archs) &&
           str_equal(first ? first : "", second ? second : "");
}

void request_release(struct request *request) {
    free(request->source);
    free(request->source_word);
    free(request->directory);
    free(request->compiler);
    strlist_release(&request->flags);
    strlist_release(&request->given.words);
    strlist_release(&request->given.archs);
    free((char *)request->given.database);
    *request = (struct request){0};
}

void dump_release(struct dump *dump) {
    dump_stop_using(dump);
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
    va_list args;
    va_start(args, format);
    const char *text = arena_vformat(&dump->arena, format, args);
    va_end(args);
    return text;
}

const struct step *dump_failed_step(const struct dump *dump) {
    for (size_t i = 0; i < dump->steps.len; i++)
        if (dump->steps.items[i].outcome == STEP_FAILED)
            return &dump->steps.items[i];
    return NULL;
}

struct kernel kernel_named(const char *name) {
    return (struct kernel){name, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, false};
}

bool dump_knows(const struct dump *dump, enum artifact artifact) {
    if (artifact >= STAGE_TTIR && artifact <= STAGE_LLIR)
        return dump->request.driver == DRIVER_CACHE;
    return !dump_has_modules(dump) ||
           !(artifact < STAGE_PTX || artifact == ARTIFACT_HOST_II || artifact == ARTIFACT_PASSES);
}

bool target_has_cubin(const struct target *target) {
    return target->files[ARTIFACT_CUBIN] ||
           (target->module.image && str_ends_with(target->module.image, ".cubin"));
}

static bool arch_answers_to(const struct dump *dump, const char *held, const char *arch) {
    if ((dump && dump->request.driver < DRIVER_CUBIN) || !str_starts_with(arch, "sm_"))
        return str_equal(held, arch);
    const char *number = skip_past(held, "_"),
               *rest = number ? skip_prefix(number, arch + strlen("sm_")) : NULL;
    return rest && !char_is_digit(*rest);
}

bool arch_is_among(const struct dump *dump, const char *held, const struct strlist *archs) {
    for (size_t i = 0; i < archs->len; i++)
        if (arch_answers_to(dump, held, archs->items[i]))
            return true;
    return !archs->len;
}

struct target *dump_find_target(const struct dump *dump, const char *arch, struct error *error) {
    for (size_t i = 0; i < dump->targets.len; i++)
        if (!arch || arch_answers_to(dump, dump->targets.items[i].arch, arch))
            return &dump->targets.items[i];
    struct strlist archs = {0};
    struct strbuf held = {0};
    for (size_t i = 0; i < dump->targets.len; i++) {
        if (strlist_contains(&archs, dump->targets.items[i].arch))
            continue;
        strlist_add(&archs, dump->targets.items[i].arch);
        strbuf_addf(&held, "%s%s", i ? ", " : "; it has ", dump->targets.items[i].arch);
    }
    error_set(error, "%s has no code for %s%s", dump->name, arch ? arch : "any GPU", strbuf_text(&held));
    strbuf_release(&held);
    strlist_release(&archs);
    return NULL;
}

const struct kernel *target_find_kernel(const struct target *target, const char *name) {
    for (size_t i = 0; i < target->kernels.len; i++)
        if (str_equal(target->kernels.items[i].name, name))
            return &target->kernels.items[i];
    return NULL;
}
