#include "autodd/testers/local/kernel_caches.h"

#include "common/base/alloc.h"

void kernel_caches_redirect(const struct sandbox *sandbox, struct strlist *env) {
    static const char *const swept[] = {
        "TRITON_CACHE_DIR", "TILELANG_CACHE_DIR", "TILELANG_TMP_DIR",   "TORCHINDUCTOR_CACHE_DIR",
        "CUPY_CACHE_DIR",   "NUMBA_CACHE_DIR",    "CUTE_DSL_CACHE_DIR", "WARP_CACHE_PATH",
    };
    for (size_t i = 0; i < COUNT_OF(swept); i++)
        strlist_add_owned(env, xformat("%s=%s/%s", swept[i], sandbox->scratch, swept[i]));
    // An extension takes a minute to build, and ninja rebuilds one that has changed, so these stay.
    strlist_add_owned(env, xformat("TORCH_EXTENSIONS_DIR=%s.extensions", sandbox->root));
    // Python takes a module of the same size and second for unchanged.
    strlist_add(env, "PYTHONDONTWRITEBYTECODE=1");
}
