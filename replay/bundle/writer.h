// Writes a bundle whose data is too large to hold in memory. Nothing shows at the path before the end.
//
//     writer_open(&writer, path);
//     writer_add(&writer, chunk, size) ...;  buffer.after = writer_end_blob(&writer);
//     ok = writer_finish(&writer, &bundle, error);
//
// After a failure the other calls do nothing, and writer_finish() reports it.
#pragma once

#include <xxhash.h>

#include "replay/bundle/bundle.h"

struct bundle_writer {
    char *path, *draft;
    int fd, failure; // an errno
    uint64_t blob_start, end;
    XXH3_state_t *checksum;
};

void writer_open(struct bundle_writer *writer, const char *path);
void writer_add(struct bundle_writer *writer, const void *bytes, size_t size);
struct blob writer_end_blob(struct bundle_writer *writer);
// Adds the blobs that are in memory, and the manifest. Either of these releases the writer.
bool writer_finish(struct bundle_writer *writer, const struct bundle *bundle, struct error *error);
void writer_abandon(struct bundle_writer *writer);
