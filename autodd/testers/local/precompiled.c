#include "autodd/testers/local/precompiled.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/regex.h"

#define INCLUDE "#[ \\t]*include[ \\t]*<[^>\\n]+>"

bool precompiled_list_includes(const struct source *file, bool all, struct strbuf *includes) {
    struct regex *leading = regex_compile("\\A(?:\\s++|//.*+|(?s:/\\*.*?\\*/)|" INCLUDE ")*+", NULL),
                 *include = regex_compile("(?s:/\\*.*?\\*/)(*SKIP)(*F)|//.*+(*SKIP)(*F)|" INCLUDE, NULL);
    struct regex_span match;
    size_t leading_len = regex_search(leading, file->text, file->len, &match, 1) ? match.len : 0, at = 0;
    while (regex_search_from(include, file->text, all ? file->len : leading_len, at, &match, 1)) {
        strbuf_addf(includes, "%.*s\n", (int)match.len, match.start);
        at = (size_t)(match.start - file->text) + match.len;
    }
    regex_free(include);
    regex_free(leading);
    return at > leading_len;
}

uint64_t precompiled_key(const struct strbuf *includes) {
    return XXH3_64bits(includes->data, includes->len) | 1;
}

struct precompiled precompiled_at(const char *dir, uint64_t key) {
    return (struct precompiled){xformat("%s/clang/%" PRIx64 ".cu", dir, key),
                                xformat("%s/clang/%" PRIx64 ".pch", dir, key)};
}

void precompiled_release(struct precompiled *header) {
    free(header->source);
    free(header->header);
}

bool precompiled_claim(const struct precompiled *header, const struct strbuf *text) {
    int fd = open(header->source, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = fd_write_all(fd, strbuf_text(text), text->len);
    close(fd);
    return written;
}

// Instantiating its templates here saves half of each check. clang gives the header its name once it is
// whole.
void precompiled_add_making(const struct precompiled *header, struct strlist *clang) {
    strlist_split_shell(clang, "-fpch-instantiate-templates -Xclang -emit-pch -Xclang -o -Xclang", NULL);
    strlist_add(clang, header->header);
    strlist_add(clang, header->source);
}

// The last one counts, and brings in any that it was made with.
bool precompiled_add_use(const struct precompiled *header, struct strlist *clang) {
    if (!file_exists(header->header))
        return false;
    strlist_add(clang, "-include-pch");
    strlist_add(clang, header->header);
    return true;
}

void precompiled_remove(const char *dir, uint64_t key) {
    struct precompiled header = precompiled_at(dir, key);
    unlink(header.header);
    unlink(header.source);
    precompiled_release(&header);
}
