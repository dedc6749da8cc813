#include "common/toolchain/clang_setup.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

enum { NEWEST_CLANG = 30, OLDEST_CLANG = 16 };

// libclang gets its headers from memory, in a folder that need not exist.
#define UNSAVED_DIR "/kerf-headers"
#define PRELUDE_NAME "kerf-prelude.h"
// clang up to 20 includes this header, which CUDA 13 no longer has.
#define SHIM_NAME "texture_fetch_functions.h"

// What stands in for the header that nvcc includes by itself.
static const char *const preludes[] = {
    [CLANG_READS_CUDA] = "",
    [CLANG_READS_CXX] = "#include <cuda_runtime.h>\n#include <assert.h>\n#include <stdio.h>\n#include <new>\n"
                        "#undef __noinline__\n#define __noinline__\n#undef __shared__\n#define __shared__\n",
    [CLANG_READS_BARE_CXX] = "#define __global__\n#define __device__\n#define __host__\n#define __shared__\n"
                             "#define __constant__\n#define __noinline__\n#define __forceinline__ inline\n"
                             "#define __launch_bounds__(...)\n",
};

static void translate(const struct compiler_argument *argument, void *flags) {
    static const struct {
        enum argument_role role;
        const char *option;
    } options[] = {
        {ROLE_QUOTE_DIR, "-iquote"},   {ROLE_INCLUDE_DIR, "-I"},       {ROLE_SYSTEM_DIR, "-isystem"},
        {ROLE_LAST_DIR, "-idirafter"}, {ROLE_PRE_INCLUDE, "-include"}, {ROLE_PRE_MACROS, "-imacros"},
        {ROLE_DEFINE, "-D"},           {ROLE_UNDEFINE, "-U"},          {ROLE_STANDARD, "-std="}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        for (size_t j = 0; options[i].role == argument->role && j < argument->values.len; j++) {
            const char *value = argument->values.items[j];
            if (argument->role != ROLE_STANDARD || strstr(value, "++")) // C's would be refused
                strlist_add_owned(flags, xformat("%s%s", options[i].option, value));
        }
    }
}

bool clang_setup_init(struct clang_setup *setup, const struct compiler_command *command,
                      struct error *error) {
    *setup = (struct clang_setup){.has_version_macros = command->compiler != COMPILER_CLANG};
    compiler_command_visit(command, ROLES_ALL, translate, &setup->source_flags);
    return cuda_toolkit_find(&setup->toolkit, command->compiler == COMPILER_NVCC ? command->program : NULL,
                             compiler_command_last(command, ROLE_TOOLKIT), error);
}

void clang_setup_release(struct clang_setup *setup) {
    strlist_release(&setup->source_flags);
    cuda_toolkit_release(&setup->toolkit);
}

static void add_version_macros(const struct cuda_toolkit *toolkit, struct strlist *flags) {
    static const char *const parts[] = {"MAJOR", "MINOR", "BUILD"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        strlist_add_owned(flags, xformat("-D__CUDACC_VER_%s__=%d", parts[i], toolkit->version[i]));
}

static void add_language(enum clang_reading reading, struct strlist *flags) {
    if (reading == CLANG_READS_CXX || reading == CLANG_READS_BARE_CXX) {
        strlist_split_shell(flags,
                            "-xc++ -fsized-deallocation -D__malloc__(...)=__malloc__ -D__CUDACC__ -D__NVCC__ "
                            "-D__NV_NO_HOST_COMPILER_CHECK",
                            NULL);
        return;
    }
    // This version only chooses what <<<>>> calls. Given one that it does not know, such as the toolkit's
    // own, clang would expect the launches of CUDA 9.
    strlist_split_shell(flags, "-xcuda -nocudalib -Xclang -target-sdk-version=11.8", NULL);
    strlist_split_shell(flags, "-Xclang -fcuda-allow-variadic-functions",
                        NULL);                    // cooperative groups declare one
    strlist_add(flags, "-D_NV_RSQRT_SPECIFIER="); // CUDA 13.2 defines it in a header that clang 19 leaves out
}

// What the program and the library have in common. The prelude and the shim are in `dir`.
static void add_flags(const struct clang_setup *setup, enum clang_reading reading, const char *dir,
                      struct strlist *flags) {
    const char *headers = setup->toolkit.include_dir;
    add_language(reading, flags);
    strlist_add(flags, "-std=gnu++17"); // nvcc's default
    if (setup->has_version_macros && headers)
        add_version_macros(&setup->toolkit, flags);
    strlist_add_owned(flags, xformat("-include%s/" PRELUDE_NAME, dir));
    strlist_add_all(flags, &setup->source_flags);
    if (!headers || reading == CLANG_READS_BARE_CXX)
        return;
    strlist_add_owned(flags, xformat("-isystem%s/cccl", headers));
    if (!str_equal(headers, "/usr/include")) // which must stay behind the C++ library's
        strlist_add_owned(flags, xformat("-isystem%s", headers));
    strlist_add_owned(flags, xformat("-idirafter%s", dir));
}

char *clang_find(struct error *error) {
    char *clang = NULL;
    for (int version = NEWEST_CLANG; version >= OLDEST_CLANG && !clang; version--) {
        char *name = xformat("clang++-%d", version);
        clang = process_find_program(name, NULL);
        free(name);
    }
    if (!clang && !(clang = process_find_program("clang++", NULL)))
        error_set(error, "clang++ is not installed");
    return clang;
}

bool clang_setup_add_flags(const struct clang_setup *setup, enum clang_reading reading, const char *dir,
                           struct strlist *flags, struct error *error) {
    // clang wants bin and include side by side, which conda's toolkit has only in its folder for the target.
    char *target = path_dirname(setup->toolkit.include_dir), *bin = path_join(target, "bin");
    char *prelude = path_join(dir, PRELUDE_NAME), *shim = path_join(dir, SHIM_NAME);
    strlist_add_owned(flags, xformat("--cuda-path=%s", dir_exists(bin) ? target : setup->toolkit.root));
    strlist_add(flags, "--cuda-gpu-arch=sm_80");
    add_flags(setup, reading, dir, flags);
    bool ok = dir_make_all(dir, error) && file_write(shim, "", 0, error) &&
              file_write(prelude, preludes[reading], strlen(preludes[reading]), error);
    free(shim);
    free(prelude);
    free(bin);
    free(target);
    return ok;
}

// What --cuda-path would add, which knows only one of the layouts that toolkits come in.
static void add_device_side(const struct libclang *clang, const char *arch, struct strlist *flags) {
    const char *number = arch + strcspn(arch, "0123456789");
    // The newest architecture that every supported libclang knows stands in for later ones.
    bool is_known = strtol(number, NULL, 10) < 90 || (str_equal(number, "90a") && clang->major >= 18);
    strlist_add_owned(flags, xformat("--cuda-gpu-arch=sm_%s", is_known ? number : "90"));
    strlist_split_shell(flags, "--cuda-device-only -nocudainc -include__clang_cuda_runtime_wrapper.h", NULL);
    strlist_add_owned(flags, xformat("-isystem%s/cuda_wrappers", clang->include_dir));
}

void *clang_setup_parse(const struct clang_setup *setup, enum clang_reading reading,
                        const struct clang_source *source, struct libclang *clang, struct error *error) {
    if (!libclang_open(clang, error))
        return NULL;
    if (reading == CLANG_READS_CXX && !setup->toolkit.root)
        reading = CLANG_READS_BARE_CXX;
    struct strlist flags = {0};
    strlist_split_shell(&flags, "-Wno-everything -ferror-limit=0 -fno-access-control", NULL);
    if (*clang->include_dir)
        strlist_add_owned(&flags, xformat("-resource-dir=%s/..", clang->include_dir));
    if (reading == CLANG_READS_CUDA)
        add_device_side(clang, source->arch, &flags);
    add_flags(setup, reading, UNSAVED_DIR, &flags);
    for (const char *const *flag = source->flags; flag && *flag; flag++)
        strlist_add(&flags, *flag);
    char *prelude = xformat("%s%s", source->prelude ? source->prelude : "", preludes[reading]);
    struct clang_unsaved_file files[] = {{source->name, strbuf_text(source->text), source->text->len},
                                         {UNSAVED_DIR "/" PRELUDE_NAME, prelude, strlen(prelude)},
                                         {UNSAVED_DIR "/" SHIM_NAME, "", 0}};
    void *unit =
        clang->parseTranslationUnit(clang->createIndex(0, 0), source->name, (const char *const *)flags.items,
                                    (int)flags.len, files, COUNT_OF(files), PARSE_KEEP_GOING);
    if (!unit)
        error_set(error, "libclang cannot parse %s", source->name);
    free(prelude);
    strlist_release(&flags);
    return unit;
}
