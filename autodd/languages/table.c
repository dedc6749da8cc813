#include "autodd/languages/table.h"

#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/ptx/ptx.h"
#include "autodd/languages/python/python.h"
#include "autodd/languages/ssa/ssa.h"
#include "autodd/languages/text/text.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

const struct language *const languages[] = {
    &cuda_language, &ptx_language, &python_language, &llvm_language, &mlir_language, &text_language,
};
const size_t language_count = COUNT_OF(languages);
const struct language *const language_of_last_resort = &text_language;

const struct language *language_named(const char *name, struct error *error) {
    struct strbuf known = {0};
    const struct language *found = NULL;
    for (size_t i = 0; i < language_count; i++) {
        found = str_equal(languages[i]->name, name) ? languages[i] : found;
        strbuf_addf(&known, "%s%s", i ? ", " : "", languages[i]->name);
    }
    if (!found)
        error_set(error, "there is no language '%s': choose among %s", name, known.data);
    strbuf_release(&known);
    return found;
}

const struct language *language_of_path(const char *path) {
    for (size_t i = 0; i < language_count; i++)
        if (languages[i]->extensions && path_extension_is_among(path, languages[i]->extensions))
            return languages[i];
    return NULL;
}
