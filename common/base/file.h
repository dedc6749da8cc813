// Whole files and folders. Every error names the path.
#pragma once

#include <sys/uio.h>

#include "common/base/strlist.h"

bool file_exists(const char *path); // of any kind
bool file_is_regular(const char *path);
bool dir_exists(const char *path);
// Whether both paths lead to one existing file. NULL leads nowhere.
bool file_is_same(const char *a, const char *b);
// The absolute path, free of links, of the file that writing to `path` would change or make. The caller frees
// it.
char *file_resolve(const char *path);

// The same, but a link that `path` itself names is not followed.
char *file_place(const char *path);

// Appends the contents to `out`.
bool file_read(const char *path, struct strbuf *out, struct error *error);
// The same for text that an editor may have saved: drops a byte order mark, and ends every line with \n
// alone.
bool file_read_text(const char *path, struct strbuf *out, struct error *error);
bool file_write(const char *path, const void *bytes, size_t len, struct error *error);
// Readers see the old contents or the new, whenever this fails or the process dies.
// A device or a pipe is written in place.
bool file_write_atomic(const char *path, const void *bytes, size_t len, struct error *error);
// The same for contents that lie in several pieces.
bool file_write_pieces_atomic(const char *path, const struct iovec *pieces, size_t count,
                              struct error *error);
// A new name beside `path`, to write under before renaming. The caller frees it.
char *file_draft_name(const char *path);
// A PCRE for what that adds.
#define FILE_DRAFT_ENDING "\\.\\d+-\\d+-\\d+\\.tmp$"
// Retries after signals and short writes; on failure errno says why.
bool fd_write_all(int fd, const void *bytes, size_t len);

// Adds the paths that match a shell pattern, the highest version number first.
void file_glob_newest_first(const char *pattern, struct strlist *paths);

bool dir_make_all(const char *path, struct error *error);
// A new private folder under $TMPDIR. The caller frees the absolute path.
char *dir_make_temp(const char *prefix, struct error *error);
// The same under `parent`, unless that is NULL.
char *dir_make_temp_in(const char *parent, const char *prefix, struct error *error);
// Does not follow links. Returns whether everything went.
bool dir_remove_tree(const char *path);

// A whole file mapped read-only. An empty file has size 0 and a valid pointer.
struct mapped_file {
    const char *data;
    size_t size;
};

bool file_map(const char *path, struct mapped_file *map, struct error *error);
void file_unmap(struct mapped_file *map);
