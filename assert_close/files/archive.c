#include "assert_close/files/archive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zip.h>

#include "common/base/alloc.h"
#include "common/base/machine.h"
#include "common/base/str.h"

enum { BEST_DEFLATE_RATIO = 1032, LARGE_ARCHIVE = 32 << 20, PIECE = 1 << 16 };

struct archive {
    struct mapped_file map;
    size_t cursor; // of libzip, in `map`
    zip_error_t source_error;
    zip_t *zip;
    struct progress *progress;
    int64_t last_entry;
    struct mapped_file last_bytes;
    char *unpacked;
};

bool archive_has_magic(const struct mapped_file *map) {
    return bytes_start_with(map->data, map->size, "PK\3\4") ||
           bytes_start_with(map->data, map->size, "PK\5\6");
}

// libzip does not tell where an entry's data starts, but a source of our own sees where it reads.
static zip_int64_t serve(void *context, void *data, zip_uint64_t len, zip_source_cmd_t command) {
    struct archive *archive = context;
    zip_int64_t place;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        len = len < archive->map.size - archive->cursor ? len : archive->map.size - archive->cursor;
        memcpy(data, archive->map.data + archive->cursor, len);
        archive->cursor += len;
        return (zip_int64_t)len;
    case ZIP_SOURCE_SEEK:
        place = zip_source_seek_compute_offset(archive->cursor, archive->map.size, data, len,
                                               &archive->source_error);
        archive->cursor = place < 0 ? archive->cursor : (size_t)place;
        return place < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)archive->cursor;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = archive->map.size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&archive->source_error, data, len);
    default:
        return 0;
    }
}

static zip_stat_t stat_of(const struct archive *archive, int64_t entry) {
    zip_stat_t status;
    zip_stat_init(&status);
    zip_stat_index(archive->zip, (zip_uint64_t)entry, 0, &status);
    return status;
}

static bool check_entry(const zip_stat_t *entry, uint64_t room, uint64_t memory, struct error *error) {
    if (entry->encryption_method != ZIP_EM_NONE)
        return error_set(error, "is encrypted");
    bool is_stored = entry->comp_method == ZIP_CM_STORE;
    if (!is_stored && entry->comp_method != ZIP_CM_DEFLATE)
        return error_set(error, "is compressed by another method than deflate");
    if (entry->comp_size > room || entry->size > entry->comp_size * (is_stored ? 1 : BEST_DEFLATE_RATIO))
        return error_set(error, "claims a size of %" PRIu64 " bytes, more than the archive can hold",
                         entry->size > entry->comp_size ? entry->size : entry->comp_size);
    if (!is_stored && entry->size > memory / 4)
        return error_set(error,
                         "unpacks to a size of %" PRIu64 " bytes, over a quarter of this machine's memory: "
                         "save it without compression",
                         entry->size);
    return true;
}

static bool check_entries(const struct archive *archive, struct error *error) {
    uint64_t room = archive->map.size, memory = machine_memory();
    for (int64_t i = 0; i < archive_count(archive); i++) {
        zip_stat_t entry = stat_of(archive, i);
        struct error cause;
        if (!check_entry(&entry, room, memory, &cause))
            return error_set(error, "its entry '%s' %s", archive_name(archive, i), cause.message);
        room -= entry.comp_size;
    }
    return true;
}

struct archive *archive_open(const struct mapped_file *map, struct progress *progress, struct error *error) {
    struct archive *archive = xmalloc(sizeof *archive);
    *archive = (struct archive){.map = *map, .progress = progress, .last_entry = -1};
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = zip_source_function_create(serve, archive, &problem);
    archive->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
    if (!archive->zip) {
        zip_source_free(source);
        if (zip_error_code_zip(&problem) == ZIP_ER_NOZIP)
            error_set(error,
                      "it is a zip archive that is cut off or damaged: the directory at its end is missing");
        else
            error_set(error, "it is a damaged zip archive: %s", zip_error_strerror(&problem));
    }
    zip_error_fini(&problem);
    if (archive->zip && check_entries(archive, error))
        return archive;
    archive_close(archive);
    return NULL;
}

void archive_close(struct archive *archive) {
    zip_discard(archive->zip);
    free(archive->unpacked);
    free(archive);
}

int64_t archive_count(const struct archive *archive) {
    return zip_get_num_entries(archive->zip, 0);
}

const char *archive_name(const struct archive *archive, int64_t entry) {
    const char *name = zip_get_name(archive->zip, (zip_uint64_t)entry, 0);
    return name ? name : "";
}

int64_t archive_find(const struct archive *archive, const char *name) {
    return zip_name_locate(archive->zip, name, 0);
}

// Reads from `done` to the end, where libzip tests the checksum. `to` may be NULL.
static bool read_rest(struct archive *archive, zip_file_t *file, const zip_stat_t *entry, uint64_t done,
                      char *to, struct error *error) {
    char piece[PIECE];
    zip_int64_t got;
    while ((got = zip_fread(file, piece, sizeof piece)) > 0 && (uint64_t)got <= entry->size - done) {
        if (to)
            memcpy(to + done, piece, (size_t)got);
        done += (uint64_t)got;
        if (to && archive->progress)
            progress_update(archive->progress, "unpacking %s: %" PRIu64 "%%", entry->name,
                            100 * done / entry->size);
    }
    if (got < 0)
        return error_set(error, "%s", zip_file_strerror(file));
    return (!got && done == entry->size) || error_set(error, "it does not have the size that it claims");
}

static bool locate(struct archive *archive, zip_file_t *file, const zip_stat_t *entry, enum entry_kind kind,
                   struct error *error) {
    char first;
    if (zip_fread(file, &first, 1) != 1 || entry->size - 1 > archive->map.size - archive->cursor)
        return error_set(error, "it is cut off");
    archive->last_bytes.data = archive->map.data + archive->cursor - 1;
    bool is_large = archive->map.size > LARGE_ARCHIVE && kind == ENTRY_ELEMENTS;
    // PyTorch can be told to leave the checksums 0.
    return is_large || !entry->crc || read_rest(archive, file, entry, 1, NULL, error);
}

static bool unpack(struct archive *archive, zip_file_t *file, const zip_stat_t *entry, struct error *error) {
    archive->last_bytes.data = archive->unpacked = malloc(entry->size + 1);
    if (!archive->unpacked)
        return error_set(error, "there is no memory for its %" PRIu64 " bytes", entry->size);
    return read_rest(archive, file, entry, 0, archive->unpacked, error);
}

static bool read_anew(struct archive *archive, int64_t index, enum entry_kind kind, struct error *error) {
    free(archive->unpacked);
    archive->unpacked = NULL;
    zip_stat_t entry = stat_of(archive, index);
    archive->last_bytes.size = entry.size;
    zip_file_t *file = zip_fopen_index(archive->zip, (zip_uint64_t)index, 0);
    if (!file)
        return error_set(error, "%s", zip_strerror(archive->zip));
    bool read = entry.comp_method == ZIP_CM_STORE && entry.size ? locate(archive, file, &entry, kind, error)
                                                                : unpack(archive, file, &entry, error);
    zip_fclose(file);
    return read;
}

bool archive_read(struct archive *archive, int64_t entry, enum entry_kind kind, struct mapped_file *bytes,
                  struct error *error) {
    if (entry != archive->last_entry)
        archive->last_entry = read_anew(archive, entry, kind, error) ? entry : -1;
    *bytes = archive->last_bytes;
    return archive->last_entry >= 0 ||
           error_prefix(error, "its entry '%s' is damaged", archive_name(archive, entry));
}
