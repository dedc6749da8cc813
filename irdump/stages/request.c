#include "irdump/stages/request.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/compile_commands.h"
#include "common/toolchain/cuda.h"
#include "irdump/text/scan.h"

static bool has_source_extension(const char *word) {
    static const char *const extensions[] = {".cu", ".cpp", ".cc", ".cxx", ".c"};
    return str_index(extensions, COUNT_OF(extensions), path_extension(word)) >= 0;
}

bool is_compiler_word(const char *word) {
    enum compiler compiler = has_source_extension(word) ? COMPILER_UNKNOWN : compiler_named(word);
    return compiler == COMPILER_NVCC || compiler == COMPILER_CLANG || compiler_is_launcher(word);
}

static bool makes_device_code_only(enum compiler_phase phase) {
    return phase == PHASE_PTX || phase == PHASE_CUBIN || phase == PHASE_FATBIN;
}

static bool makes_object(enum compiler_phase phase) {
    return phase == PHASE_OBJECT || phase == PHASE_RELOCATABLE_OBJECT;
}

const char *command_source(const struct compiler_command *command) {
    enum compiler_phase phase = compiler_command_phase(command);
    bool has_language = compiler_command_has(command, ROLE_LANGUAGE);
    const char *source = NULL;
    for (size_t i = 0; i < command->arguments.len; i++) {
        const struct compiler_argument *argument = &command->arguments.items[i];
        if (argument->role == ROLE_INPUT && (has_language || has_source_extension(argument->words.items[0])))
            source = argument->words.items[0];
    }
    return makes_object(phase) || makes_device_code_only(phase) ? source : NULL;
}

bool command_is_cuda(const struct compiler_command *command, const char *source) {
    const char *language = compiler_command_last(command, ROLE_LANGUAGE);
    return language ? str_starts_with(language, "cu") : path_has_extension(source, ".cu");
}

char *command_dump_dir(const struct compiler_command *command, const char *source) {
    const char *output = compiler_command_last(command, ROLE_OUTPUT);
    return xformat("%s.irdump", output ? output : path_basename(source));
}

// A word that is no file may be the value of an option that is newer than we are.
static void take_input(struct request *request, const char *word) {
    static const char *const others[] = {".o", ".a", ".so"};
    char *path = path_join(request->directory, word);
    if (file_is_same(path, request->source)) {
        free(request->source_word);
        request->source_word = xstrdup(word);
    } else if ((!file_exists(path) || dir_exists(path)) && !has_source_extension(word) &&
               !str_equal(word, "{}") && str_index(others, COUNT_OF(others), path_extension(word)) < 0) {
        strlist_add(&request->flags, word);
    }
    free(path);
}

static char *gencode_flag(const char *arch) {
    return xformat("-gencode=arch=compute_%s,code=%s", strchr(arch, '_') ? strchr(arch, '_') + 1 : arch,
                   arch);
}

// In an object, -arch=sm_90a also stands for plain compute_90, which rejects wgmma. So where the user asks
// for no object, this is the architecture to ask for by itself, or NULL.
static const char *arch_to_narrow(const struct compiler_command *command, bool is_whole) {
    enum compiler_phase phase = compiler_command_phase(command);
    const char *arch = compiler_command_last(command, ROLE_ARCH);
    bool bundles = makes_object(phase) || phase == PHASE_FATBIN || (is_whole && phase == PHASE_LINK);
    bool is_specific = arch && str_starts_with(arch, "sm_") && !char_is_digit(arch[strlen(arch) - 1]);
    return is_specific && !bundles && !compiler_command_has(command, ROLE_CODE) ? arch : NULL;
}

// Keeps the flags that shape the code.
static void take_flags(struct request *request, struct compiler_command *command, bool is_whole) {
    compiler_command_drop(command, ROLES_WRITING | ROLE_VERBOSE | ROLE_THREADS | ROLE_FORM);
    bool is_nvcc = request->driver == DRIVER_NVCC;
    const char *narrow = is_nvcc ? arch_to_narrow(command, is_whole) : NULL;
    request->device_only = is_nvcc && makes_device_code_only(compiler_command_phase(command));
    for (size_t i = 0; i < command->arguments.len; i++) {
        const struct compiler_argument *argument = &command->arguments.items[i];
        if (argument->role == ROLE_INPUT)
            take_input(request, argument->words.items[0]);
        else if (argument->phase == PHASE_RELOCATABLE_OBJECT)
            strlist_add(&request->flags, "-rdc=true");
        else if (argument->role == ROLE_PHASE ? argument->phase == PHASE_IR
                                              : argument->role != ROLE_ARCH || !narrow)
            strlist_add_all(&request->flags, &argument->words);
    }
    if (narrow)
        strlist_add_owned(&request->flags, gencode_flag(narrow));
}

static void add_archs(struct request *request, enum compiler compiler, const struct strlist *archs) {
    for (size_t i = 0; i < archs->len; i++) {
        const char *option = compiler == COMPILER_CLANG ? "--cuda-gpu-arch" : "-arch";
        strlist_add_owned(&request->flags, compiler == COMPILER_NVCC && request->driver != DRIVER_NVRTC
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

// A program for PTX that does not say what it is, is taken for a ptxas.
static enum compiler compiler_of_ptx(const char *program) {
    enum compiler compiler = compiler_identify(program);
    return compiler ? compiler : COMPILER_PTXAS;
}

// `program` is the command's first word, or NULL when there were only flags. Returns whose flags they are.
static enum compiler choose_compiler(struct request *request, const char *program, struct error *error) {
    bool is_ptx = path_has_extension(request->source, ".ptx");
    if (path_has_extension(request->source, ".cubin") || (request->given.nvrtc && !is_ptx)) {
        request->driver = path_has_extension(request->source, ".cubin") ? DRIVER_CUBIN : DRIVER_NVRTC;
        request->compiler = xstrdup("");
        return program ? COMPILER_NVCC : COMPILER_NVRTC;
    }
    request->compiler = find_named_compiler(program  ? program
                                            : is_ptx ? "ptxas"
                                                     : "nvcc",
                                            request->directory, error);
    if (!request->compiler)
        return COMPILER_UNKNOWN;
    enum compiler compiler =
        is_ptx ? compiler_of_ptx(request->compiler) : compiler_identify(request->compiler);
    request->driver = is_ptx ? DRIVER_PTX : compiler == COMPILER_CLANG ? DRIVER_CLANG : DRIVER_NVCC;
    if (compiler == COMPILER_NVCC || compiler == (is_ptx ? COMPILER_PTXAS : COMPILER_CLANG))
        return compiler;
    error_set(error, "cannot look inside %s: the command must be nvcc or %s", request->compiler,
              is_ptx ? "ptxas" : "clang");
    return COMPILER_UNKNOWN;
}

static bool read_words(struct request *request, struct strlist *words, struct error *error) {
    while (words->len > 1 && compiler_is_launcher(words->items[0]))
        strlist_remove(words, 0);
    const char *program = words->len && !strchr("-@", words->items[0][0]) ? words->items[0] : NULL;
    enum compiler compiler = choose_compiler(request, program, error);
    if (!compiler)
        return false;
    for (size_t i = words->len; compiler == COMPILER_PTXAS && i-- > 0;)
        if (str_equal(words->items[i], "-Xptxas")) // as those who know nvcc would write
            strlist_remove(words, i);
    struct compiler_command command;
    bool ok = compiler_command_parse(&command, compiler, program ? words->items + 1 : words->items,
                                     request->directory, error) &&
              (!*request->compiler || compiler_command_add_environment(&command, error));
    for (size_t i = 0; ok && i < command.options_files.len; i++)
        ok = claim_input(command.options_files.items[i], error);
    if (ok)
        take_flags(request, &command, program);
    if (ok && request->driver != DRIVER_CUBIN && !compiler_command_has(&command, ROLE_ARCH | ROLE_GENCODE))
        add_archs(request, compiler, &request->given.archs);
    compiler_command_release(&command);
    return ok;
}

// Fills in the rest of a request that has its source, its folder and what was given.
static bool complete_request(struct request *request, struct error *error) {
    struct compile_command entry = {0};
    if (request->given.database) {
        if (!compile_commands_find(request->given.database, request->source, &entry, error))
            return false;
        free(request->directory);
        request->directory = xstrdup(entry.directory);
    }
    strlist_add_all(&entry.arguments, &request->given.words);
    bool ok = read_words(request, &entry.arguments, error);
    compile_command_release(&entry);
    return ok;
}

bool request_make(struct request *request, const char *source, const struct request_options *options,
                  struct error *error) {
    *request = (struct request){.source = path_absolute(source), .directory = getcwd(NULL, 0)};
    if (!request->directory)
        return error_set_errno(error, "cannot find the working folder");
    if (access(source, R_OK) != 0)
        return error_set_errno(error, "cannot read %s", source);
    request->source_word = xstrdup(options->database || *source == '-' ? request->source : source);
    request_keep_options(request, options);
    return complete_request(request, error);
}

bool request_renew(struct request *request, const struct request *earlier, struct error *error) {
    *request = (struct request){.source = xstrdup(earlier->source),
                                .source_word = xstrdup(earlier->source_word),
                                .directory = xstrdup(earlier->directory)};
    request_keep_options(request, &earlier->given);
    return complete_request(request, error) ||
           error_prefix(error, "cannot repeat the dump's command (give a new one after --)");
}

struct compiler_command request_command(const struct request *request) {
    enum compiler compiler = request->driver == DRIVER_NVCC    ? COMPILER_NVCC
                             : request->driver == DRIVER_CLANG ? COMPILER_CLANG
                             : request->driver == DRIVER_PTX   ? compiler_of_ptx(request->compiler)
                                                               : COMPILER_NVRTC;
    struct compiler_command command;
    compiler_command_parse(&command, compiler, request->flags.items, request->directory, NULL);
    command.program = xstrdup(request->compiler);
    return command;
}

bool request_lacks_language(const struct request *request) {
    if (request->driver != DRIVER_NVCC || str_equal(path_extension(request->source), ".cu"))
        return false;
    struct compiler_command command = request_command(request);
    bool has_language = compiler_command_has(&command, ROLE_LANGUAGE);
    compiler_command_release(&command);
    return !has_language;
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
