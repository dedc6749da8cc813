// The caches of Triton, torch.compile and TileLang: a folder for each kernel, at any depth.
#include <dirent.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/json_file.h"
#include "common/base/path.h"
#include "common/base/progress.h"
#include "irdump/built/containers.h"
#include "irdump/built/modules.h"
#include "irdump/built/recognize.h"
#include "irdump/stages/stages.h"
#include "irdump/text/scan.h"

// Deep enough for torch.compile's and TileLang's, and no walk of a whole disk.
enum { DEEPEST_FOLDER = 5, WARP_SIZE = 32 };

struct walk {
    struct dump *dump;
    struct strlist *read;
    struct progress progress;
};

// The folder's path below the cache, or its own name.
static const char *module_name(const struct dump *dump, const char *folder) {
    const char *below = skip_prefix(folder, dump->request.source);
    return below && *below ? below + 1 : path_basename(folder);
}

static int figure(const json_t *metadata, const char *key) {
    const json_t *value = json_object_get(metadata, key);
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    return number >= 0 && number < 1 << 24 ? (int)number : -1;
}

// Warp specialisation adds warps, which only the code's own bound counts.
static void apply_metadata(struct dump *dump, struct target *target, const json_t *metadata) {
    const char *version = json_string_value(json_object_get(metadata, "triton_version"));
    if (!*dump->toolchain)
        dump->toolchain = dump_string(dump, "Triton%s%s", version ? " " : "", version ? version : "");
    for (size_t i = 0; i < target->kernels.len; i++) {
        struct kernel *kernel = &target->kernels.items[i];
        int warps = figure(metadata, "num_warps");
        kernel->dynamic_shared_bytes = figure(metadata, "shared");
        kernel->launch_threads = kernel->block_size > 0 || warps < 0 ? kernel->block_size : warps * WARP_SIZE;
    }
}

// `stem` is the path of the kernel's files, less their extensions.
static bool add_triton_kernel(struct walk *walk, const char *folder, const char *stem, const json_t *metadata,
                              struct error *error) {
    static const enum artifact artifacts[] = {ARTIFACT_CUBIN, STAGE_PTX, STAGE_TTIR, STAGE_TTGIR, STAGE_LLIR};
    struct mapped_file maps[COUNT_OF(artifacts)] = {0};
    struct ptx_text parts[COUNT_OF(artifacts)];
    for (size_t i = 0; i < COUNT_OF(artifacts); i++) {
        strlist_add_owned(walk->read, xformat("%s.%s", stem, artifact_names[artifacts[i]]));
        file_map(vec_last(walk->read), &maps[i], NULL);
        parts[i] = (struct ptx_text){maps[i].data, maps[i].size};
    }
    bool ok = true;
    if (parts[0].len || parts[1].len) { // otherwise it is for another maker's GPU, or its compile failed
        struct dump *dump = walk->dump;
        struct target *target =
            modules_add(dump, module_name(dump, folder), vec_last(walk->read), parts[0], parts[1], error);
        ok = target;
        for (size_t i = 2; ok && i < COUNT_OF(artifacts); i++)
            ok = !parts[i].len || module_store(dump, target, artifacts[i], parts[i], error);
        struct listing first = {0}; // its Python is copied now, before anyone edits it
        if (ok && (parts[2].len || parts[3].len))
            stage_load(&first, dump, target, parts[2].len ? STAGE_TTIR : STAGE_TTGIR, NULL, NULL);
        listing_release(&first);
        if (ok)
            apply_metadata(dump, target, metadata);
    }
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        file_unmap(&maps[i]);
    return ok;
}

static bool is_tilelang_code(const char *folder, const char *name) {
    static const char *const binaries[] = {"executable.so", "kernel_lib.so", "kernel.cubin"};
    return str_index(binaries, COUNT_OF(binaries), name) >= 0 &&
           (folder_holds(folder, TILELANG_SOURCE) || folder_holds(folder, "wrapped_kernel.cu"));
}

static bool read_file(struct walk *walk, const char *folder, const char *path, struct error *error) {
    if (is_tilelang_code(folder, path_basename(path))) {
        walk->dump->toolchain = "TileLang";
        strlist_add(walk->read, path);
        return modules_add_binary(walk->dump, path, module_name(walk->dump, folder), error);
    }
    if (!path_has_extension(path, ".json"))
        return true;
    char *stem = xmemdup(path, (size_t)(path_extension(path) - path));
    char *cubin = xformat("%s.cubin", stem), *ptx = xformat("%s.ptx", stem);
    bool has_code = file_exists(cubin) || file_exists(ptx);
    json_t *metadata = has_code ? json_read_file(path, error) : NULL;
    bool ok = !has_code || (metadata && add_triton_kernel(walk, folder, stem, metadata, error));
    json_decref(metadata);
    free(ptx);
    free(cubin);
    free(stem);
    return ok;
}

static bool read_folder(struct walk *walk, const char *folder, int depth, struct error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return depth > 0 || error_set_errno(error, "cannot read %s", folder);
    strlist_add(walk->read, folder);
    progress_update(&walk->progress, "reading %s: %zu kernels", walk->dump->request.source_word,
                    walk->dump->targets.len);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = path_join(folder, name);
        if (!dir_exists(path))
            ok = ok && read_file(walk, folder, path, error);
        else if (*name != '.' && depth < DEEPEST_FOLDER && !folder_holds(path, STAMPS_FILE) &&
                 !file_is_same(path, walk->dump->dir))
            ok = ok && read_folder(walk, path, depth + 1, error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool modules_from_cache(struct dump *dump, struct strlist *read, struct error *error) {
    struct walk walk = {dump, read, {0}};
    progress_init(&walk.progress, stderr);
    bool ok = read_folder(&walk, dump->request.source, 0, error);
    progress_clear(&walk.progress);
    return ok && (dump->targets.len ||
                  input_refuse(dump->request.source_word,
                               "is not a dump, and holds no cached kernel for an NVIDIA GPU", error));
}
