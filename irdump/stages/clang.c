// A dump from clang, with the toolkit's ptxas.
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/direct_build.h"
#include "irdump/stages/drivers.h"
#include "irdump/text/scan.h"

// What clang would pass to ptxas.
static void clang_ptxas_flags(const struct strlist *flags, struct strlist *ptxas_flags) {
    for (size_t i = 0; i < flags->len; i++) {
        if (str_equal(flags->items[i], "-Xcuda-ptxas") && i + 1 < flags->len)
            strlist_add(ptxas_flags, flags->items[++i]);
        else if (str_equal(flags->items[i], "-fgpu-rdc") || str_equal(flags->items[i], "-fcuda-rdc"))
            strlist_add(ptxas_flags, "-c");
        else if (str_starts_with(flags->items[i], "-O") && char_is_digit(flags->items[i][2]))
            strlist_add(ptxas_flags, flags->items[i]);
    }
}

static void add_clang_jobs(struct direct_build *build, size_t index, const char *ptxas) {
    struct target *target = &build->dump->targets.items[index];
    struct strlist *command = &target->replay, ptxas_flags = {0};
    strlist_add(command, build->dump->request.compiler);
    strlist_add_all(command, &build->flags);
    strlist_add_owned(command, xformat("--cuda-gpu-arch=%s", target->arch));
    const char *const words[] = {"-gline-tables-only", "-Wno-unused-command-line-argument", "-xcuda",
                                 build->dump->request.source_word, "--cuda-host-only"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(command, words[i]);
    direct_add_job(build, index, "preprocess (host)", command, "-E", ARTIFACT_HOST_II);
    strlist_remove(command, command->len - 1);
    strlist_add(command, "--cuda-device-only");
    direct_add_job(build, index, "preprocess (device)", command, "-E", STAGE_II);
    strlist_add(command, "-S");
    const char *ptx_file = direct_add_job(build, index, "clang", command, NULL, STAGE_PTX)->output;
    clang_ptxas_flags(&build->flags, &ptxas_flags);
    struct job *assemble = direct_add_ptxas_job(build, index, ptxas, &ptxas_flags, ptx_file);
    vec_push(&assemble->needs, build->jobs.len - 2);
    strlist_release(&ptxas_flags);
    target->missing[STAGE_HOST] = target->missing[STAGE_DEVICE] =
        "clang compiles CUDA directly, without writing host or device C++";
}

static char *ptxas_for_clang(const struct strlist *flags, struct error *error) {
    for (size_t i = 0; i < flags->len; i++) {
        const char *root = skip_prefix(flags->items[i], "--cuda-path=");
        char *path = root ? path_join(root, "bin/ptxas") : NULL;
        if (path && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return cuda_find_tool("ptxas", error);
}

bool compile_with_clang(struct dump *dump, struct error *error) {
    direct_name_toolchain(dump, "clang");
    struct direct_build build;
    char *ptxas =
        direct_begin(&build, dump, DEFAULT_ARCH, error) ? ptxas_for_clang(&build.flags, error) : NULL;
    for (size_t i = 0; ptxas && i < dump->targets.len; i++)
        add_clang_jobs(&build, i, ptxas);
    bool ok = direct_finish(&build, ptxas != NULL, error);
    free(ptxas);
    return ok;
}
