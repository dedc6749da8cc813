// Dumps of kernels that ran, with the shapes of their launches.
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "irdump/built/modules.h"
#include "irdump/built/profile.h"
#include "replay/bundle/bundle.h"

static struct target *add_module(struct dump *dump, size_t index, struct ptx_text cubin, struct ptx_text ptx,
                                 struct error *error) {
    char *name = xformat("%s:%zu", path_basename(dump->request.source), index + 1);
    struct target *target = modules_add(dump, name, dump->request.source, cubin, ptx, error);
    free(name);
    return target;
}

static void note_launches(struct target *target, const char *name, int launches, int threads,
                          int shared_bytes) {
    struct kernel *kernel = (struct kernel *)target_find_kernel(target, name);
    if (kernel && kernel->launches < 0) {
        kernel->launches = 0;
        kernel->launch_threads = threads;
        kernel->dynamic_shared_bytes = shared_bytes;
    }
    if (kernel)
        kernel->launches += launches < INT32_MAX - kernel->launches ? launches : 0;
}

// A library's module holds hundreds of kernels that did not run.
static void keep_launched(struct dump *dump, struct target *target) {
    size_t kept = 0;
    for (size_t i = 0; i < target->kernels.len; i++)
        if (target->kernels.items[i].launches > 0)
            target->kernels.items[kept++] = target->kernels.items[i];
    target->kernels.len = kept;
    if (!kept) {
        vec_release(&target->kernels);
        dump->targets.len--;
    }
}

bool modules_from_profile(struct dump *dump, struct strlist *read, struct error *error) {
    (void)read;
    dump->toolchain = "Nsight Compute";
    struct profile profile;
    bool ok = profile_read(&profile, dump->request.source, error);
    for (size_t i = 0; ok && i < profile.modules.len; i++) {
        struct target *target = NULL;
        for (size_t j = 0; ok && j < profile.kernels.len; j++) {
            const struct profiled_kernel *kernel = &profile.kernels.items[j];
            if (kernel->module != i)
                continue;
            ok = target ||
                 (target = add_module(dump, i, profile.modules.items[i].cubin, (struct ptx_text){0}, error));
            if (ok)
                note_launches(target, kernel->name, kernel->launches, kernel->threads,
                              kernel->dynamic_shared_bytes);
        }
        if (target)
            keep_launched(dump, target);
    }
    profile_release(&profile);
    return ok;
}

static void note_bundled_launch(struct target *target, const struct bundle_launch *launch) {
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    note_launches(target, launch->kernel,
                  launch->times < 1           ? 1
                  : launch->times < INT32_MAX ? (int)launch->times
                                              : INT32_MAX - 1,
                  threads <= INT32_MAX ? (int)threads : -1,
                  launch->shared_bytes <= INT32_MAX ? (int)launch->shared_bytes : -1);
}

bool modules_from_bundle(struct dump *dump, struct strlist *read, struct error *error) {
    (void)read;
    struct bundle bundle;
    bool ok = bundle_read(&bundle, dump->request.source, error);
    dump->toolchain = dump_string(dump, "%s", ok && bundle.gpu ? bundle.gpu : "bundle");
    for (size_t i = 0; ok && i < bundle.modules.len; i++) {
        const struct bundle_module *module = &bundle.modules.items[i];
        struct ptx_text cubin = {module->cubin.data, module->cubin.size},
                        ptx = {module->ptx.data, module->ptx.size};
        struct target *target = cubin.len || ptx.len ? add_module(dump, i, cubin, ptx, error) : NULL;
        ok = target || !(cubin.len || ptx.len);
        for (size_t j = 0; target && j < bundle.launches.len; j++)
            if (bundle.launches.items[j].module == i)
                note_bundled_launch(target, &bundle.launches.items[j]);
        if (target)
            keep_launched(dump, target);
    }
    bundle_release(&bundle);
    return ok && (dump->targets.len ||
                  error_set(error, "%s holds no code of the kernels that ran", dump->request.source_word));
}
