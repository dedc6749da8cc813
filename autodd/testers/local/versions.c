#include "autodd/testers/local/versions.h"

#include <string.h>

#include "common/base/path.h"
#include "common/base/regex.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"
#include "common/toolchain/python.h"

static void add_version(struct strbuf *out, const char *label, const char *program) {
    char *version = cuda_tool_version(program, NULL);
    if (version)
        strbuf_addf(out, "%s%s%s %s", out->len ? ", " : "", label, path_basename(program), version);
    free(version);
}

// Such as llc-19 or triton-opt, which are known to answer --version.
static bool is_llvm_tool(const char *program) {
    struct regex *pattern =
        regex_compile("(^|/)(ll[ci]|(\\w+-)*opt|mlir-translate|llvm-\\w+)(-[\\d.]+)?$", NULL);
    bool matches = regex_search(pattern, program, strlen(program), NULL, 0);
    regex_free(pattern);
    return matches;
}

char *command_versions(const struct command *command) {
    struct python_command python;
    char *versions = python_command_parse(&python, &command->words) ? python_command_versions(&python) : NULL;
    python_command_release(&python);
    if (versions)
        return versions;
    struct strbuf out = {0};
    const struct nvrtc_library *nvrtc = command->kind == COMMAND_NVRTC ? nvrtc_open(NULL) : NULL;
    if (nvrtc) {
        strbuf_addf(&out, "NVRTC %d.%d", nvrtc->major, nvrtc->minor);
    } else if (command_is_compiler(command) || is_llvm_tool(command->words.items[0])) {
        add_version(&out, "", command->words.items[0]);
    } else {
        char *nvcc = cuda_find_tool("nvcc", NULL);
        if (nvcc)
            add_version(&out, "installed: ", nvcc);
        free(nvcc);
    }
    if (command->kind == COMMAND_NVCC) {
        struct compiler_command meaning = command_meaning(command);
        char *host = compiler_command_host_compiler(&meaning);
        add_version(&out, "host ", host);
        free(host);
        compiler_command_release(&meaning);
    }
    if (!out.len)
        strbuf_add_str(&out, "unknown");
    return strbuf_detach(&out);
}
