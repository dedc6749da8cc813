// How clang and libclang are set up to read the CUDA that a user's command compiles.
#pragma once

#include "common/toolchain/compiler_command.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/libclang.h"

enum clang_reading {
    CLANG_READS_CUDA,
    CLANG_READS_CXX,      // as C++ with nvcc's macros, so that host and device code make one tree
    CLANG_READS_BARE_CXX, // without the toolkit's headers, for a text that holds them already
};

// What the command says of the source's meaning. A zeroed one has no flags and no toolkit.
struct clang_setup {
    struct strlist source_flags; // -I, -D and -std, in clang's spelling
    struct cuda_toolkit toolkit; // the command's own
    bool has_version_macros;     // its compiler defines __CUDACC_VER_MAJOR__ and the like
};

// False when there is no toolkit; CLANG_READS_CXX then does without. Release the setup either way.
bool clang_setup_init(struct clang_setup *setup, const struct compiler_command *command, struct error *error);
void clang_setup_release(struct clang_setup *setup);

// The newest clang++ on PATH. The caller frees it.
char *clang_find(struct error *error);
// Adds the flags for that program, and writes the headers that they refer to in `dir`.
bool clang_setup_add_flags(const struct clang_setup *setup, enum clang_reading reading, const char *dir,
                           struct strlist *flags, struct error *error);

struct clang_source {
    const char *name;
    const struct strbuf *text;
    const char *arch;         // for CLANG_READS_CUDA, which reads the device's side: "sm_90a"
    const char *prelude;      // comes before all else; may be NULL
    const char *const *flags; // more of them, ending with NULL; may be NULL
};

// Opens libclang, so only for a child process. Returns the translation unit, with whatever errors it has.
void *clang_setup_parse(const struct clang_setup *setup, enum clang_reading reading,
                        const struct clang_source *source, struct libclang *clang, struct error *error);
