#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "replay/bundle/manifest.h"

enum { MOST_ARGUMENT_BYTES = 1 << 16 };
#define ADDRESS_LIMIT (UINT64_C(1) << 63)

bool bundle_is_one(const char *path) {
    char magic[sizeof BUNDLE_MAGIC - 1];
    FILE *file = file_is_regular(path) ? fopen(path, "rbe") : NULL;
    bool is = file && fread(magic, sizeof magic, 1, file) && memcmp(magic, BUNDLE_MAGIC, sizeof magic) == 0;
    if (file)
        fclose(file);
    return is;
}

static bool fits(uint64_t offset, uint64_t size, uint64_t room) {
    return offset <= room && size <= room - offset;
}

static bool find_blob(const struct mapped_file *file, struct blob *blob, const char *name,
                      struct error *error) {
    if (!fits(blob->offset, blob->size, file->size))
        return error_set(error, "it is cut short");
    blob->data = file->data + blob->offset;
    return XXH3_64bits(blob->data, blob->size) == blob->checksum ||
           error_set(error, "the checksum of its \"%s\" is wrong", name);
}

static bool read_hex(const json_t *json, uint64_t *value) {
    char *end = NULL;
    if (json_is_string(json))
        *value = strtoull(json_string_value(json), &end, 16);
    return end && !*end;
}

static bool read_number(const json_t *json, uint64_t *value) {
    *value = (uint64_t)json_integer_value(json);
    return json_is_integer(json);
}

static bool read_record(struct bundle *bundle, const struct field *fields, const json_t *json, char *record,
                        struct error *error);

static bool read_plain(struct bundle *bundle, const struct field *field, const json_t *json, void *value) {
    struct blob *blob = value;
    uint64_t number;
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json);
    case FIELD_UNSIGNED:
        *(unsigned *)value = (unsigned)json_integer_value(json);
        return read_number(json, &number) && number <= UINT_MAX;
    case FIELD_NUMBER:
        return read_number(json, value);
    case FIELD_ADDRESS:
        return read_hex(json, value);
    case FIELD_TEXT:
        return (*(const char **)value = bundle_copy_text(bundle, json_string_value(json)));
    case FIELD_BLOB:
        return read_number(json_object_get(json, "offset"), &blob->offset) &&
               read_number(json_object_get(json, "size"), &blob->size) &&
               read_hex(json_object_get(json, "xxh3"), &blob->checksum);
    default:
        return json_is_object(json);
    }
}

static bool read_value(struct bundle *bundle, const struct field *field, const json_t *json, void *value,
                       struct error *error) {
    if (!read_plain(bundle, field, json, value))
        return error_set(error, "its \"%s\" has the wrong type", field->name);
    if (field->type == FIELD_BLOB)
        return find_blob(&bundle->file, value, field->name, error);
    return field->type != FIELD_RECORD || read_record(bundle, field->record, json, value, error);
}

static bool read_field(struct bundle *bundle, const struct field *field, const json_t *json, char *value,
                       struct error *error) {
    if (!field->count)
        return read_value(bundle, field, json, value, error);
    size_t count = json_array_size(json);
    if (!json_is_array(json) || (field->count != FIELD_LIST && count != field->count))
        return error_set(error, "its \"%s\" is not a list of the right length", field->name);
    if (field->count == FIELD_LIST) {
        struct any_vec list = {xcalloc(count + 1, field->item_size), count, count + 1};
        memcpy(value, &list, sizeof list);
        value = list.items;
    }
    for (size_t i = 0; i < count; i++)
        if (!read_value(bundle, field, json_array_get(json, i), value + i * field->item_size, error))
            return false;
    return true;
}

static bool read_record(struct bundle *bundle, const struct field *fields, const json_t *json, char *record,
                        struct error *error) {
    for (const struct field *field = fields; field->name; field++) {
        const json_t *value = json_object_get(json, field->name);
        if (value && !read_field(bundle, field, value, record + field->offset, error))
            return false;
    }
    return true;
}

static bool buffer_is_sound(const struct bundle_buffer *buffer, uint64_t lowest_address) {
    uint64_t end = 0;
    for (size_t i = 0; i < buffer->pieces.len; i++) {
        const struct bundle_piece *piece = &buffer->pieces.items[i];
        if (piece->offset < end || !fits(piece->offset, piece->bytes.size, buffer->size))
            return false;
        end = piece->offset + piece->bytes.size;
    }
    return buffer->size && buffer->address >= lowest_address &&
           fits(buffer->address, buffer->size, ADDRESS_LIMIT) &&
           (!buffer->after.size || buffer->after.size == buffer->size);
}

static bool launch_is_sound(const struct bundle *bundle, const struct bundle_launch *launch) {
    uint64_t room = launch->arguments.size;
    for (size_t i = 0; i < launch->parameters.len; i++)
        if (!fits(launch->parameters.items[i].offset, launch->parameters.items[i].size, room))
            return false;
    for (size_t i = 0; i < launch->tensor_maps.len; i++) {
        const struct bundle_tensor_map *map = &launch->tensor_maps.items[i];
        if (!fits(map->offset, TENSOR_MAP_BYTES, room) || !map->rank || map->rank > TENSOR_MAP_RANK)
            return false;
    }
    return launch->kernel && launch->module < bundle->modules.len && room <= MOST_ARGUMENT_BYTES;
}

static bool check_parts(const struct bundle *bundle, struct error *error) {
    uint64_t end = 1;
    for (size_t i = 0; i < bundle->buffers.len; i++) {
        if (!buffer_is_sound(&bundle->buffers.items[i], end))
            return error_set(error, "the extents of its buffer %zu are impossible", i);
        end = bundle->buffers.items[i].address + bundle->buffers.items[i].size;
    }
    for (size_t i = 0; i < bundle->modules.len; i++)
        for (size_t j = 0; j < bundle->modules.items[i].headers.len; j++)
            if (!bundle->modules.items[i].headers.items[j].name)
                return error_set(error, "a header of its source has no name");
    for (size_t i = 0; i < bundle->launches.len; i++)
        if (!launch_is_sound(bundle, &bundle->launches.items[i]))
            return error_set(error, "its launch %zu refers to what it does not hold", i);
    if (bundle->fault && !bundle->fault_text)
        return error_set(error, "its fault has no text");
    return bundle->launches.len || error_set(error, "it holds no launch");
}

static bool read_manifest(struct bundle *bundle, const struct bundle_preamble *preamble,
                          struct error *error) {
    struct blob manifest = {NULL, preamble->manifest_size, preamble->manifest_offset,
                            preamble->manifest_checksum};
    if (!find_blob(&bundle->file, &manifest, "manifest", error))
        return false;
    json_error_t cause;
    json_t *json = json_loadb(manifest.data, manifest.size, 0, &cause);
    bool read = json ? read_record(bundle, bundle_fields, json, (char *)bundle, error)
                     : error_set(error, "its manifest is not JSON: %s", cause.text);
    json_decref(json);
    return read && check_parts(bundle, error);
}

bool bundle_read(struct bundle *bundle, const char *path, struct error *error) {
    struct bundle_preamble preamble;
    *bundle = (struct bundle){0};
    if (!file_map(path, &bundle->file, error))
        return false;
    if (bundle->file.size < sizeof preamble.magic ||
        memcmp(bundle->file.data, BUNDLE_MAGIC, sizeof preamble.magic) != 0)
        return error_set(error, "%s is not a bundle; `kerf-replay record` makes one", path);
    if (bundle->file.size < sizeof preamble)
        return error_set(error, "%s is damaged: it is cut short", path);
    memcpy(&preamble, bundle->file.data, sizeof preamble);
    if (preamble.version != BUNDLE_VERSION)
        return error_set(error, "%s is a bundle of format %llu, and this Kerf reads format %d", path,
                         (unsigned long long)preamble.version, BUNDLE_VERSION);
    return read_manifest(bundle, &preamble, error) || error_prefix(error, "%s is damaged", path);
}
