// What a bundle's reader and writer share: the file's first bytes, and one table of the manifest's fields.
#pragma once

#include <stddef.h>

#include "replay/bundle/bundle.h"

#define BUNDLE_MAGIC "\x89KERF\r\n\x1a"

struct bundle_preamble {
    char magic[8];
    uint64_t version, manifest_offset, manifest_size, manifest_checksum;
};

enum field_type {
    FIELD_BOOL,
    FIELD_UNSIGNED,
    FIELD_NUMBER,
    FIELD_ADDRESS,
    FIELD_TEXT,
    FIELD_BLOB,
    FIELD_RECORD
};

// A field that is all zeros is left out of the manifest. A table ends with a NULL name.
struct field {
    const char *name;
    enum field_type type;
    size_t offset, item_size;
    size_t count; // of an array; 0 for one value, and FIELD_LIST for a VEC
    const struct field *record;
};

#define FIELD_LIST SIZE_MAX

// Any VEC has this layout.
struct any_vec {
    char *items;
    size_t len, capacity;
};

extern const struct field bundle_fields[];
