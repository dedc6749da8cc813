// A dump from clang. Its architectures, its ptxas and the flags for that are what clang itself says with
// -###.
#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/direct_build.h"
#include "irdump/stages/drivers.h"
#include "irdump/text/scan.h"

struct device_side {
    char *arch;
    struct strlist ptxas; // empty when the code is left for a link to make
    bool has_lines;       // the user asked for line tables, or for more
};

typedef VEC(struct device_side) device_sides;

static void read_step(const char *line, device_sides *sides) {
    struct strlist words = {0};
    strlist_split_shell(&words, line, NULL);
    const char *arch = strlist_after(&words, "-target-cpu");
    if (arch && strlist_contains(&words, "-fcuda-is-device") &&
        (!sides->len || !str_equal(vec_last(sides).arch, arch)))
        vec_push(sides, (struct device_side){.arch = xstrdup(arch),
                                             .has_lines = strstr(line, "\"-debug-info-kind=")});
    else if (sides->len && strlist_contains(&words, "--gpu-name"))
        strlist_add_all(&vec_last(sides).ptxas, &words);
    strlist_release(&words);
}

static void release_sides(device_sides *sides) {
    for (size_t i = 0; i < sides->len; i++) {
        free(sides->items[i].arch);
        strlist_release(&sides->items[i].ptxas);
    }
    vec_release(sides);
}

// Finds none if clang refuses the command; the compile will say why. `arch_flag` may be NULL.
static device_sides ask_clang(const struct request *request, const char *arch_flag) {
    struct strlist argv = {0};
    strlist_add(&argv, request->compiler);
    strlist_add_all(&argv, &request->flags);
    if (arch_flag)
        strlist_add(&argv, arch_flag);
    strlist_split_shell(&argv, "-### --cuda-device-only -c -xcuda", NULL);
    strlist_add(&argv, request->source_word);
    struct process_spec spec = {
        .argv = argv.items, .dir = request->directory, .merge_output = true, .timeout = 120};
    struct process_result result;
    device_sides sides = {0};
    process_run(&spec, &result, NULL);
    char *cursor = result.out.data;
    // A folder's name may hold a newline, so a step ends only where the next starts.
    for (char *step = cursor ? strstr(cursor, "\n \"") : NULL, *next; step; step = next) {
        if ((next = strstr(step + 1, "\n \"")))
            *next = '\0';
        read_step(step + 1, &sides);
    }
    process_result_release(&result);
    strlist_release(&argv);
    return sides;
}

// A clang that knows no toolkit leaves ptxas to PATH, where Kerf's own need not be.
static bool locate_ptxas(struct strlist *ptxas, struct error *error) {
    if (!ptxas->len || !str_equal(ptxas->items[0], "ptxas"))
        return true;
    char *path = cuda_find_tool("ptxas", error);
    if (path) {
        free(ptxas->items[0]);
        ptxas->items[0] = path;
    }
    return path;
}

static bool ptxas_knows_arch(struct device_side *side) {
    if (!side->ptxas.len || !locate_ptxas(&side->ptxas, NULL))
        return true;
    char *argv[] = {side->ptxas.items[0], "-arch", side->arch, "--version", NULL};
    struct process_result result;
    bool knows =
        process_run(&(struct process_spec){.argv = argv}, &result, NULL) && process_succeeded(&result);
    process_result_release(&result);
    return knows;
}

// Left to itself, clang compiles for a GPU that CUDA 13 has dropped.
static device_sides find_sides(const struct direct_build *build) {
    device_sides sides = ask_clang(&build->dump->request, NULL);
    if (build->archs.len || !sides.len || ptxas_knows_arch(sides.items))
        return sides;
    release_sides(&sides);
    return ask_clang(&build->dump->request, "--cuda-gpu-arch=" DEFAULT_ARCH);
}

static struct device_side *side_for(const device_sides *sides, const char *arch) {
    for (size_t i = 0; i < sides->len; i++)
        if (str_equal(sides->items[i].arch, arch))
            return &sides->items[i];
    return NULL;
}

// In the user's order, since the first is the one that views show.
static bool add_targets(struct direct_build *build, const device_sides *sides, struct error *error) {
    bool ok = sides->len || direct_add_targets(build, DEFAULT_ARCH, error);
    for (size_t i = 0; ok && i < build->archs.len; i++)
        ok =
            !side_for(sides, build->archs.items[i]) || direct_add_target(build, build->archs.items[i], error);
    for (size_t i = 0; ok && i < sides->len; i++)
        ok = direct_add_target(build, sides->items[i].arch, error);
    return ok;
}

static void add_clang_jobs(struct direct_build *build, size_t index, const struct device_side *side) {
    struct target *target = &build->dump->targets.items[index];
    struct strlist *command = &target->replay;
    strlist_add(command, build->dump->request.compiler);
    compiler_command_words(&build->command, command);
    strlist_add_owned(command, xformat("--cuda-gpu-arch=%s", target->arch));
    enum line_tables line_tables =
        side && side->has_lines ? LINE_TABLES_AS_ASKED : LINE_TABLES_ADDED_BY_CLANG;
    if (line_tables)
        strlist_add(command, CLANG_LINE_TABLES);
    const char *const words[] = {"-Wno-unused-command-line-argument", "-xcuda",
                                 build->dump->request.source_word, "--cuda-host-only"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(command, words[i]);
    direct_add_job(build, index, "preprocess (host)", command, "-E", ARTIFACT_HOST_II);
    strlist_remove(command, command->len - 1);
    strlist_add(command, "--cuda-device-only");
    direct_add_job(build, index, "preprocess (device)", command, "-E", STAGE_II);
    strlist_add(command, "-S");
    const char *ptx_file = direct_add_job(build, index, "clang", command, NULL, STAGE_PTX)->output;
    vec_last(&build->jobs).line_tables = line_tables;
    if (side && side->ptxas.len) {
        struct job *assemble = direct_add_ptxas_job(build, index, &side->ptxas, ptx_file);
        vec_push(&assemble->needs, build->jobs.len - 2);
    } else if (side) {
        target->missing[ARTIFACT_CUBIN] = "with these flags, clang runs ptxas only when linking";
    }
    target->missing[STAGE_HOST] = target->missing[STAGE_DEVICE] =
        "clang compiles CUDA directly, without writing host or device C++";
}

bool compile_with_clang(struct dump *dump, struct error *error) {
    direct_name_toolchain(dump, "clang");
    struct direct_build build;
    direct_begin(&build, dump);
    device_sides sides = find_sides(&build);
    bool ok = add_targets(&build, &sides, error);
    for (size_t i = 0; ok && i < sides.len; i++)
        ok = locate_ptxas(&sides.items[i].ptxas, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++)
        add_clang_jobs(&build, i, side_for(&sides, dump->targets.items[i].arch));
    release_sides(&sides);
    return direct_finish(&build, ok, error);
}
