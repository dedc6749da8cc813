#include "irdump/stages/inputs.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/text/scan.h"

// Headers in these folders are someone else's even when they are found through a plain -I.
static const char *const library_folders[] = {
    "/cute/",  "/cutlass/",     "/thrust/",   "/cub/",           "/cccl/",          "/targets/",
    "/_deps/", "/third_party/", "/3rdparty/", "/site-packages/", "/dist-packages/", "/usr/include/",
};

struct survey {
    struct dump *dump;
    VEC(int) system_files;
    int toolkit_header; // cuda_runtime.h, or -1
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

static void add_if_present(struct sources *sources, const char *dir, const char *name) {
    char *absolute_dir = path_join(sources->compile_dir, dir), *path = path_join(absolute_dir, name);
    if (file_exists(path))
        sources_find(sources, path);
    free(path);
    free(absolute_dir);
}

// NVRTC does not say what it included, so this follows every #include that might have been taken.
static void follow_includes(struct dump *dump, int file) {
    const struct strlist *flags = &dump->request.flags;
    char *dir = path_dirname(sources_file(&dump->sources, file)->path);
    struct strbuf text = {0};
    char *cursor = file_read_text(sources_file(&dump->sources, file)->path, &text, NULL) ? text.data : NULL;
    for (char *line; (line = scan_line(&cursor));) {
        char *name =
            *scan_blanks(line) == '#' ? skip_prefix(scan_blanks(strchr(line, '#') + 1), "include") : NULL;
        if (!name || !(name = strpbrk(name, "\"<")))
            continue;
        name++;
        name[strcspn(name, "\">")] = '\0';
        add_if_present(&dump->sources, dir, name);
        for (size_t i = 0; i < flags->len; i++) {
            const char *folder = skip_prefix(flags->items[i], "-I");
            if (folder || (folder = skip_prefix(flags->items[i], "--include-path=")))
                add_if_present(&dump->sources, *folder || !flags->items[i + 1] ? folder : flags->items[i + 1],
                               name);
        }
    }
    strbuf_release(&text);
    free(dir);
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

static bool copy_source(struct dump *dump, size_t index, struct error *error) {
    struct source_file *file = &dump->sources.files.items[index];
    struct strbuf text = {0};
    struct stat info;
    bool ok = true;
    if (stat(file->path, &info) == 0 && S_ISREG(info.st_mode) && file_read(file->path, &text, NULL)) {
        file->copy = dump_string(dump, "sources/%zu-%.200s", index, path_basename(file->path));
        ok = dump_write(dump, file->copy, &text, error);
    }
    strbuf_release(&text);
    return ok;
}

static void add_stamp(struct strbuf *out, const char *path) {
    struct stat info = {0};
    stat(path, &info); // a missing file has the stamp of zeros
    strbuf_addf(out, "%lld\t%lld.%09ld\t%s", (long long)info.st_size, (long long)info.st_mtim.tv_sec,
                info.st_mtim.tv_nsec, path);
}

static bool write_stamps(const struct dump *dump, struct error *error) {
    struct strbuf stamps = {0};
    add_stamp(&stamps, *dump->request.compiler ? dump->request.compiler : dump->request.source);
    for (size_t i = 0; i < dump->sources.files.len; i++) {
        strbuf_add_char(&stamps, '\n');
        add_stamp(&stamps, dump->sources.files.items[i].path);
    }
    strbuf_add_char(&stamps, '\n');
    bool ok = dump_write(dump, STAMPS_FILE, &stamps, error);
    strbuf_release(&stamps);
    return ok;
}

bool inputs_record(struct dump *dump, struct error *error) {
    struct survey survey = {.dump = dump, .toolkit_header = -1};
    size_t named_by_code = dump->sources.files.len;
    for (size_t i = 0; i < dump->targets.len; i++) {
        read_line_markers(&survey, dump->targets.items[i].files[STAGE_II]);
        read_line_markers(&survey, i == 0 ? dump->targets.items[i].files[ARTIFACT_HOST_II] : NULL);
    }
    for (size_t i = 0; dump->request.driver == DRIVER_NVRTC && i < dump->sources.files.len; i++)
        follow_includes(dump, (int)i);
    mark_own_files(&survey);
    vec_release(&survey.system_files);
    bool ok = true;
    for (size_t i = dump->request.driver == DRIVER_CUBIN; ok && i < dump->sources.files.len; i++)
        if (i < named_by_code || dump->sources.files.items[i].own)
            ok = copy_source(dump, i, error);
    return ok && write_stamps(dump, error);
}

bool inputs_unchanged(const struct dump *dump, struct error *error) {
    struct strbuf stamps = {0}, now = {0};
    bool unchanged = dump_read(dump, STAMPS_FILE, &stamps, error);
    char *cursor = stamps.data;
    for (char *line; unchanged && (line = scan_line(&cursor));) {
        const char *time = skip_past(line, "\t"), *path = time ? skip_past(time, "\t") : NULL;
        strbuf_set_len(&now, 0);
        add_stamp(&now, path ? path : line);
        if (!str_equal(line, strbuf_text(&now)))
            unchanged = error_set(error, "%s has changed since the dump was made", path ? path : line);
    }
    strbuf_release(&stamps);
    strbuf_release(&now);
    return unchanged;
}
