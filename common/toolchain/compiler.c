#include "common/toolchain/compiler.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"

static const struct {
    enum compiler compiler;
    const char *name, *banner;
} compilers[] = {
    {COMPILER_NVCC, "^nvcc(-.*|[0-9.]*)$", "Cuda compiler driver"},
    {COMPILER_NVRTC, "^NVRTC$", "NVRTC"}, // no program, but it may head a list of its options
    {COMPILER_PTXAS, "(^|-)ptxas(-[0-9.]+|-\\w+)?$", "Ptx optimizing assembler"},
    {COMPILER_CLANG, "(^|-)clang(\\+\\+(-\\w+)?)?(-[0-9.]+)?$", "clang version"},
    {COMPILER_GCC, "(^|-)(gcc|cc|[gc]\\+\\+)(-[0-9.]+)?$", "Free Software Foundation"},
};

enum compiler compiler_named(const char *program) {
    enum compiler found = COMPILER_UNKNOWN;
    for (size_t i = 0; !found && i < COUNT_OF(compilers); i++) {
        struct regex *name = regex_compile(compilers[i].name, NULL);
        if (regex_matches(name, path_basename(program)))
            found = compilers[i].compiler;
        regex_free(name);
    }
    return found;
}

enum compiler compiler_identify(const char *program) {
    enum compiler found = compiler_named(program);
    if (found && found != COMPILER_GCC) // cc and c++ may well be clang
        return found;
    char *argv[] = {(char *)program, "--version", NULL};
    struct process_spec spec = {.argv = argv, .merge_output = true, .timeout = 60, .output_limit = 1 << 16};
    struct process_result result;
    process_run(&spec, &result, NULL);
    for (size_t i = 0; i < COUNT_OF(compilers); i++)
        if (strstr(strbuf_text(&result.out), compilers[i].banner))
            found = compilers[i].compiler;
    process_result_release(&result);
    return found;
}

bool compiler_is_launcher(const char *program) {
    static const char *const launchers[] = {"ccache", "sccache", "buildcache", "distcc", "icecc"};
    return str_index(launchers, COUNT_OF(launchers), path_basename(program)) >= 0;
}
