// The dump keeps a binary's fat binaries as they are, in batches. cuobjdump unpacks each batch once for its
// kernels' names and resources, and later just the modules that a view asks for.
#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/progress.h"
#include "irdump/built/containers.h"
#include "irdump/built/modules.h"
#include "irdump/built/recognize.h"
#include "irdump/dump/ledger.h"
#include "irdump/stages/resources.h"
#include "irdump/stages/tools.h"
#include "irdump/text/scan.h"

struct batch {
    const char *member, *file;
    VEC(struct target) targets;
    struct error error; // empty if all went well
};

struct reader {
    struct dump *dump;
    const char *path;
    VEC(struct batch) batches;
    size_t done;
    struct progress progress;
    pthread_mutex_t lock; // of the dump, `done` and the progress
};

// Runs cuobjdump in a new folder, which the caller removes and frees. It lists there what it wrote.
static char *unpack(const struct dump *dump, const char *file, const char *option, const char *images,
                    struct strbuf *list, struct error *error) {
    char *dir = dump_check(dump, file, error) ? dir_make_temp("irdump", error) : NULL;
    if (!dir)
        return NULL;
    process_remove_at_exit(dir);
    char *path = dump_path(dump, file);
    const char *words[] = {path, option ? option : "-xelf", images, option ? NULL : "-xptx", images, NULL};
    if (!run_binary_tool(dump, "cuobjdump", words, dir, list, error)) {
        dir_remove_tree(dir);
        free(dir);
        dir = NULL;
    }
    free(path);
    return dir;
}

bool module_unpack(const struct dump *dump, const struct target *target, struct strbuf *out,
                   struct error *error) {
    const char *image = target->module.image;
    struct strbuf list = {0};
    char *dir = unpack(dump, target->module.fatbin, target_has_cubin(target) ? "-xelf" : "-xptx", image,
                       &list, error);
    char *path = dir ? path_join(dir, path_basename(image)) : NULL;
    bool ok = dir && file_read(path, out, error);
    if (dir)
        dir_remove_tree(dir);
    free(path);
    free(dir);
    strbuf_release(&list);
    return ok;
}

static bool read_image(struct reader *reader, struct batch *batch, const char *dir, const char *image) {
    char *path = path_join(dir, image);
    struct mapped_file map;
    bool ok = file_map(path, &map, &batch->error);
    free(path);
    if (!ok)
        return false;
    pthread_mutex_lock(&reader->lock);
    struct target target = {
        .module = {.fatbin = batch->file, .image = dump_string(reader->dump, "%s", image)}};
    if (target_has_cubin(&target))
        cubin_read(reader->dump, &target, map.data, map.size);
    else
        ptx_read_kernels(reader->dump, &target, (struct ptx_text){map.data, map.size});
    pthread_mutex_unlock(&reader->lock);
    file_unmap(&map);
    vec_push(&batch->targets, target);
    return target.arch || error_set(&batch->error, "a module in it is damaged");
}

// "Extracting ELF file    1: 0.1.sm_90.cubin", or the same for PTX with its options after the name.
static void read_batch(void *context, size_t index) {
    struct reader *reader = context;
    struct batch *batch = &reader->batches.items[index];
    struct strbuf list = {0};
    char *dir = unpack(reader->dump, batch->file, NULL, "all", &list, &batch->error), *cursor = list.data;
    bool ok = dir;
    for (char *line; ok && (line = scan_line(&cursor));) {
        char *image = str_starts_with(line, "Extracting ") ? skip_past(line, ": ") : NULL;
        if (image && strstr(image, ".ptx "))
            skip_past(image, ".ptx ")[-1] = '\0';
        ok = !image || read_image(reader, batch, dir, image);
    }
    if (dir)
        dir_remove_tree(dir);
    free(dir);
    strbuf_release(&list);
    pthread_mutex_lock(&reader->lock);
    progress_update(&reader->progress, "reading %s: %zu%%", batch->member,
                    100 * ++reader->done / reader->batches.len);
    pthread_mutex_unlock(&reader->lock);
}

static bool take_code(void *context, const char *member, enum code_form form, const char *bytes, size_t size,
                      struct error *error) {
    struct reader *reader = context;
    struct dump *dump = reader->dump;
    struct ptx_text code = {bytes, size}, none = {0};
    progress_update(&reader->progress, "searching %s", member);
    if (form != CODE_FATBINS)
        return modules_add(dump, member, reader->path, form == CODE_CUBIN ? code : none,
                           form == CODE_PTX ? code : none, error);
    const char *file = dump_string(dump, "modules/%zu.fatbin", dump->fatbin_count++);
    vec_push(&reader->batches, (struct batch){.member = dump_string(dump, "%s", member), .file = file});
    return ledger_write(dump->dir, file, bytes, size, error);
}

// Cubins and PTX are numbered apart, as cuobjdump lists them.
static bool add_targets(struct reader *reader, struct error *error) {
    struct dump *dump = reader->dump;
    const char *origin = dump_string(dump, "%s", reader->path);
    int counts[2] = {0};
    bool ok = true;
    for (size_t i = 0; i < reader->batches.len; i++) {
        struct batch *batch = &reader->batches.items[i];
        if (i && !str_equal(batch->member, batch[-1].member))
            counts[0] = counts[1] = 0;
        for (size_t j = 0; j < batch->targets.len; j++) {
            struct target *target = &batch->targets.items[j];
            bool is_cubin = target_has_cubin(target);
            target->module.name =
                dump_string(dump, "%s:%s%d", batch->member, is_cubin ? "" : "ptx", ++counts[is_cubin]);
            target->module.origin = origin;
            vec_push(&dump->targets, *target);
        }
        vec_release(&batch->targets);
        if (ok && *batch->error.message)
            ok = error_set(error, "cannot read %s: %s", batch->member, batch->error.message);
    }
    return ok;
}

bool modules_add_binary(struct dump *dump, const char *path, const char *name, struct error *error) {
    struct reader reader = {.dump = dump, .path = path, .lock = PTHREAD_MUTEX_INITIALIZER};
    progress_init(&reader.progress, stderr);
    bool ok = container_search(path, name, &(struct code_finder){take_code, &reader}, error);
    if (ok)
        parallel_for(reader.batches.len, 0, read_batch, &reader);
    progress_clear(&reader.progress);
    ok = ok && add_targets(&reader, error);
    vec_release(&reader.batches);
    return ok;
}

bool modules_from_binary(struct dump *dump, struct strlist *read, struct error *error) {
    (void)read;
    dump->toolchain = "binary";
    return modules_add_binary(dump, dump->request.source, path_basename(dump->request.source), error) &&
           (dump->targets.len || input_refuse(dump->request.source_word, "holds no cubin and no PTX", error));
}
