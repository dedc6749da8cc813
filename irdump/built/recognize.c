#include "irdump/built/recognize.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/syntax/lexer.h"
#include "irdump/built/containers.h"
#include "irdump/built/profile.h"
#include "irdump/text/scan.h"
#include "replay/bundle/bundle.h"

bool folder_holds(const char *dir, const char *name) {
    char *path = path_join(dir, name);
    bool holds = file_exists(path);
    free(path);
    return holds;
}

// TileLang's folders have a manifest.json too.
static enum input_kind kind_of_folder(const char *dir) {
    if (folder_holds(dir, MANIFEST_FILE) && !folder_holds(dir, TILELANG_SOURCE))
        return INPUT_DUMP;
    return folder_holds(dir, "compile_commands.json") ? INPUT_BUILD : INPUT_CACHE;
}

static bool is_named_as_source(const char *path) {
    static const char *const extensions[] = {".cu", ".cuh", ".c",   ".cc", ".cpp", ".cxx",
                                             ".h",  ".hpp", ".hip", ".ii", ".ptx", ".cubin"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (path_has_extension(path, extensions[i]))
            return true;
    return false;
}

static bool starts_with_word(const struct mapped_file *text, const char *word) {
    struct lexer lexer = {.language = LANGUAGE_PTX, .at = text->data, .end = text->data + text->size};
    struct lexeme lexeme;
    while (lexer_next(&lexer, &lexeme))
        if (lexeme.kind != LEXEME_SPACE && lexeme.kind != LEXEME_COMMENT)
            return bytes_start_with(lexer.at - lexeme.len, lexeme.len, word);
    return false;
}

static bool holds_word(const struct mapped_file *text, const char *word) {
    return memmem(text->data, text->size, word, strlen(word));
}

static enum input_kind kind_of_file(const char *path, const struct mapped_file *file, bool compiles) {
    enum { SAMPLE_BYTES = 4096 };
    if (container_is_one(file->data, file->size))
        return path_has_extension(path, ".cubin") && container_is_cubin(file->data, file->size)
                   ? INPUT_SOURCE
                   : INPUT_BINARY;
    if (bundle_is_one(path))
        return INPUT_BUNDLE;
    if (profile_is_one(file->data, file->size))
        return INPUT_PROFILE;
    if (is_named_as_source(path))
        return INPUT_SOURCE;
    if (memchr(file->data, 0, file->size < SAMPLE_BYTES ? file->size : SAMPLE_BYTES))
        return INPUT_UNKNOWN;
    if (starts_with_word(file, "{") || path_has_extension(path, ".json"))
        return INPUT_BASELINE;
    if (starts_with_word(file, ".version"))
        return INPUT_BINARY;
    bool is_prose_or_python = path_has_extension(path, ".py") || path_has_extension(path, ".md");
    bool is_cuda =
        holds_word(file, "__global__") || holds_word(file, "__device__") || holds_word(file, "#include");
    return compiles || (is_cuda && !is_prose_or_python) ? INPUT_SOURCE : INPUT_UNKNOWN;
}

enum input_kind input_recognize(const char *path, bool compiles) {
    if (dir_exists(path))
        return kind_of_folder(path);
    struct mapped_file file;
    if (!file_map(path, &file, NULL)) // reading it as source says why
        return INPUT_SOURCE;
    enum input_kind kind = kind_of_file(path, &file, compiles);
    file_unmap(&file);
    return kind;
}

const char *input_trouble(const char *path) {
    int stage = *path_extension(path) ? str_index(artifact_names, STAGE_COUNT, path_extension(path) + 1) : -1;
    return path_has_extension(path, ".py") ? "is Python: run it with `irdump -- python FILE`, or name the "
                                             "cache that it leaves, such as ~/.triton/cache"
           : stage >= STAGE_TTIR           ? "is one stage of a Triton kernel: name its folder"
                                           : "is not GPU code in any form that irdump knows";
}

bool input_refuse(const char *path, const char *trouble, struct error *error) {
    return error_set(
        error,
        "%s %s\nirdump opens CUDA source, PTX, cubins, fat binaries, objects, libraries, programs, "
        "wheels, Triton and TileLang caches, bundles, profiles and its own dumps",
        path, trouble);
}
