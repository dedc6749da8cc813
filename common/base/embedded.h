// Text files compiled into a program by kerf_embed() in cmake/Embed.cmake.
#pragma once

struct embedded_file {
    const char *name; // NULL ends a table
    const char *text;
};

// The text of the named file, or NULL.
const char *embedded_find(const struct embedded_file *table, const char *name);

#define EMBED_FILE(symbol, path)                                                                             \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection");               \
    extern __attribute__((visibility("hidden"))) const char(symbol)[]
