#include "irdump/built/modules.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/syntax/ptx_outline.h"
#include "irdump/built/containers.h"
#include "irdump/dump/ledger.h"
#include "irdump/stages/inputs.h"
#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

void ptx_read_kernels(struct dump *dump, struct target *target, struct ptx_text ptx) {
    struct ptx_text name = ptx_target(ptx);
    if (name.len)
        target->arch = dump_string(dump, "compute_%.*s", (int)name.len - 3, name.at + strlen("sm_"));
    while (ptx_next_kernel(&ptx, &name))
        vec_push(&target->kernels, kernel_named(arena_copy(&dump->arena, name.at, name.len)));
}

bool module_store(struct dump *dump, struct target *target, enum artifact artifact, struct ptx_text bytes,
                  struct error *error) {
    target->files[artifact] =
        dump_string(dump, "modules/%td.%s", target - dump->targets.items, artifact_names[artifact]);
    return ledger_write(dump->dir, target->files[artifact], bytes.at, bytes.len, error);
}

struct target *modules_add(struct dump *dump, const char *name, const char *origin, struct ptx_text cubin,
                           struct ptx_text ptx, struct error *error) {
    vec_push(&dump->targets,
             (struct target){.module = {dump_string(dump, "%s", name), dump_string(dump, "%s", origin)}});
    struct target *target = &vec_last(&dump->targets);
    if (!cubin.len && ptx.len)
        ptx_read_kernels(dump, target, ptx);
    bool ok = (cubin.len ? cubin_read(dump, target, cubin.at, cubin.len) : target->arch != NULL) ||
              error_set(error, "the code of %s is damaged", name);
    ok = ok && (!cubin.len || module_store(dump, target, ARTIFACT_CUBIN, cubin, error)) &&
         (!ptx.len || module_store(dump, target, STAGE_PTX, ptx, error));
    return ok ? target : NULL;
}

// TileLang compiles in a folder that it then deletes, and torch.compile's cache holds its own Python files,
// so those move with it. The caller frees the path.
static char *find_moved_source(const struct dump *dump, const struct target *target, const char *path) {
    char *folder = path_dirname(target->module.origin), *found = path_join(folder, TILELANG_SOURCE);
    if (!path_has_extension(path, ".cu") || !file_is_regular(found)) {
        free(found);
        found = NULL;
    }
    const char *last_two = path_basename(path);
    for (last_two -= last_two > path; last_two > path && last_two[-1] != '/';)
        last_two--;
    const char *const tails[] = {last_two, path_basename(path)};
    enum { FOLDERS_ABOVE = 4 };
    for (int i = 0; !found && dump->request.driver == DRIVER_CACHE && i < FOLDERS_ABOVE * 2; i++) {
        found = xformat("%s/%.*s%s", folder, i / 2 * 3, "../../../", tails[i % 2]);
        if (!file_is_regular(found)) {
            free(found);
            found = NULL;
        }
    }
    free(folder);
    return found;
}

static bool gather_source(struct dump *dump, const struct target *target, size_t index) {
    const struct source_file *file = &dump->sources.files.items[index];
    struct stat source, built;
    if (stat(file->path, &source) != 0 || !S_ISREG(source.st_mode)) {
        char *moved = find_moved_source(dump, target, file->path);
        bool copied = moved && inputs_copy_source(dump, index, moved, NULL);
        free(moved);
        return copied;
    }
    if (file->own && stat(target->module.origin, &built) == 0 && source.st_mtime > built.st_mtime)
        cli_warning("%s is newer than %s, so the lines shown may be off", file->path, target->module.name);
    return inputs_copy_source(dump, index, file->path, NULL);
}

void module_gather_sources(struct dump *dump, const struct target *target) {
    bool changed = false;
    for (size_t i = 1; i < dump->sources.files.len; i++) {
        struct source_file *file = &dump->sources.files.items[i];
        if (file->copy || file->looked_for)
            continue;
        file->looked_for = true;
        file->own = !inputs_is_library_file(file->path);
        changed |= dump->made_here && gather_source(dump, target, i);
    }
    if (changed && dump->complete)
        dump_save(dump, NULL); // if this fails, they are only copied again next time
}
