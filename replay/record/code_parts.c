#include "replay/record/code_parts.h"

#include <dirent.h>

#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "replay/bundle/bundle.h"

static int is_part(const struct dirent *entry) {
    return str_starts_with(entry->d_name, "code-") && !*path_extension(entry->d_name);
}

// `whole` borrows from the part. Equal cubins of several processes become one module.
static void add_part(struct bundle *whole, struct bundle *part, const char *name,
                     const struct session *session, struct number_map *modules) {
    char *rest;
    uint64_t serial = strtoull(name + strlen("code-"), &rest, 10), number = strtoull(rest + 1, NULL, 10);
    struct bundle_module *module = part->modules.items;
    if (module->cubin.size) {
        uint64_t key = module->cubin.checksum;
        if (!number_map_get(modules, key)) {
            vec_push(&whole->modules, *module);
            *module = (struct bundle_module){0};
            number_map_put(modules, key, (uint32_t)whole->modules.len);
        }
        number_map_put(modules, number, number_map_get(modules, key));
    }
    struct bundle_launch launch = part->launches.items[0];
    launch.module = number_map_get(modules, number) - 1;
    launch.times = session->times[serial];
    whole->command = part->command;
    whole->gpu = part->gpu;
    whole->capability = part->capability;
    for (size_t i = 0; i < whole->launches.len; i++) {
        struct bundle_launch *twin = &whole->launches.items[i];
        if (twin->module == launch.module && strcmp(twin->kernel, launch.kernel) == 0) {
            twin->times += launch.times;
            return;
        }
    }
    vec_push(&whole->launches, launch);
}

bool code_parts_join(const struct program_run *run, const char *output, struct error *error) {
    struct bundle whole = {.code_only = true};
    struct number_map modules = {0};
    struct dirent **names;
    int count = scandir(run->dir, &names, is_part, alphasort);
    struct bundle *parts = xcalloc(count > 0 ? count : 1, sizeof *parts);
    bool ok = count >= 0 || error_set_errno(error, "cannot read %s", run->dir);
    for (int i = 0; i < count; i++) {
        char *path = path_join(run->dir, names[i]->d_name);
        if ((ok = ok && bundle_read(&parts[i], path, error)))
            add_part(&whole, &parts[i], names[i]->d_name, run->session, &modules);
        free(path);
        free(names[i]);
    }
    ok = ok && bundle_write(&whole, output, error);
    for (int i = 0; i < count; i++)
        bundle_release(&parts[i]);
    free(count >= 0 ? names : NULL);
    free(parts);
    number_map_release(&modules);
    bundle_release(&whole);
    return ok;
}
