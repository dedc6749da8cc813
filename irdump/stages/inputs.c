#include "irdump/stages/inputs.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/stages/request.h"
#include "irdump/stages/stamps.h"
#include "irdump/text/scan.h"

// Headers in these folders are someone else's even when they are found through a plain -I.
static const char *const library_folders[] = {
    "/cute/",  "/cutlass/",     "/thrust/",   "/cub/",           "/cccl/",          "/targets/",
    "/_deps/", "/third_party/", "/3rdparty/", "/site-packages/", "/dist-packages/", "/usr/include/",
};

struct survey {
    struct dump *dump;
    VEC(int) system_files;
    struct strlist header_dirs;
    struct strlist others; // files that the flags name, and headers that would be found if they were there
    int toolkit_header;    // cuda_runtime.h, or -1
};

static void read_line_markers(struct survey *survey, const char *file) {
    struct strbuf text = {0};
    if (file && dump_read(survey->dump, file, &text, NULL)) {
        for (const char *at = text.data; (at = skip_past(at, "\n# 1 "));) {
            if (*at != '"' || at[1] == '<')
                continue;
            int source = sources_find_quoted(&survey->dump->sources, at, &at);
            if (str_starts_with(at, " 1 3"))
                vec_push(&survey->system_files, source);
            if (str_ends_with(sources_file(&survey->dump->sources, source)->path, "/cuda_runtime.h"))
                survey->toolkit_header = source;
        }
    }
    strbuf_release(&text);
}

// NVRTC does not say what it included, so for it every header that might have been taken is a source.
static void look_for_header(struct survey *survey, const char *beside, const char *name) {
    bool found = false;
    for (size_t i = !beside; !found && i <= survey->header_dirs.len; i++) {
        char *path = path_join(i ? survey->header_dirs.items[i - 1] : beside, name);
        found = file_exists(path) && !dir_exists(path);
        if (found && survey->dump->request.driver == DRIVER_NVRTC)
            sources_find(&survey->dump->sources, path);
        else if (!dir_exists(path))
            strlist_add(&survey->others, path);
        free(path);
    }
}

// Follows each #include and __has_include, whether or not it was taken.
static void follow_includes(struct survey *survey, size_t file) {
    const char *path = survey->dump->sources.files.items[file].path;
    char *dir = path_dirname(path);
    struct strbuf text = {0};
    char *cursor = file_read_text(path, &text, NULL) ? text.data : NULL;
    for (char *line; (line = scan_line(&cursor));) {
        for (char *at = *scan_blanks(line) == '#' ? line : NULL; at && (at = skip_past(at, "include"));) {
            at += strspn(at, " \t(");
            if (*at != '"' && *at != '<')
                continue;
            char *name = xmemdup(at + 1, strcspn(at + 1, "\">"));
            look_for_header(survey, *at == '"' || survey->dump->request.driver == DRIVER_NVRTC ? dir : NULL,
                            name);
            free(name);
        }
    }
    strbuf_release(&text);
    free(dir);
}

static void read_flags(struct survey *survey) {
    const struct request *request = &survey->dump->request;
    struct compiler_command command = request_command(request);
    compiler_command_header_dirs(&command, ROLES_HEADER_DIRS, &survey->header_dirs);
    compiler_command_inputs(&command, &survey->others);
    if (request->driver == DRIVER_NVRTC) {
        strlist_add_owned(&survey->header_dirs, path_dirname(request->source));
        for (size_t i = 0; i < survey->others.len; i++)
            sources_find(&survey->dump->sources, survey->others.items[i]);
    }
    compiler_command_release(&command);
}

// Only the part of the path that it does not share with the compiled file counts, so that a project may
// itself live in a folder named cutlass.
static bool in_library_folder(const char *path, const char *compiled) {
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == compiled[i]; i++)
        if (path[i] == '/')
            shared = i;
    for (size_t i = 0; i < COUNT_OF(library_folders); i++)
        if (strstr(path + shared, library_folders[i]))
            return true;
    return false;
}

static void mark_own_files(const struct survey *survey) {
    struct sources *sources = &survey->dump->sources;
    const char *toolkit =
        survey->toolkit_header < 0 ? NULL : sources_file(sources, survey->toolkit_header)->path;
    for (size_t i = 0; i < sources->files.len; i++) {
        struct source_file *file = &sources->files.items[i];
        bool in_toolkit =
            toolkit && strncmp(file->path, toolkit, (size_t)(path_basename(toolkit) - toolkit)) == 0;
        file->own = !in_toolkit && !in_library_folder(file->path, sources->files.items[0].path);
    }
    for (size_t i = 0; i < survey->system_files.len; i++)
        sources_file(sources, survey->system_files.items[i])->own = false;
    sources->files.items[0].own = true;
}

bool inputs_is_library_file(const char *path) {
    const char *include = strstr(path, "/include/"), *cuda = strstr(path, "/cuda");
    bool in_toolkit = include && cuda && cuda < include && strchr(cuda + 1, '/') == include &&
                      (cuda[strlen("/cuda")] == '/' || scan_number(skip_prefix(cuda, "/cuda-")) > 0);
    return in_toolkit || in_library_folder(path, "");
}

bool inputs_copy_source(struct dump *dump, size_t index, const char *path, struct error *error) {
    struct source_file *file = &dump->sources.files.items[index];
    struct strbuf text = {0};
    bool ok = true;
    if (file_is_regular(path) && file_read(path, &text, NULL)) {
        // A module's files turn up in any order, from run to run.
        size_t number =
            dump_has_modules(dump) ? (uint32_t)XXH3_64bits(file->path, strlen(file->path)) : index;
        file->copy = dump_string(dump, "sources/%zu-%.200s", number, path_basename(file->path));
        ok = dump_write(dump, file->copy, &text, error);
    }
    strbuf_release(&text);
    return ok;
}

bool inputs_record(struct dump *dump, struct error *error) {
    struct survey survey = {.dump = dump, .toolkit_header = -1};
    size_t named_by_code = dump->sources.files.len;
    for (size_t i = 0; i < dump->targets.len; i++) {
        read_line_markers(&survey, dump->targets.items[i].files[STAGE_II]);
        read_line_markers(&survey, i == 0 ? dump->targets.items[i].files[ARTIFACT_HOST_II] : NULL);
    }
    read_flags(&survey);
    enum driver driver = dump->request.driver;
    for (size_t i = 0; driver == DRIVER_NVRTC && i < dump->sources.files.len; i++)
        follow_includes(&survey, i);
    mark_own_files(&survey);
    for (size_t i = 0; (driver == DRIVER_NVCC || driver == DRIVER_CLANG) && i < dump->sources.files.len; i++)
        if (dump->sources.files.items[i].own)
            follow_includes(&survey, i);
    bool ok = true;
    for (size_t i = driver == DRIVER_CUBIN; ok && i < dump->sources.files.len; i++)
        if (i < named_by_code || dump->sources.files.items[i].own)
            ok = inputs_copy_source(dump, i, dump->sources.files.items[i].path, error);
    ok = ok && stamps_write(dump, &survey.others, error);
    vec_release(&survey.system_files);
    strlist_release(&survey.header_dirs);
    strlist_release(&survey.others);
    return ok;
}
