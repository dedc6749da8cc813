#include "replay/run/code.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"

enum { FIRST_SPECIFIC_ARCHITECTURE = 90, INFO_PARAMETER = 0x17, INFO_LARGE_PARAMETER = 0x45 };

const char *code_architecture(const struct bundle *bundle) {
    static _Thread_local char name[32];
    snprintf(name, sizeof name, "sm_%u%s", bundle->capability,
             bundle->capability >= FIRST_SPECIFIC_ARCHITECTURE ? "a" : "");
    return name;
}

struct compiler_command code_options(const struct bundle_module *module) {
    struct strlist words = {0};
    struct compiler_command command;
    for (size_t i = 0; i < module->options.len; i++)
        strlist_add(&words, module->options.items[i]);
    compiler_command_parse(&command, COMPILER_NVRTC, words.items, ".", NULL);
    strlist_release(&words);
    return command;
}

bool code_compile_source(const struct bundle *bundle, const struct bundle_module *module, const char *text,
                         const char *name, struct strbuf *cubin, struct strbuf *log, struct error *error) {
    struct strlist options = {0};
    struct compiler_command recorded = code_options(module);
    compiler_command_drop(&recorded, ROLES_ARCHS);
    compiler_command_words(&recorded, &options);
    strlist_add_owned(&options, xformat("-arch=%s", code_architecture(bundle)));
    if (!compiler_command_has(&recorded, ROLE_LINE_INFO))
        strlist_add(&options, "-lineinfo");
    compiler_command_release(&recorded);
    struct arena texts = {0};
    struct embedded_file *headers = arena_alloc(&texts, (module->headers.len + 1) * sizeof *headers);
    for (size_t i = 0; i < module->headers.len; i++) {
        const struct bundle_header *header = &module->headers.items[i];
        headers[i] = (struct embedded_file){
            header->name, header->text.size ? arena_copy(&texts, header->text.data, header->text.size) : ""};
    }
    struct nvrtc_request request = {
        .library =
            nvrtc_choose((struct nvrtc_need){(int)bundle->capability, cuda_driver_version(NULL)}, error),
        .source = text,
        .name = name,
        .options = (const char *const *)options.items,
        .headers = headers,
        .want_cubin = true};
    struct nvrtc_result result = {0};
    bool ok = request.library && nvrtc_compile(&request, &result, error);
    strbuf_add(cubin, strbuf_text(&result.cubin), result.cubin.len);
    if (log)
        strbuf_add_str(log, strbuf_text(&result.log));
    nvrtc_result_release(&result);
    arena_release(&texts);
    strlist_release(&options);
    return ok;
}

// nvcc compiles the file where it lies, beside its headers. ptxas is given `ptx`, under the file's name.
static bool run_compiler(const struct bundle *bundle, const char *path, const char *ptx, struct strbuf *cubin,
                         struct error *error) {
    char *tool = cuda_find_tool(ptx ? "ptxas" : "nvcc", error);
    char *dir = tool ? dir_make_temp("kerf-code", error) : NULL;
    bool ok = dir;
    if (ok) {
        char *input = ptx ? path_join(dir, path_basename(path)) : path_absolute(path);
        char *output = path_join(dir, "code.cubin");
        char *argv[] = {tool,
                        "-arch",
                        (char *)code_architecture(bundle),
                        "-lineinfo",
                        input,
                        "-o",
                        output,
                        ptx ? NULL : "-cubin",
                        NULL};
        struct process_result result = {0};
        ok = (!ptx || file_write(input, ptx, strlen(ptx), error)) &&
             process_run(&(struct process_spec){.argv = argv, .merge_output = true}, &result, error) &&
             (process_succeeded(&result) || error_set(error, "%s cannot compile %s:\n%s", path_basename(tool),
                                                      path, strbuf_text(&result.out))) &&
             file_read(output, cubin, error);
        process_result_release(&result);
        dir_remove_tree(dir);
        free(output);
        free(input);
    }
    free(dir);
    free(tool);
    return ok;
}

bool code_compile_ptx(const struct bundle *bundle, const char *text, const char *name, struct strbuf *cubin,
                      struct error *error) {
    return run_compiler(bundle, name, text, cubin, error);
}

static bool make_cubin(const struct bundle *bundle, const struct bundle_module *module, const char *path,
                       struct strbuf *cubin, struct error *error) {
    struct cubin_file file;
    if (path_has_extension(path, ".cubin"))
        return file_read(path, cubin, error) &&
               (cubin_open(&file, cubin->data, cubin->len) || error_set(error, "%s is not a cubin", path));
    if (!path_has_extension(path, ".cu") && !path_has_extension(path, ".ptx"))
        return error_set(error, "--with takes a .cu, .ptx or .cubin file, not %s", path);
    struct strbuf text = {0};
    bool ok = file_read_text(path, &text, error);
    if (ok && module->source.size && path_has_extension(path, ".cu"))
        ok = code_compile_source(bundle, module, strbuf_text(&text), path, cubin, NULL, error);
    else if (ok)
        ok = run_compiler(bundle, path, path_has_extension(path, ".ptx") ? strbuf_text(&text) : NULL, cubin,
                          error);
    strbuf_release(&text);
    return ok;
}

// 0 if the cubin lacks the kernel.
static uint64_t hash_parameters(struct blob cubin, const char *kernel) {
    struct cubin_file file;
    if (!cubin_open(&file, cubin.data, cubin.size) || !cubin_section(&file, ".text.", kernel).sh_type)
        return 0;
    Elf64_Shdr section = cubin_section(&file, ".nv.info.", kernel);
    uint64_t hash = 1;
    for (struct cubin_info info = {0}; cubin_next_info(&file, section, &info);)
        if (info.attribute == INFO_PARAMETER) // its offset and size, without what it is said to point to
            hash += mix_numbers(info.words[1], info.words[2] >> 18);
        else if (info.attribute == INFO_LARGE_PARAMETER)
            hash += mix_numbers(info.words[1], info.words[2] & 0xffff);
    return hash;
}

bool code_fits_launch(const struct bundle *bundle, const struct strbuf *cubin, struct error *error) {
    const struct bundle_launch *launch = &vec_last(&bundle->launches);
    uint64_t parameters =
        hash_parameters((struct blob){.data = cubin->data, .size = cubin->len}, launch->kernel);
    if (!parameters)
        return error_set(error, "the code has no kernel %s", launch->kernel);
    return parameters == hash_parameters(bundle->modules.items[launch->module].cubin, launch->kernel) ||
           error_set(error, "the kernel's parameters are not the recorded ones in number or in size");
}

bool code_swap(struct bundle *bundle, const char *path, struct error *error) {
    struct bundle_module *module = &bundle->modules.items[vec_last(&bundle->launches).module];
    struct strbuf cubin = {0};
    bool ok = make_cubin(bundle, module, path, &cubin, error) && code_fits_launch(bundle, &cubin, error);
    module->cubin = bundle_copy_bytes(bundle, cubin.data, cubin.len);
    module->ptx = module->source = (struct blob){0};
    strbuf_release(&cubin);
    return ok;
}
