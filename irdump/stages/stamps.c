#include "irdump/stages/stamps.h"

#include <sys/stat.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "irdump/stages/tools.h"
#include "irdump/text/scan.h"

#define VARIABLE_MARK "variable\t"
#define PROGRAM_MARK "program\t"
#define NEWLINE_STAND_IN '\x1e'

// What compilers read from the environment, or Kerf in choosing one. The request holds nvcc's flag variables.
static const char *const variables[DRIVER_COUNT] = {
    [DRIVER_NVCC] = "NVCC_CCBIN INCLUDES SYSTEM_INCLUDES CUDAFE_FLAGS NVVM_FLAGS OCG_FLAGS PTXAS_FLAGS CPATH "
                    "CPLUS_INCLUDE_PATH GCC_EXEC_PREFIX COMPILER_PATH SOURCE_DATE_EPOCH",
    [DRIVER_CLANG] = "CPATH CPLUS_INCLUDE_PATH CCC_OVERRIDE_OPTIONS SOURCE_DATE_EPOCH",
    [DRIVER_NVRTC] = "KERF_NVRTC KERF_CUDA CUDA_HOME CUDA_PATH",
    [DRIVER_PTX] = "OCG_FLAGS PTXAS_FLAGS",
};

static void replace_char(char *text, char old, char new) {
    while ((text = strchr(text, old)))
        *text = new;
}

// A missing file has the stamp of zeros.
static char *file_stamp(const char *path) {
    struct stat info = {0};
    stat(path, &info);
    return xformat("%lld\t%lld.%09ld\t%s", (long long)info.st_size, (long long)info.st_mtim.tv_sec,
                   info.st_mtim.tv_nsec, path);
}

// Has no tab of its own, so that it cannot be taken for a file's stamp.
static char *setting_stamp(const char *mark, const char *name, const char *value) {
    char *stamp = xformat("%s%s=\"%s\"", mark, name, value ? value : "");
    replace_char(stamp + strlen(mark), '\t', ' ');
    return stamp;
}

static char *variable_stamp(const char *name) {
    return setting_stamp(VARIABLE_MARK, name, getenv(name));
}

static char *program_stamp(const char *name) {
    char *path = process_find_program(name, NULL), *real = path ? realpath(path, NULL) : NULL;
    char *stamp = setting_stamp(PROGRAM_MARK, name, real);
    free(real);
    free(path);
    return stamp;
}

struct writer {
    struct strbuf text;
    struct strmap written;
    struct timespec began, now;
};

static void add_line(struct writer *writer, char *stamp) {
    replace_char(stamp, '\n', NEWLINE_STAND_IN);
    size_t known = writer->written.len;
    if (strmap_number(&writer->written, stamp, strlen(stamp)) == known)
        strbuf_addf(&writer->text, "%s\n", stamp);
    free(stamp);
}

static bool is_before(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

// A file that was saved during the compile may have been read before that, and gets a stamp that never holds.
static void add_file(struct writer *writer, const char *path) {
    struct stat info;
    bool moved = stat(path, &info) == 0 && S_ISREG(info.st_mode) && is_before(writer->began, info.st_mtim) &&
                 is_before(info.st_mtim, writer->now);
    add_line(writer, moved ? xformat("-1\t0\t%s", path) : file_stamp(path));
}

static void add_tool(struct writer *writer, const struct dump *dump, const struct step *step) {
    struct strlist words = {0};
    strlist_split_shell(&words, step->command, NULL);
    char *tool = words.len ? dump_find_step_tool(dump, words.items[0]) : NULL;
    if (tool)
        add_file(writer, tool);
    if (tool && !strchr(words.items[0], '/') && str_starts_with(step->name, "preprocess"))
        add_line(writer,
                 program_stamp(words.items[0])); // the host compiler, which comes from the user's PATH
    free(tool);
    strlist_release(&words);
}

static void add_toolchain(struct writer *writer, const struct dump *dump) {
    const char *nvcc_dir = strlist_value(&dump->env, "_HERE_"),
               *nvrtc = strlist_value(&dump->env, "KERF_NVRTC");
    add_file(writer, nvrtc ? nvrtc : *dump->request.compiler ? dump->request.compiler : dump->request.source);
    if (nvcc_dir) {
        char *profile = path_join(nvcc_dir, "nvcc.profile");
        add_file(writer, profile);
        free(profile);
    }
    if (nvrtc)
        add_line(writer, program_stamp("nvcc")); // whose toolkit is looked in first
    for (size_t i = 0; !nvrtc && i < dump->steps.len; i++)
        add_tool(writer, dump, &dump->steps.items[i]);
    struct strlist names = {0};
    if (variables[dump->request.driver])
        strlist_split_shell(&names, variables[dump->request.driver], NULL);
    for (size_t i = 0; i < names.len; i++)
        add_line(writer, variable_stamp(names.items[i]));
    strlist_release(&names);
}

bool stamps_write(const struct dump *dump, const struct strlist *others, struct error *error) {
    struct writer writer = {0};
    struct stat manifest = {0};
    char *path = dump_path(dump, MANIFEST_FILE);
    stat(path, &manifest);
    free(path);
    writer.began = manifest.st_mtim;
    clock_gettime(CLOCK_REALTIME, &writer.now);
    add_toolchain(&writer, dump);
    for (size_t i = 0; i < dump->sources.files.len; i++)
        add_file(&writer, dump->sources.files.items[i].path);
    for (size_t i = 0; i < others->len; i++)
        add_file(&writer, others->items[i]);
    bool ok = dump_write(dump, STAMPS_FILE, &writer.text, error);
    strbuf_release(&writer.text);
    strmap_release(&writer.written);
    return ok;
}

static bool report_change(const char *what, struct error *error) {
    return error_set(error, "%s has changed since the dump was made", what);
}

static bool stamp_holds(const char *stamp, struct error *error) {
    const char *rest = skip_past(stamp, "\t"), *path = rest ? skip_past(rest, "\t") : NULL;
    char *name = path || !rest ? xstrdup(path ? path : stamp) : xmemdup(rest, strcspn(rest, "="));
    char *now = str_starts_with(stamp, VARIABLE_MARK)  ? variable_stamp(name)
                : str_starts_with(stamp, PROGRAM_MARK) ? program_stamp(name)
                                                       : file_stamp(name);
    bool holds = str_equal(stamp, now) || report_change(name, error);
    free(now);
    free(name);
    return holds;
}

// Size and time can both survive an edit, as under `cp -p` or where times are coarse.
static bool matches_copy(const struct dump *dump, const struct source_file *file, struct error *error) {
    struct mapped_file original = {0}, copy = {0};
    char *path = dump_path(dump, file->copy);
    bool differs = file_map(file->path, &original, NULL) && file_map(path, &copy, NULL) &&
                   original.size == copy.size && memcmp(original.data, copy.data, copy.size) != 0;
    file_unmap(&original);
    file_unmap(&copy);
    free(path);
    return !differs || report_change(file->path, error);
}

bool stamps_hold(const struct dump *dump, struct error *error) {
    struct strbuf stamps = {0};
    bool hold = dump_read(dump, STAMPS_FILE, &stamps, error);
    char *cursor = stamps.data;
    for (char *line; hold && (line = scan_line(&cursor));) {
        replace_char(line, NEWLINE_STAND_IN, '\n');
        hold = stamp_holds(line, error);
    }
    for (size_t i = 0; hold && i < dump->sources.files.len; i++) {
        const struct source_file *file = &dump->sources.files.items[i];
        hold = !file->copy || !file->own || matches_copy(dump, file, error);
    }
    strbuf_release(&stamps);
    return hold;
}
