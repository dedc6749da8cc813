// A dump's folder: who may use it, and reading and writing its files through the ledger.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/old_glibc.h"
#include "common/base/path.h"
#include "irdump/dump/dump.h"
#include "irdump/dump/ledger.h"
#include "irdump/text/scan.h"

char *dump_path(const struct dump *dump, const char *file) {
    return path_join(dump->dir, file);
}

// The first release kept no ledger, but its steps have their outputs' sizes, and its stages end their lines.
static bool looks_cut_short(const struct dump *dump, const char *file, const char *bytes, size_t len) {
    for (size_t i = 0; i < dump->steps.len; i++)
        if (dump->steps.items[i].output && str_equal(dump->steps.items[i].output, file))
            return (int64_t)len < dump->steps.items[i].bytes;
    return str_starts_with(file, "stages/") && !str_ends_with(file, ".cubin") && len &&
           bytes[len - 1] != '\n';
}

static enum file_state judge(const struct dump *dump, const char *file, const char *bytes, size_t len) {
    enum file_state state = ledger_judge(dump->dir, file, bytes, len);
    return state == FILE_UNLISTED && looks_cut_short(dump, file, bytes, len) ? FILE_CUT_SHORT : state;
}

bool dump_check(const struct dump *dump, const char *file, struct error *error) {
    char *path = dump_path(dump, file);
    struct mapped_file map;
    bool ok = file_map(path, &map, error);
    if (ok) {
        ok = judge(dump, file, map.data, map.size) != FILE_CUT_SHORT ||
             error_set(error, "%s/%s is cut short: copy or make the dump again", dump->name, file);
        file_unmap(&map);
    }
    free(path);
    return ok;
}

bool dump_read(const struct dump *dump, const char *file, struct strbuf *out, struct error *error) {
    char *path = dump_path(dump, file);
    size_t start = out->len;
    strbuf_add(out, "", 0);
    bool ok = file_read(path, out, error);
    free(path);
    enum file_state state = ok ? judge(dump, file, out->data + start, out->len - start) : FILE_UNLISTED;
    if (state == FILE_EDITED)
        cli_warning("%s/%s has changed since irdump wrote it", dump->name, file);
    return state == FILE_CUT_SHORT ? dump_check(dump, file, error) : ok;
}

bool dump_write(const struct dump *dump, const char *file, const struct strbuf *text, struct error *error) {
    return ledger_write(dump->dir, file, strbuf_text(text), text->len, error);
}

void dump_list_files(const struct dump *dump, const char *folder, struct strlist *files) {
    char *path = dump_path(dump, folder);
    DIR *dir = opendir(path);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        struct stat info;
        if (str_equal(entry->d_name, ".") || str_equal(entry->d_name, "..") ||
            fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        char *file = path_join(folder, entry->d_name);
        if (S_ISDIR(info.st_mode))
            dump_list_files(dump, file, files);
        else if (S_ISREG(info.st_mode))
            strlist_add(files, file);
        free(file);
    }
    if (dir)
        closedir(dir);
    free(path);
}

bool dump_adopt_new_files(const struct dump *dump, const struct strlist *before, struct error *error) {
    struct strlist now = {0};
    dump_list_files(dump, "build", &now);
    bool ok = true;
    for (size_t i = 0; ok && i < now.len; i++)
        if (!strlist_contains(before, now.items[i]))
            ok = ledger_adopt(dump->dir, now.items[i], error);
    strlist_release(&now);
    return ok;
}

static bool is_in_command(const char *command, const char *file) {
    for (const char *at = command; (at = skip_past(at, file));)
        if (!*at || strchr(" '\",", *at))
            return true;
    return false;
}

static bool is_snapshot(const char *file) {
    const char *name = skip_past(file, "/passes/");
    static const char *const extensions[] = {".ll", ".ptx", ".cubin", ".sass"};
    return scan_number(name) >= 0 &&
           str_index(extensions, COUNT_OF(extensions), name + strspn(name, "0123456789")) >= 0;
}

static bool manifest_names(const struct dump *dump, const char *file) {
    bool named = str_equal(file, MESSAGES_FILE) || str_equal(file, STAMPS_FILE);
    for (size_t i = 0; i < dump->steps.len; i++)
        named |= is_in_command(dump->steps.items[i].command, file);
    for (size_t i = 0; i < dump->sources.files.len; i++)
        named |= dump->sources.files.items[i].copy && str_equal(dump->sources.files.items[i].copy, file);
    for (size_t i = 0; i < dump->targets.len; i++)
        for (int artifact = 0; artifact < ARTIFACT_COUNT; artifact++)
            named |= dump->targets.items[i].files[artifact] &&
                     str_equal(dump->targets.items[i].files[artifact], file);
    return named;
}

static double modified_at(const struct dump *dump, const char *file) {
    char *path = dump_path(dump, file);
    struct stat info = {0};
    stat(path, &info);
    free(path);
    return (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9;
}

// In a dump of the first release, irdump's files are those that the manifest names and is not older than.
static void list_unlisted_files(const struct dump *dump, struct strlist *own) {
    if (ledger_judge_file(dump->dir, STAMPS_FILE) != FILE_UNLISTED)
        return;
    struct strlist files = {0};
    strlist_add(&files, STAMPS_FILE);
    dump_list_files(dump, "build", &files);
    dump_list_files(dump, "sources", &files);
    dump_list_files(dump, "stages", &files);
    for (size_t i = 0; i < files.len; i++) {
        const char *file = files.items[i];
        double time = modified_at(dump, file);
        bool is_own = is_snapshot(file) ||
                      (manifest_names(dump, file) && time > 0 && time <= modified_at(dump, MANIFEST_FILE));
        if (is_own && ledger_judge_file(dump->dir, file) == FILE_UNLISTED)
            strlist_add(own, file);
    }
    strlist_release(&files);
}

static bool claim_stamped_files(const struct dump *dump, struct error *error) {
    struct strbuf stamps = {0};
    dump_read(dump, STAMPS_FILE, &stamps, NULL);
    bool ok = true;
    char *cursor = stamps.data;
    for (char *line; ok && (line = scan_line(&cursor));) {
        const char *time = skip_past(line, "\t"), *path = time ? skip_past(time, "\t") : NULL;
        ok = !path || dir_exists(path) || claim_input(path, error);
    }
    strbuf_release(&stamps);
    return ok;
}

bool dump_claim_inputs(const struct dump *dump, struct error *error) {
    struct strlist files = {0};
    strlist_add(&files, MANIFEST_FILE);
    strlist_add(&files, LEDGER_FILE);
    ledger_list(dump->dir, &files);
    list_unlisted_files(dump, &files);
    bool ok = claim_stamped_files(dump, error);
    for (size_t i = 0; ok && i < files.len; i++) {
        char *path = dump_path(dump, files.items[i]);
        ok = claim_input(path, error);
        free(path);
    }
    strlist_release(&files);
    return ok;
}

// A folder takes only shared locks, so each user holds one, and a run that would replace the dump looks for
// another's. A file system without locks is no reason to refuse.
void dump_start_using(struct dump *dump) {
    dump->use = open(dump->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    dump->in_use = dump->use >= 0;
    fcntl(dump->use, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1});
}

void dump_stop_using(struct dump *dump) {
    if (dump->in_use) {
        fcntl(dump->use, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_len = 1}); // children share it
        close(dump->use);
    }
    dump->in_use = false;
}

static bool is_used_by_another(const struct dump *dump) {
    struct flock other = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(dump->use, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK;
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
    char *real_dir = file_resolve(dir), *real_file = file_resolve(file);
    bool holds = path_is_within(real_file, real_dir);
    free(real_dir);
    free(real_file);
    return holds;
}

static bool clear_earlier_dump(const struct dump *dump, struct error *error) {
    struct dump earlier;
    struct strlist unlisted = {0};
    bool ok = dump_load(&earlier, dump->name, error) ||
              error_prefix(error, "will not write over %s (choose another folder with -o)", dump->name);
    if (ok)
        list_unlisted_files(&earlier, &unlisted);
    dump_release(&earlier);
    if (ok && holds_file(dump->dir, dump->request.source))
        ok = error_set(error, "will not write over %s, which holds the input (choose another with -o)",
                       dump->name);
    if (ok && is_used_by_another(dump))
        ok = error_set(error, "another run is using %s: wait for it, or choose another folder with -o",
                       dump->name);
    for (size_t i = 0; ok && i < unlisted.len; i++)
        ok = ledger_adopt(dump->dir, unlisted.items[i], error);
    strlist_release(&unlisted);
    return ok && dump_save(dump, error) && ledger_clear(dump->dir, error);
}

bool dump_create(struct dump *dump, const char *dir, const struct request *request, struct error *error) {
    *dump = (struct dump){.dir = path_absolute(dir), .toolchain = "", .made_here = true};
    dump->name = dump_string(dump, "%s", dir);
    request_copy(&dump->request, request);
    sources_init(&dump->sources, dump->dir, dump->request.directory);
    if (!dir_make_all(dir, error))
        return false;
    dump_start_using(dump);
    char *build = dump_path(dump, "build");
    bool ok = (dir_is_empty(dir) ? dump_save(dump, error) : clear_earlier_dump(dump, error)) &&
              dir_make_all(build, error);
    free(build);
    return ok;
}
