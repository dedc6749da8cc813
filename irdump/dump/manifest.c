// manifest.json: writing it, and reading one that may have come from anywhere.
#include <stddef.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/dump/dump.h"
#include "irdump/text/scan.h"

static const char *const outcome_names[] = {"skipped", "passed", "failed"};

static const struct {
    const char *key;
    size_t offset;
} kernel_figures[] = {
    {"registers", offsetof(struct kernel, registers)},
    {"shared_bytes", offsetof(struct kernel, shared_bytes)},
    {"stack_bytes", offsetof(struct kernel, stack_bytes)},
    {"spill_store_bytes", offsetof(struct kernel, spill_store_bytes)},
    {"spill_load_bytes", offsetof(struct kernel, spill_load_bytes)},
    {"launch_bound", offsetof(struct kernel, block_size)},
    {"reserved_shared_bytes", offsetof(struct kernel, reserved_shared_bytes)},
    {"launches", offsetof(struct kernel, launches)},
    {"launch_threads", offsetof(struct kernel, launch_threads)},
    {"dynamic_shared_bytes", offsetof(struct kernel, dynamic_shared_bytes)},
};
enum { FIGURES_ALWAYS_WRITTEN = 6 };

// The folder's inode survives a rename but not a copy, so it tells a dump that was made here from a mailed
// one.
static json_int_t folder_identity(const struct dump *dump) {
    struct stat info;
    return stat(dump->dir, &info) == 0 ? (json_int_t)(info.st_ino & INT64_MAX) : -1;
}

// JSON has no room for a path that is not UTF-8, so its high bytes become U+EF80 to U+EFFF, which are
// private.
static json_t *exact_string(const char *text) {
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text)
        return string;
    struct strbuf spelled = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x80)
            strbuf_add(&spelled, at, 1);
        else
            strbuf_add(&spelled, (unsigned char[]){0xee, 0xbc | *at >> 6, *at & 0xbf}, 3);
    }
    string = json_string(spelled.data);
    strbuf_release(&spelled);
    return string;
}

static char *exact_text(const json_t *string) {
    struct strbuf text = {0};
    for (const unsigned char *at = (const unsigned char *)json_string_value(string); *at; at++) {
        bool is_byte = at[0] == 0xee && at[1] >= 0xbe;
        strbuf_add_char(&text, (char)(is_byte ? at[1] << 6 | (at[2] & 0x3f) : *at));
        at += is_byte ? 2 : 0;
    }
    return strbuf_detach(&text);
}

static json_t *words_to_json(const struct strlist *words) {
    json_t *array = json_array();
    for (size_t i = 0; i < words->len; i++)
        json_array_append_new(array, exact_string(words->items[i]));
    return array;
}

static json_t *artifacts_to_json(const char *const *values) {
    json_t *object = json_object();
    for (int i = 0; i < ARTIFACT_COUNT; i++)
        if (values[i])
            json_object_set_new(object, artifact_names[i], exact_string(values[i]));
    return object;
}

json_t *kernel_to_json(const struct kernel *kernel) {
    json_t *object = json_pack("{so}", "name", exact_string(kernel->name));
    for (size_t i = 0; i < COUNT_OF(kernel_figures); i++) {
        int value = *(const int *)((const char *)kernel + kernel_figures[i].offset);
        if (value >= 0 || i < FIGURES_ALWAYS_WRITTEN)
            json_object_set_new(object, kernel_figures[i].key, value < 0 ? json_null() : json_integer(value));
    }
    return object;
}

const char *kernel_from_json(const json_t *object, struct kernel *kernel) {
    *kernel = kernel_named(json_string_value(json_object_get(object, "name")));
    for (size_t i = 0; i < COUNT_OF(kernel_figures); i++) {
        const json_t *value = json_object_get(object, kernel_figures[i].key);
        json_int_t figure = json_is_integer(value) ? json_integer_value(value) : -1;
        if (value ? !json_is_null(value) && (figure < 0 || figure > INT32_MAX) : i < FIGURES_ALWAYS_WRITTEN)
            return kernel_figures[i].key;
        *(int *)((char *)kernel + kernel_figures[i].offset) = (int)figure;
    }
    return kernel->name ? NULL : "name";
}

// What a view has made of a module depends on the kernels that it chose, and is found by its name.
static json_t *target_to_json(const struct target *target) {
    const struct module *module = &target->module;
    const char *files[ARTIFACT_COUNT];
    for (int i = 0; i < ARTIFACT_COUNT; i++)
        files[i] = module->name && target->files[i] && str_starts_with(target->files[i], "stages/")
                       ? NULL
                       : target->files[i];
    json_t *kernels = json_array();
    for (size_t i = 0; i < target->kernels.len; i++)
        json_array_append_new(kernels, kernel_to_json(&target->kernels.items[i]));
    json_t *named = !module->name
                        ? NULL
                        : json_pack("{so so so so}", "name", exact_string(module->name), "origin",
                                    exact_string(module->origin), "fatbin", exact_string(module->fatbin),
                                    "image", exact_string(module->image));
    return json_pack("{so so* so so so so so}", "arch", exact_string(target->arch), "module", named,
                     "kernels", kernels, "files", artifacts_to_json(files), "missing",
                     artifacts_to_json(target->missing), "replay", words_to_json(&target->replay),
                     "module_id", exact_string(target->module_id));
}

static json_t *step_to_json(const struct step *step) {
    return json_pack("{so so ss so sf so sI so}", "name", exact_string(step->name), "arch",
                     exact_string(step->arch), "outcome", outcome_names[step->outcome], "failure",
                     exact_string(step->failure), "seconds", step->seconds, "output",
                     exact_string(step->output), "bytes", (json_int_t)step->bytes, "command",
                     exact_string(step->command));
}

static json_t *request_to_json(const struct request *request) {
    json_t *given =
        json_pack("{so so so}", "words", words_to_json(&request->given.words), "archs",
                  words_to_json(&request->given.archs), "database", exact_string(request->given.database));
    return json_pack("{ss so so so so so sb so}", "driver", driver_names[request->driver], "source",
                     exact_string(request->source), "source_word", exact_string(request->source_word),
                     "directory", exact_string(request->directory), "compiler",
                     exact_string(request->compiler), "flags", words_to_json(&request->flags), "device_only",
                     request->device_only, "given", given);
}

json_t *dump_to_json(const struct dump *dump) {
    json_t *steps = json_array(), *targets = json_array(), *sources = json_array();
    for (size_t i = 0; i < dump->steps.len; i++)
        json_array_append_new(steps, step_to_json(&dump->steps.items[i]));
    for (size_t i = 0; i < dump->targets.len; i++)
        json_array_append_new(targets, target_to_json(&dump->targets.items[i]));
    for (size_t i = 0; i < dump->sources.files.len; i++) {
        const struct source_file *file = &dump->sources.files.items[i];
        if (file->copy)
            json_array_append_new(sources, json_pack("{so so sb}", "path", exact_string(file->path), "copy",
                                                     exact_string(file->copy), "own", file->own));
    }
    return json_pack("{ss si sb sb sI so so sf so so so so}", "format", "irdump", "version",
                     dump_has_modules(dump) ? DUMP_FORMAT_VERSION : 1, "complete", dump->complete,
                     "provisional", dump->provisional, "folder_id",
                     dump->made_here ? folder_identity(dump) : -1, "request", request_to_json(&dump->request),
                     "toolchain", exact_string(dump->toolchain), "seconds", dump->seconds, "steps", steps,
                     "targets", targets, "sources", sources, "environment", words_to_json(&dump->env));
}

bool dump_save(const struct dump *dump, struct error *error) {
    char *path = dump_path(dump, MANIFEST_FILE);
    json_t *manifest = dump_to_json(dump);
    char *text = json_dumps(manifest, (dump_has_modules(dump) ? JSON_COMPACT : JSON_INDENT(2)) |
                                          JSON_REAL_PRECISION(6));
    bool ok = file_write_atomic(path, text, strlen(text), error);
    free(text);
    json_decref(manifest);
    free(path);
    return ok;
}

// Reading goes on past a bad field with a harmless value, and the first one is reported at the end.
struct reader {
    struct dump *dump;
    const char *bad_key;
};

static void reject(struct reader *reader, const char *key) {
    if (!reader->bad_key)
        reader->bad_key = key;
}

static const char *optional_text(struct reader *reader, const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value)) {
        char *exact = exact_text(value);
        const char *kept = dump_string(reader->dump, "%s", exact);
        free(exact);
        return kept;
    }
    if (value && !json_is_null(value))
        reject(reader, key);
    return NULL;
}

static const char *text(struct reader *reader, const json_t *object, const char *key) {
    const char *value = optional_text(reader, object, key);
    if (!value)
        reject(reader, key);
    return value ? value : "";
}

static const char *optional_file(struct reader *reader, const json_t *object, const char *key) {
    const char *file = optional_text(reader, object, key);
    if (file && (file[0] == '/' || str_starts_with(file, "../") || strstr(file, "/../")))
        reject(reader, key);
    return file;
}

static int choice(struct reader *reader, const json_t *object, const char *key, const char *const *names,
                  int count) {
    int index = str_index(names, count, text(reader, object, key));
    if (index < 0)
        reject(reader, key);
    return index < 0 ? 0 : index;
}

static const json_t *array(struct reader *reader, const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!json_is_array(value))
        reject(reader, key);
    return value;
}

static void read_words(struct reader *reader, const json_t *object, const char *key, struct strlist *words) {
    const json_t *list = array(reader, object, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_string(json_array_get(list, i)))
            strlist_add_owned(words, exact_text(json_array_get(list, i)));
        else
            reject(reader, key);
    }
}

// The first release did not keep what was given, so it is a command that makes the same request.
static void read_given(struct reader *reader, const json_t *object, struct request *request) {
    struct request_options *given = &request->given;
    given->nvrtc = request->driver == DRIVER_NVRTC;
    if (object) {
        const char *database = optional_text(reader, object, "database");
        given->database = database ? xstrdup(database) : NULL;
        read_words(reader, object, "words", &given->words);
        read_words(reader, object, "archs", &given->archs);
        return;
    }
    if (*request->compiler)
        strlist_add(&given->words, request->compiler);
    strlist_add_all(&given->words, &request->flags);
    if (request->device_only && request->driver == DRIVER_NVCC)
        strlist_add(&given->words, "-fatbin");
}

static void read_request(struct reader *reader, const json_t *object, struct request *request) {
    if (!json_is_object(object))
        reject(reader, "request");
    request->driver = choice(reader, object, "driver", driver_names, DRIVER_COUNT);
    request->source = xstrdup(text(reader, object, "source"));
    request->source_word = xstrdup(text(reader, object, "source_word"));
    request->directory = xstrdup(text(reader, object, "directory"));
    request->compiler = xstrdup(text(reader, object, "compiler"));
    request->device_only = json_is_true(json_object_get(object, "device_only"));
    read_words(reader, object, "flags", &request->flags);
    read_given(reader, json_object_get(object, "given"), request);
}

static struct step read_step(struct reader *reader, const json_t *object) {
    return (struct step){
        .name = text(reader, object, "name"),
        .arch = optional_text(reader, object, "arch"),
        .output = optional_file(reader, object, "output"),
        .command = text(reader, object, "command"),
        .outcome = choice(reader, object, "outcome", outcome_names, COUNT_OF(outcome_names)),
        .failure = optional_text(reader, object, "failure"),
        .seconds = json_number_value(json_object_get(object, "seconds")),
        .bytes = json_integer_value(json_object_get(object, "bytes")),
    };
}

static struct kernel read_kernel(struct reader *reader, const json_t *object) {
    struct kernel kernel;
    reject(reader, kernel_from_json(object, &kernel));
    kernel.name = text(reader, object, "name");
    return kernel;
}

static struct target read_target(struct reader *reader, const json_t *object) {
    struct target target = {.arch = text(reader, object, "arch")};
    if (!target.arch[0] || target.arch[word_length(target.arch)]) // it names a folder
        reject(reader, "arch");
    for (int i = 0; i < ARTIFACT_COUNT; i++) {
        target.files[i] = optional_file(reader, json_object_get(object, "files"), artifact_names[i]);
        target.missing[i] = optional_text(reader, json_object_get(object, "missing"), artifact_names[i]);
    }
    const json_t *module = json_object_get(object, "module");
    if (dump_has_modules(reader->dump))
        target.module =
            (struct module){text(reader, module, "name"), text(reader, module, "origin"),
                            optional_file(reader, module, "fatbin"), optional_text(reader, module, "image")};
    if (!target.module.fatbin != !target.module.image)
        reject(reader, "image");
    target.module_id = optional_file(reader, object, "module_id");
    read_words(reader, object, "replay", &target.replay);
    const json_t *kernels = array(reader, object, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        vec_push(&target.kernels, read_kernel(reader, json_array_get(kernels, i)));
    return target;
}

static void read_manifest(struct reader *reader, const json_t *root) {
    struct dump *dump = reader->dump;
    read_request(reader, json_object_get(root, "request"), &dump->request);
    sources_init(&dump->sources, dump->dir, dump->request.directory);
    sources_find(&dump->sources, dump->request.source);
    dump->provisional = json_is_true(json_object_get(root, "provisional"));
    dump->toolchain = text(reader, root, "toolchain");
    dump->seconds = json_number_value(json_object_get(root, "seconds"));
    dump->complete = json_is_true(json_object_get(root, "complete"));
    dump->made_here = json_integer_value(json_object_get(root, "folder_id")) == folder_identity(dump);
    read_words(reader, root, "environment", &dump->env);
    const json_t *steps = array(reader, root, "steps"), *targets = array(reader, root, "targets");
    for (size_t i = 0; i < json_array_size(steps); i++)
        vec_push(&dump->steps, read_step(reader, json_array_get(steps, i)));
    for (size_t i = 0; i < json_array_size(targets); i++)
        vec_push(&dump->targets, read_target(reader, json_array_get(targets, i)));
    const json_t *sources = array(reader, root, "sources");
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);
        const char *path = text(reader, source, "path");
        struct source_file *file = sources_file(&dump->sources, sources_find(&dump->sources, path));
        file->copy = optional_file(reader, source, "copy");
        file->own = json_is_true(json_object_get(source, "own"));
    }
}

static bool check_and_read(struct dump *dump, const json_t *root, const char *path, struct error *error) {
    const char *format = json_string_value(json_object_get(root, "format"));
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (!format || !str_equal(format, "irdump"))
        return error_set(error, "%s is not an irdump manifest", path);
    if (version > DUMP_FORMAT_VERSION)
        return error_set(error, "%s has format version %lld, but this irdump reads up to %d: upgrade Kerf",
                         path, (long long)version, DUMP_FORMAT_VERSION);
    struct reader reader = {dump, version < 1 ? "version" : NULL};
    read_manifest(&reader, root);
    return !reader.bad_key ||
           error_set(error, "%s is damaged: \"%s\" is missing or wrong", path, reader.bad_key);
}

bool dump_load(struct dump *dump, const char *dir, struct error *error) {
    *dump = (struct dump){.dir = path_absolute(dir)};
    dump->name = dump_string(dump, "%s", dir);
    dump_start_using(dump);
    char *path = path_join(dir, MANIFEST_FILE);
    struct strbuf contents = {0};
    bool ok = file_exists(path) ? file_read(path, &contents, error)
                                : error_set(error, "%s is not a dump: it has no manifest.json", dir);
    if (ok) {
        json_error_t problem;
        json_t *root = json_loadb(strbuf_text(&contents), contents.len, 0, &problem);
        ok = root ? check_and_read(dump, root, path, error)
                  : error_set(error, "%s is damaged at line %d: %s", path, problem.line, problem.text);
        json_decref(root);
    }
    strbuf_release(&contents);
    free(path);
    return ok;
}
