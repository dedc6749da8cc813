#include "replay/bundle/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/cli.h"
#include "replay/bundle/manifest.h"

enum { BLOB_ALIGNMENT = 64 };

static void note_failure(struct bundle_writer *writer, bool succeeded) {
    if (!succeeded && !writer->failure)
        writer->failure = errno;
}

static void start_blob(struct bundle_writer *writer) {
    writer->blob_start = writer->end = (writer->end + BLOB_ALIGNMENT - 1) / BLOB_ALIGNMENT * BLOB_ALIGNMENT;
    note_failure(writer, lseek(writer->fd, (off_t)writer->end, SEEK_SET) >= 0);
    XXH3_64bits_reset(writer->checksum);
}

void writer_open(struct bundle_writer *writer, const char *path) {
    *writer = (struct bundle_writer){
        .path = file_resolve(path), .end = sizeof(struct bundle_preamble), .checksum = XXH3_createState()};
    writer->draft = file_draft_name(writer->path);
    writer->fd = open(writer->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    note_failure(writer, writer->fd >= 0);
    start_blob(writer);
}

void writer_add(struct bundle_writer *writer, const void *bytes, size_t size) {
    note_failure(writer, writer->failure || fd_write_all(writer->fd, bytes, size));
    XXH3_64bits_update(writer->checksum, bytes, size);
    writer->end += size;
}

struct blob writer_end_blob(struct bundle_writer *writer) {
    struct blob blob = {NULL, writer->end - writer->blob_start, writer->blob_start,
                        XXH3_64bits_digest(writer->checksum)};
    start_blob(writer);
    return blob;
}

static json_t *hex_json(uint64_t value) {
    return json_sprintf("%#" PRIx64, value);
}

static json_t *blob_json(struct bundle_writer *writer, struct blob blob) {
    if (blob.data) {
        writer_add(writer, blob.data, blob.size);
        blob = writer_end_blob(writer);
    }
    return json_pack("{sI sI so}", "offset", (json_int_t)blob.offset, "size", (json_int_t)blob.size, "xxh3",
                     hex_json(blob.checksum));
}

static json_t *record_json(struct bundle_writer *writer, const struct field *fields, const char *record);

static json_t *value_json(struct bundle_writer *writer, const struct field *field, const void *value) {
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)value);
    case FIELD_UNSIGNED:
        return json_integer(*(const unsigned *)value);
    case FIELD_NUMBER:
        return json_integer(*(const json_int_t *)value);
    case FIELD_ADDRESS:
        return hex_json(*(const uint64_t *)value);
    case FIELD_TEXT:
        return cli_json_string(*(const char *const *)value);
    case FIELD_BLOB:
        return blob_json(writer, *(const struct blob *)value);
    default:
        return record_json(writer, field->record, value);
    }
}

static bool is_left_out(const struct field *field, const char *value) {
    if (field->count == FIELD_LIST)
        return !((const struct any_vec *)value)->len;
    if (field->type == FIELD_BLOB)
        return !((const struct blob *)value)->size;
    size_t size = field->item_size * (field->count ? field->count : 1);
    return !value[0] && memcmp(value, value + 1, size - 1) == 0;
}

static json_t *field_json(struct bundle_writer *writer, const struct field *field, const char *value) {
    if (!field->count)
        return value_json(writer, field, value);
    struct any_vec list = {(char *)value, field->count, 0};
    if (field->count == FIELD_LIST)
        memcpy(&list, value, sizeof list);
    json_t *array = json_array();
    for (size_t i = 0; i < list.len; i++)
        json_array_append_new(array, value_json(writer, field, list.items + i * field->item_size));
    return array;
}

static json_t *record_json(struct bundle_writer *writer, const struct field *fields, const char *record) {
    json_t *object = json_object();
    for (const struct field *field = fields; field->name; field++)
        if (!is_left_out(field, record + field->offset))
            json_object_set_new(object, field->name, field_json(writer, field, record + field->offset));
    return object;
}

void writer_abandon(struct bundle_writer *writer) {
    if (writer->fd >= 0)
        close(writer->fd);
    unlink(writer->draft);
    XXH3_freeState(writer->checksum);
    free(writer->draft);
    free(writer->path);
}

bool writer_finish(struct bundle_writer *writer, const struct bundle *bundle, struct error *error) {
    json_t *json = record_json(writer, bundle_fields, (const char *)bundle);
    char *text = json_dumps(json, JSON_COMPACT);
    writer_add(writer, text, strlen(text));
    struct blob manifest = writer_end_blob(writer);
    free(text);
    json_decref(json);

    struct bundle_preamble preamble = {BUNDLE_MAGIC, BUNDLE_VERSION, manifest.offset, manifest.size,
                                       manifest.checksum};
    note_failure(writer, pwrite(writer->fd, &preamble, sizeof preamble, 0) == sizeof preamble);
    note_failure(writer, close(writer->fd) == 0);
    writer->fd = -1;
    note_failure(writer, writer->failure || rename(writer->draft, writer->path) == 0);
    errno = writer->failure;
    bool written = !writer->failure || error_set_errno(error, "cannot write %s", writer->path);
    writer_abandon(writer);
    return written;
}

bool bundle_write(const struct bundle *bundle, const char *path, struct error *error) {
    struct bundle_writer writer;
    writer_open(&writer, path);
    return writer_finish(&writer, bundle, error);
}
