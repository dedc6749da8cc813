// A zip archive in memory. An entry that is not compressed is used where it lies.
#pragma once

#include <stdint.h>

#include "common/base/file.h"
#include "common/base/progress.h"

struct archive;

bool archive_has_magic(const struct mapped_file *map);
// Refuses an archive whose sizes cannot be true. `progress` may be NULL.
struct archive *archive_open(const struct mapped_file *map, struct progress *progress, struct error *error);
void archive_close(struct archive *archive);

int64_t archive_count(const struct archive *archive);
const char *archive_name(const struct archive *archive, int64_t entry);
// -1 if there is none.
int64_t archive_find(const struct archive *archive, const char *name);

enum entry_kind { ENTRY_DESCRIPTION, ENTRY_ELEMENTS };

// The bytes last until another entry is read. The checksum is tested, except that of uncompressed elements in
// a large archive, which would take several times as long as comparing them.
bool archive_read(struct archive *archive, int64_t entry, enum entry_kind kind, struct mapped_file *bytes,
                  struct error *error);
