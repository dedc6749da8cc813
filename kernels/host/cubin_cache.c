#include "kernels/host/cubin_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"

// The code and then the log follow the header. The magic's last byte is the format's version.
struct entry_header {
    char magic[8];
    uint64_t code_bytes;
    uint64_t checksum; // of what follows, seeded with the inputs and code_bytes
};

static const char MAGIC[8] = {'k', 'e', 'r', 'f', 'b', 'i', 'n', '1'};

void cubin_release(struct cubin *cubin) {
    strbuf_release(&cubin->code);
    strbuf_release(&cubin->log);
}

char *cubin_cache_dir(void) {
    const char *chosen = getenv("KERF_CACHE_DIR"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (chosen && *chosen)
        return xstrdup(chosen);
    if (caches && *caches)
        return path_join(caches, "kerf");
    return home && *home ? path_join(home, ".cache/kerf") : NULL;
}

static char *entry_path(const char *dir, const struct strbuf *inputs) {
    XXH128_hash_t key = XXH3_128bits(inputs->data, inputs->len);
    return xformat("%s/%016" PRIx64 "%016" PRIx64 ".kernel", dir, key.high64, key.low64);
}

static uint64_t checksum(const struct strbuf *inputs, const struct strbuf *entry, uint64_t code_bytes) {
    size_t header = sizeof(struct entry_header);
    return XXH3_64bits_withSeed(entry->data + header, entry->len - header,
                                XXH3_64bits(inputs->data, inputs->len) + code_bytes);
}

static bool unpack(const struct strbuf *inputs, const struct strbuf *entry, struct cubin *cubin) {
    struct entry_header header;
    if (entry->len < sizeof header)
        return false;
    memcpy(&header, entry->data, sizeof header);
    size_t body_bytes = entry->len - sizeof header;
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 || header.code_bytes > body_bytes ||
        header.checksum != checksum(inputs, entry, header.code_bytes))
        return false;
    const char *body = entry->data + sizeof header;
    strbuf_add(&cubin->code, body, header.code_bytes);
    strbuf_add(&cubin->log, body + header.code_bytes, body_bytes - header.code_bytes);
    return true;
}

bool cubin_cache_load(const struct strbuf *inputs, struct cubin *cubin) {
    char *dir = cubin_cache_dir();
    if (!dir)
        return false;
    char *path = entry_path(dir, inputs);
    struct strbuf entry = {0};
    bool loaded = file_read(path, &entry, NULL) && unpack(inputs, &entry, cubin);
    strbuf_release(&entry);
    free(path);
    free(dir);
    return loaded;
}

bool cubin_cache_store(const struct strbuf *inputs, const struct cubin *cubin, struct error *error) {
    char *dir = cubin_cache_dir();
    if (!dir)
        return error_set(error, "there is no folder for the kernel cache: set KERF_CACHE_DIR");
    struct entry_header header = {.code_bytes = cubin->code.len};
    struct strbuf entry = {0};
    strbuf_add(&entry, &header, sizeof header);
    strbuf_add(&entry, cubin->code.data, cubin->code.len);
    strbuf_add(&entry, cubin->log.data, cubin->log.len);
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    header.checksum = checksum(inputs, &entry, header.code_bytes);
    memcpy(entry.data, &header, sizeof header);

    char *path = entry_path(dir, inputs);
    bool stored = dir_make_all(dir, error) && file_write_atomic(path, entry.data, entry.len, error);
    strbuf_release(&entry);
    free(path);
    free(dir);
    return stored;
}
