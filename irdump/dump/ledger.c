#include "irdump/dump/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/strmap.h"
#include "common/base/vec.h"
#include "irdump/text/scan.h"

// The size of a file that a tool was writing when the run ended: whatever it holds is irdump's.
enum { UNFINISHED = -1 };

struct entry {
    const char *file;
    int64_t size;
    uint64_t hash;
};

struct ledger {
    struct strbuf text;
    VEC(struct entry) entries;
    struct strmap index;
};

static bool read_entry(char *line, struct entry *entry) {
    entry->size = strtoll(line, &line, 10);
    entry->hash = strtoull(line, &line, 16);
    return (entry->file = skip_prefix(line, "\t"));
}

static void load(struct ledger *ledger, const char *dir) {
    *ledger = (struct ledger){.index.borrows_keys = true};
    char *path = path_join(dir, LEDGER_FILE);
    file_read(path, &ledger->text, NULL);
    free(path);
    char *cursor = ledger->text.data;
    for (char *line; (line = scan_line(&cursor));) {
        struct entry entry;
        if (!read_entry(line, &entry))
            continue;
        size_t at = strmap_number(&ledger->index, entry.file, strlen(entry.file));
        if (at == ledger->entries.len)
            vec_push(&ledger->entries, entry);
        ledger->entries.items[at] = entry;
    }
}

static void release(struct ledger *ledger) {
    strmap_release(&ledger->index);
    vec_release(&ledger->entries);
    strbuf_release(&ledger->text);
}

static bool append(const char *dir, struct entry entry, struct error *error) {
    char *path = path_join(dir, LEDGER_FILE);
    char *line = xformat("%" PRId64 "\t%016" PRIx64 "\t%s\n", entry.size, entry.hash, entry.file);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    bool ok =
        (fd >= 0 && fd_write_all(fd, line, strlen(line))) || error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    free(line);
    free(path);
    return ok;
}

static enum file_state compare(const struct entry *entry, const void *bytes, size_t len) {
    if (entry->size == UNFINISHED || (int64_t)len < entry->size)
        return FILE_CUT_SHORT;
    return (int64_t)len == entry->size && XXH3_64bits(bytes, len) == entry->hash ? FILE_INTACT : FILE_EDITED;
}

static enum file_state compare_file(const struct entry *entry, const char *path) {
    struct mapped_file map;
    if (!file_map(path, &map, NULL))
        return FILE_CUT_SHORT;
    enum file_state state = compare(entry, map.data, map.size);
    file_unmap(&map);
    return state;
}

// Without reading every line, since a cache's dump has thousands. The entry's name is not kept.
static bool find(const char *dir, const char *file, struct entry *entry) {
    char *path = path_join(dir, LEDGER_FILE), *ending = xformat("\t%s\n", file), *last = NULL;
    struct strbuf text = {0};
    file_read(path, &text, NULL);
    for (char *at = text.data; at && (at = strstr(at, ending)); at++)
        last = at;
    while (last > text.data && last[-1] != '\n')
        last--;
    if (last)
        read_entry(last, entry);
    bool found = last;
    entry->file = NULL;
    strbuf_release(&text);
    free(ending);
    free(path);
    return found;
}

enum file_state ledger_judge(const char *dir, const char *file, const void *bytes, size_t len) {
    struct entry entry;
    return find(dir, file, &entry) ? compare(&entry, bytes, len) : FILE_UNLISTED;
}

enum file_state ledger_judge_file(const char *dir, const char *file) {
    struct entry entry;
    char *path = path_join(dir, file);
    enum file_state state = find(dir, file, &entry) ? compare_file(&entry, path) : FILE_UNLISTED;
    free(path);
    return state;
}

// An edit may have shortened a file, so only one that is intact or was never finished may go.
static bool is_disposable(const struct entry *entry, const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           (entry->size == UNFINISHED || compare_file(entry, path) == FILE_INTACT);
}

static bool is_present(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0;
}

static bool set_aside(const char *path, struct error *error) {
    char *kept = xformat("%s.kept", path);
    for (int i = 2; is_present(kept); i++) {
        free(kept);
        kept = xformat("%s.kept%d", path, i);
    }
    bool ok = rename(path, kept) == 0 || error_set_errno(error, "cannot rename %s", path);
    if (ok)
        cli_warning("%s is not as irdump wrote it, so it is kept as %s", path, path_basename(kept));
    free(kept);
    return ok;
}

bool ledger_expect(const char *dir, const char *file, struct error *error) {
    char *path = path_join(dir, file), *folder = path_dirname(path);
    struct entry entry;
    bool is_free = !is_present(path) || (find(dir, file, &entry) && is_disposable(&entry, path));
    bool ok = dir_make_all(folder, error) && (is_free || set_aside(path, error)) &&
              append(dir, (struct entry){file, UNFINISHED, 0}, error);
    free(folder);
    free(path);
    return ok;
}

static bool holds_bytes(const char *path, const void *bytes, size_t len) {
    return compare_file(&(struct entry){NULL, (int64_t)len, XXH3_64bits(bytes, len)}, path) == FILE_INTACT;
}

bool ledger_write(const char *dir, const char *file, const void *bytes, size_t len, struct error *error) {
    char *path = path_join(dir, file);
    // Another run may have just made the same stage, and a third be reading it.
    bool ok = (file_exists(path) && holds_bytes(path, bytes, len)) ||
              (ledger_expect(dir, file, error) && file_write_atomic(path, bytes, len, error));
    free(path);
    return ok && append(dir, (struct entry){file, (int64_t)len, XXH3_64bits(bytes, len)}, error);
}

bool ledger_adopt(const char *dir, const char *file, struct error *error) {
    char *path = path_join(dir, file);
    struct mapped_file map;
    bool ok = file_map(path, &map, error);
    if (ok) {
        ok = append(dir, (struct entry){file, (int64_t)map.size, XXH3_64bits(map.data, map.size)}, error);
        file_unmap(&map);
    }
    free(path);
    return ok;
}

void ledger_list(const char *dir, struct strlist *files) {
    struct ledger ledger;
    load(&ledger, dir);
    for (size_t i = 0; i < ledger.entries.len; i++)
        strlist_add(files, ledger.entries.items[i].file);
    release(&ledger);
}

static bool clear_entry(const char *real_dir, const struct entry *entry, struct error *error) {
    char *path = path_join(real_dir, entry->file), *folder = path_dirname(path),
         *real = realpath(folder, NULL);
    // Neither a mailed ledger nor a link in the dump may lead to files elsewhere.
    bool is_inside = real && path_is_within(real, real_dir);
    bool ok = true;
    if (is_inside && is_disposable(entry, path))
        ok = unlink(path) == 0 || error_set_errno(error, "cannot remove %s", path);
    else if (is_inside && is_present(path) && !dir_exists(path))
        ok = set_aside(path, error);
    while (is_inside && path_is_inside(real, real_dir) && rmdir(real) == 0)
        real[path_basename(real) - real - 1] = '\0';
    free(real);
    free(folder);
    free(path);
    return ok;
}

bool ledger_clear(const char *dir, struct error *error) {
    struct ledger ledger;
    load(&ledger, dir);
    char *real_dir = file_resolve(dir), *path = path_join(dir, LEDGER_FILE);
    bool ok = true;
    for (size_t i = 0; ok && i < ledger.entries.len; i++)
        ok = clear_entry(real_dir, &ledger.entries.items[i], error);
    if (ok)
        unlink(path);
    free(path);
    free(real_dir);
    release(&ledger);
    return ok;
}
