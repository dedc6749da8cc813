#include "irdump/stages/request.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/compile_commands.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvcc_plan.h"
#include "irdump/text/scan.h"

// Each list has a blank on either side of every word.
static const char wrappers[] = " ccache sccache ";
static const char output_options[] = " -o --output-file -odir --output-directory -MF -MT -MQ -MJ -keep-dir "
                                     "--keep-dir --dependency-output --dependency-target-name -time --time "
                                     "-fdevice-time-trace --fdevice-time-trace ";
static const char ignored_flags[] =
    " -MD -MMD -MP -M -MM --generate-dependencies-with-compile --generate-dependency-targets "
    "--generate-nonsystem-dependencies-with-compile -keep --keep -save-temps --save-temps -dryrun --dryrun "
    "-v --verbose -run --run -E -S -emit-llvm --cuda-device-only --cuda-host-only ";
static const char device_phases[] = " -cubin --cubin -ptx --ptx -fatbin --fatbin ";
static const char object_phases[] = " -c --compile -dc --device-c -dw --device-w ";
// Their values may look like inputs or like the flags above.
static const char options_with_values[] =
    " -Xcompiler --compiler-options -Xptxas --ptxas-options -Xcicc -Xcudafe -Xlinker --linker-options "
    "-Xnvlink -Xfatbin -Xclang -mllvm -Xcuda-ptxas -include --pre-include -D -I -isystem ";
static const char arch_options[] = " -arch --gpu-architecture --gpu-name --cuda-gpu-arch --offload-arch ";
static const char source_extensions[] = " .cu .cpp .cc .cxx .c ";
static const char binary_extensions[] = " .o .a .so ";

static bool listed_len(const char *list, const char *word, size_t len) {
    char *padded = xformat(" %.*s ", (int)len, word);
    bool found = strstr(list, padded);
    free(padded);
    return found;
}

static bool listed(const char *list, const char *word) {
    return listed_len(list, word, strlen(word));
}

static bool names_option(const char *list, const char *word) {
    return listed_len(list, word, strcspn(word, "="));
}

// The value of a listed option at words[*index], as "-o=VALUE" or "-o VALUE"; moves the index onto it.
static const char *option_value(const char *list, const struct strlist *words, size_t *index) {
    const char *word = words->items[*index], *equals = strchrnul(word, '=');
    if (!names_option(list, word))
        return NULL;
    return *equals ? equals + 1 : words->items[*index + 1] ? words->items[++*index] : "";
}

static bool is_clang(const char *word) {
    return str_starts_with(path_basename(word), "clang") && !listed(source_extensions, path_extension(word));
}

bool is_compiler_word(const char *word) {
    return nvcc_is_program(word) || is_clang(word) || listed(wrappers, path_basename(word));
}

const char *command_source(const struct strlist *command, const char **output) {
    const char *source = NULL;
    bool compiles = false;
    *output = NULL;
    for (size_t i = 1; i < command->len; i++) {
        const char *word = command->items[i], *value = option_value(" -o --output-file ", command, &i);
        if (value)
            *output = value;
        else if (listed(options_with_values, word) || listed(output_options, word))
            i++;
        else if (listed(object_phases, word) || listed(device_phases, word))
            compiles = true;
        else if (*word != '-' && listed(source_extensions, path_extension(word)))
            source = word;
    }
    return compiles ? source : NULL;
}

static bool names_source(const struct request *request, const char *word) {
    char *path = path_join(request->directory, word);
    bool same = file_is_same(path, request->source);
    free(path);
    return same;
}

// Keeps the flags that shape the code. Returns whether the words ask for an object or a fat binary.
static bool take_flags(struct request *request, const struct strlist *words, size_t first) {
    bool bundles = false;
    for (size_t i = first; i < words->len; i++) {
        const char *word = words->items[i], *extension = path_extension(word);
        bool for_ptxas = request->driver == DRIVER_PTX && str_equal(word, "-Xptxas");
        if (for_ptxas || option_value(output_options, words, &i) || listed(ignored_flags, word) ||
            str_equal(word, "{}"))
            continue;
        if (listed(options_with_values, word) && i + 1 < words->len) {
            strlist_add(&request->flags, word);
            strlist_add(&request->flags, words->items[++i]);
        } else if (listed(device_phases, word)) {
            request->device_only = true;
            bundles = strstr(word, "fatbin");
        } else if (listed(object_phases, word)) {
            bundles = true;
            if (listed(" -dc --device-c ", word))
                strlist_add(&request->flags, "-rdc=true");
        } else if (*word != '-' && names_source(request, word)) {
            free(request->source_word);
            request->source_word = xstrdup(word);
        } else if (*word == '-' ||
                   (!listed(source_extensions, extension) && !listed(binary_extensions, extension))) {
            strlist_add(&request->flags, word);
        }
    }
    return bundles || (first > 0 && !request->device_only);
}

static char *gencode_flag(const char *arch) {
    return xformat("-gencode=arch=compute_%s,code=%s", strchr(arch, '_') ? strchr(arch, '_') + 1 : arch,
                   arch);
}

// In an object, -arch=sm_90a also stands for plain compute_90, which rejects wgmma.
static void narrow_specific_arch(struct strlist *flags) {
    for (size_t i = 0; i < flags->len; i++)
        if (str_starts_with(flags->items[i], "-code") || str_starts_with(flags->items[i], "--gpu-code"))
            return;
    for (size_t i = 0; i < flags->len; i++) {
        size_t last = i;
        const char *arch = option_value(arch_options, flags, &last);
        if (!arch || !str_starts_with(arch, "sm_") || char_is_digit(arch[strlen(arch) - 1]))
            continue;
        char *flag = gencode_flag(arch);
        if (last > i)
            strlist_remove(flags, last);
        free(flags->items[i]);
        flags->items[i] = flag;
    }
}

static bool has_option(const char *list, const struct strlist *flags) {
    for (size_t i = 0; i < flags->len; i++)
        if (names_option(list, flags->items[i]))
            return true;
    return false;
}

static void add_archs(struct request *request, const struct strlist *archs) {
    if (has_option(arch_options, &request->flags) ||
        has_option(" -gencode --generate-code ", &request->flags) || request->driver == DRIVER_CUBIN)
        return;
    for (size_t i = 0; i < archs->len; i++) {
        const char *option = request->driver == DRIVER_CLANG ? "--cuda-gpu-arch" : "-arch";
        strlist_add_owned(&request->flags, request->driver == DRIVER_NVCC
                                               ? gencode_flag(archs->items[i])
                                               : xformat("%s=%s", option, archs->items[i]));
    }
}

static char *find_named_compiler(const char *word, const char *directory, struct error *error) {
    if (str_equal(word, "nvcc") || str_equal(word, "ptxas"))
        return cuda_find_tool(word, error);
    char *path = strchr(word, '/') ? path_join(directory, word) : process_find_program(word, NULL);
    if (path && access(path, X_OK) == 0)
        return path;
    free(path);
    error_set(error, "cannot find the compiler %s", word);
    return NULL;
}

// `program` is the command's first word, or NULL when there were only flags.
static bool choose_compiler(struct request *request, const char *program, bool nvrtc, struct error *error) {
    if (path_has_extension(request->source, ".cubin")) {
        request->driver = DRIVER_CUBIN;
    } else if (path_has_extension(request->source, ".ptx")) {
        request->driver = DRIVER_PTX;
        program = program && str_equal(path_basename(program), "ptxas") ? program : "ptxas";
    } else if (nvrtc) {
        request->driver = DRIVER_NVRTC;
    } else if (program && is_clang(program)) {
        request->driver = DRIVER_CLANG;
    } else if (program && !nvcc_is_program(program)) {
        return error_set(error, "cannot look inside %s: the command must be nvcc or clang", program);
    }
    bool has_program = request->driver != DRIVER_CUBIN && request->driver != DRIVER_NVRTC;
    request->compiler = has_program
                            ? find_named_compiler(program ? program : "nvcc", request->directory, error)
                            : xstrdup("");
    return request->compiler;
}

static bool read_words(struct request *request, struct strlist *words, const struct request_options *options,
                       struct error *error) {
    while (words->len > 1 && listed(wrappers, path_basename(words->items[0])))
        strlist_remove(words, 0);
    const char *program = words->len && words->items[0][0] != '-' ? words->items[0] : NULL;
    if (!choose_compiler(request, program, options->nvrtc, error) ||
        !compile_command_expand(words, request->directory, error))
        return false;
    bool bundles = take_flags(request, words, program != NULL);
    if (request->driver == DRIVER_NVCC && !bundles)
        narrow_specific_arch(&request->flags);
    add_archs(request, &options->archs);
    return true;
}

bool request_make(struct request *request, const char *source, const struct request_options *options,
                  struct error *error) {
    *request = (struct request){.source = path_absolute(source), .directory = getcwd(NULL, 0)};
    if (!request->directory)
        return error_set_errno(error, "cannot find the working folder");
    if (access(source, R_OK) != 0)
        return error_set_errno(error, "cannot read %s", source);
    struct compile_command entry = {0};
    if (options->database) {
        if (!compile_commands_find(options->database, source, &entry, error))
            return false;
        free(request->directory);
        request->directory = xstrdup(entry.directory);
    }
    request->source_word = xstrdup(options->database || *source == '-' ? request->source : source);
    strlist_add_all(&entry.arguments, &options->words);
    bool ok = read_words(request, &entry.arguments, options, error);
    compile_command_release(&entry);
    return ok;
}

void request_split_archs(const struct request *request, struct strlist *archs, struct strlist *other_flags) {
    for (size_t i = 0; i < request->flags.len; i++) {
        const char *arch = option_value(arch_options, &request->flags, &i);
        if (!arch)
            strlist_add(other_flags, request->flags.items[i]);
        else if (!strlist_contains(archs, arch))
            strlist_add(archs, arch);
    }
}

bool request_lacks_language(const struct request *request) {
    return request->driver == DRIVER_NVCC && !str_equal(path_extension(request->source), ".cu") &&
           !has_option(" -x --x ", &request->flags);
}

void request_add_autodd_command(const struct request *request, struct strbuf *out) {
    char *here = getcwd(NULL, 0);
    if (!here || !str_equal(here, request->directory)) {
        strbuf_add_str(out, "cd ");
        strbuf_add_shell_word(out, request->directory);
        strbuf_add_str(out, " && ");
    }
    free(here);
    strbuf_add_str(out, "autodd ");
    strbuf_add_shell_word(out, request->source_word);
    strbuf_add_str(out, request->driver == DRIVER_NVRTC ? " --nvrtc --" : " -- ");
    if (request->driver != DRIVER_NVRTC)
        strbuf_add_shell_word(out, request->compiler);
    if (request_lacks_language(request))
        strbuf_add_str(out, " --x=cu");
    if (request->flags.len)
        strbuf_add_char(out, ' ');
    strlist_join_shell(&request->flags, out);
    if (request->driver == DRIVER_NVCC || request->driver == DRIVER_CLANG)
        strbuf_add_str(out, request->driver == DRIVER_NVCC && request->device_only ? " -fatbin" : " -c");
    if (request->driver != DRIVER_NVRTC)
        strbuf_add_str(out, " {}");
}
