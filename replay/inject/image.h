// What the driver is given to load: a cubin or PTX, with no length beside it. The auditor, which links with
// nothing, files a compilation under the same key as the injected library gives to its result.
#pragma once

#include <elf.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// Of the session's folder and a key. The file holds pairs of strings, each ended by a NUL: "source" and the
// text, "option" and a word, "name" and a name expression, or "header:NAME" and the text.
#define COMPILATION_PATH "%s/nvrtc-%016" PRIx64

static inline bool image_is_cubin(const char *image) {
    return strncmp(image, ELFMAG, SELFMAG) == 0;
}

static inline uint64_t image_key(const char *image) {
    if (!image_is_cubin(image))
        return XXH3_64bits(image, strlen(image));
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return XXH3_64bits(image, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
}
