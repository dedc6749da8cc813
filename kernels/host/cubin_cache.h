// Compiled kernels on disk, in $KERF_CACHE_DIR, else $XDG_CACHE_HOME/kerf, else ~/.cache/kerf.
// Entries are written atomically and carry a checksum, so processes may share the folder, and a damaged entry
// counts as missing.
#pragma once

#include "common/base/strbuf.h"

struct cubin {
    struct strbuf code;
    struct strbuf log; // what ptxas said
};

void cubin_release(struct cubin *cubin);

// The caller frees the path. NULL when there is no home folder.
char *cubin_cache_dir(void);
// `inputs` is everything that decides the compiler's output.
bool cubin_cache_load(const struct strbuf *inputs, struct cubin *cubin);
bool cubin_cache_store(const struct strbuf *inputs, const struct cubin *cubin, struct error *error);
