// From the command line to a request: which compiler, which flags, in which folder.
#pragma once

#include "irdump/dump/dump.h"

struct request_options {
    struct strlist words; // after "--": flags, or a whole command
    struct strlist archs; // used unless the words name an architecture
    const char *database; // compile_commands.json or its folder, or NULL
    bool nvrtc;
};

// Release the request either way.
bool request_make(struct request *request, const char *source, const struct request_options *options,
                  struct error *error);

// Whether a word names nvcc or clang, or a wrapper such as ccache that goes in front of them.
bool is_compiler_word(const char *word);
// The source file that a command compiles to an object, PTX or cubin, or NULL. `*output` may become NULL.
const char *command_source(const struct strlist *command, const char **output);

// For the compilers that irdump runs once for each architecture. `archs` may stay empty.
void request_split_archs(const struct request *request, struct strlist *archs, struct strlist *other_flags);
// Whether nvcc must be told that the source is CUDA.
bool request_lacks_language(const struct request *request);
// The command line with which autodd would shrink the source.
void request_add_autodd_command(const struct request *request, struct strbuf *out);
