#include "irdump/stages/tools.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/syntax/ptx_outline.h"
#include "common/toolchain/compiler_command.h"
#include "common/toolchain/cubin_file.h"
#include "common/toolchain/cuda.h"
#include "irdump/listing/live_ranges.h"
#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

// One of the toolkit's programs, from beside the dump's compiler if it is there. The caller frees the path.
static char *dump_find_tool(const struct dump *dump, const char *name, struct error *error) {
    char *bin = path_dirname(dump->request.compiler), *path = path_join(bin, name);
    free(bin);
    if (dump->made_here && *path == '/' && dump->request.driver != DRIVER_CLANG && access(path, X_OK) == 0)
        return path;
    free(path);
    return cuda_find_tool(name, error);
}

char *dump_find_step_tool(const struct dump *dump, const char *word) {
    return process_find_program(word, strlist_value(&dump->env, "PATH"));
}

bool run_binary_tool(const struct dump *dump, const char *name, const char *const *words, const char *dir,
                     struct strbuf *out, struct error *error) {
    char *tool = dump_find_tool(dump, name, NULL);
    if (!tool)
        return error_set(
            error,
            "cannot find %s: it is in the full CUDA Toolkit, in nvidia-cuda-%s on PyPI and in cuda-%s "
            "on conda-forge; put it on PATH (in $KERF_CUDA/bin if that is set), or let Kerf's ./dev "
            "install it",
            name, name, name);
    struct strlist argv = {0};
    strlist_add_owned(&argv, tool);
    for (; *words; words++)
        strlist_add(&argv, *words);
    struct process_result result;
    bool ok = process_run(&(struct process_spec){.argv = argv.items, .dir = dir}, &result, error);
    if (ok && (!process_succeeded(&result) || result.truncated)) {
        const char *message =
            result.truncated ? "it printed too much; choose kernels with --kernel" : strbuf_text(&result.err);
        while (str_starts_with(message, "nvdisasm warning") && *strchrnul(message, '\n'))
            message = strchr(message, '\n') + 1;
        ok = error_set(error, "%s failed: %.*s", tool, (int)strcspn(message, "\n"), message);
    }
    if (ok)
        strbuf_add(out, strbuf_text(&result.out), result.out.len);
    process_result_release(&result);
    strlist_release(&argv);
    return ok;
}

// nvdisasm takes functions by their places among the symbols.
static void list_symbols(const char *cubin_path, const struct target *only, struct strbuf *list) {
    struct mapped_file map = {0};
    struct cubin_file cubin;
    if (only && file_map(cubin_path, &map, NULL) && cubin_open(&cubin, map.data, map.size)) {
        Elf64_Shdr table = cubin_section(&cubin, ".symtab", "");
        Elf64_Sym symbol;
        const char *name;
        for (size_t i = 0; (name = cubin_symbol(&cubin, table, i, &symbol)); i++) {
            const struct kernel *kernel =
                cubin_symbol_is_kernel(&symbol) ? target_find_kernel(only, name) : NULL;
            if (kernel && !kernel->skipped)
                strbuf_addf(list, "%s%zu", list->len ? "," : "", i);
        }
    }
    file_unmap(&map);
}

static bool run_nvdisasm(const struct dump *dump, const char *cubin_path, const struct target *only,
                         bool live_ranges, struct strbuf *out, struct error *error) {
    struct strbuf symbols = {0};
    list_symbols(cubin_path, only, &symbols);
    const char *choice = symbols.len ? "-fun" : NULL;
    const char *const sass[] = {"-c", "-gi", cubin_path, choice, symbols.data, NULL};
    const char *const live[] = {"-c", "-plr", "-lrm", "narrow", cubin_path, choice, symbols.data, NULL};
    bool ok = run_binary_tool(dump, "nvdisasm", live_ranges ? live : sass, NULL, out, error);
    strbuf_release(&symbols);
    return ok;
}

bool disassemble(const struct dump *dump, const char *cubin_path, const struct target *only,
                 struct strbuf *sass, struct error *error) {
    return run_nvdisasm(dump, cubin_path, only, false, sass, error);
}

// A file in a new folder that goes when irdump ends. The caller frees the path.
static char *write_scratch(const char *name, const struct strbuf *bytes, struct error *error) {
    char *dir = dir_make_temp("irdump", error), *path = dir ? path_join(dir, name) : NULL;
    if (dir)
        process_remove_at_exit(dir);
    free(dir);
    if (path && file_write(path, bytes->data, bytes->len, error))
        return path;
    free(path);
    return NULL;
}

static void remove_scratch(char *path) {
    char *dir = path ? path_dirname(path) : NULL;
    if (dir)
        dir_remove_tree(dir);
    free(dir);
    free(path);
}

bool find_live_ranges(const struct dump *dump, const char *cubin_path, const struct target *only,
                      struct strbuf *table, struct error *error) {
    struct strbuf printed = {0}, cubin = {0};
    bool ok = run_nvdisasm(dump, cubin_path, only, true, &printed, error);
    if (!ok && file_read(cubin_path, &cubin, NULL) && cubin_suit_nvdisasm(&cubin)) {
        char *copy = write_scratch("copy.cubin", &cubin, error);
        ok = copy && run_nvdisasm(dump, copy, only, true, &printed, error);
        remove_scratch(copy);
    }
    live_ranges_convert(printed.data, table);
    strbuf_release(&printed);
    strbuf_release(&cubin);
    return ok;
}

bool ptxas_command(const struct dump *dump, const char *arch, struct strlist *argv, struct error *error) {
    struct strlist words = {0};
    for (size_t i = 0; dump->made_here && !words.len && i < dump->steps.len; i++) {
        const struct step *step = &dump->steps.items[i];
        if (str_equal(step->name, "ptxas") && step->arch && str_equal(step->arch, arch))
            strlist_split_shell(&words, step->command, NULL);
    }
    char *ptxas = words.len ? dump_find_step_tool(dump, words.items[0]) : NULL;
    bool ok = ptxas || (ptxas = dump_find_tool(dump, "ptxas", error));
    struct compiler_command step;
    compiler_command_parse(&step, COMPILER_PTXAS, words.len ? words.items + 1 : NULL, dump->request.directory,
                           NULL);
    compiler_command_drop(&step, ROLE_INPUT | ROLE_OUTPUT | ROLE_ARCH);
    if (ok)
        strlist_add_owned(argv, ptxas);
    compiler_command_words(&step, argv);
    strlist_add_owned(argv, xformat("-arch=%s", arch));
    compiler_command_release(&step);
    strlist_release(&words);
    return ok;
}

static void blank_out_bounds(struct strbuf *ptx) {
    static const char *const bounds[] = {".maxntid", ".reqntid", ".minnctapersm", ".maxnreg"};
    struct tokens tokens;
    char *original = xmemdup(ptx->data, ptx->len);
    tokens_read(&tokens, LANGUAGE_PTX, original, ptx->len);
    for (uint32_t t = 1; t < tokens.end; t++) {
        for (size_t i = 0; i < COUNT_OF(bounds) && ptx_is_directive(&tokens, t); i++) {
            uint32_t last = t;
            while (token_is(&tokens, t, bounds[i]) &&
                   (tokens.at[last + 1].kind == TOKEN_NUMBER || tokens.at[last + 1].word == ','))
                last++;
            if (last > t)
                memset(ptx->data + tokens.at[t].start, ' ', token_stop(&tokens, last) - tokens.at[t].start);
        }
    }
    tokens_release(&tokens);
    free(original);
}

bool assemble_unbound(const struct dump *dump, const struct target *target, struct strbuf *log,
                      struct error *error) {
    struct strbuf ptx = {0}, entries = {0};
    struct strlist argv = {0};
    struct process_result result = {0};
    bool ok = dump_read(dump, target->files[STAGE_PTX], &ptx, error) &&
              ptxas_command(dump, target->arch, &argv, error);
    blank_out_bounds(&ptx);
    for (size_t i = argv.len; i-- > 1;) {
        if (strstr(argv.items[i], "-maxrregcount")) {
            if (!strchr(argv.items[i], '=') && i + 1 < argv.len)
                strlist_remove(&argv, i + 1);
            strlist_remove(&argv, i);
        }
    }
    for (size_t i = 0; i < target->kernels.len; i++)
        if (kernel_spills(&target->kernels.items[i]))
            strbuf_addf(&entries, "%s%s", entries.len ? "," : "--entry=", target->kernels.items[i].name);
    char *path = ok ? write_scratch("unbound.ptx", &ptx, error) : NULL;
    if (path) {
        strlist_add(&argv, strbuf_text(&entries));
        strlist_add(&argv, "-v");
        strlist_add(&argv, path);
        strlist_add_owned(&argv, xformat("--output-file=%s.cubin", path));
    }
    ok =
        path && process_run(&(struct process_spec){.argv = argv.items, .merge_output = true}, &result, error);
    strbuf_add(log, strbuf_text(&result.out), result.out.len);
    process_result_release(&result);
    remove_scratch(path);
    strlist_release(&argv);
    strbuf_release(&entries);
    strbuf_release(&ptx);
    return ok;
}
