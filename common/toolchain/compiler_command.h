// What a compiler's command line means, in every spelling that nvcc, NVRTC, ptxas, clang and gcc accept.
//
//     struct compiler_command command;
//     if (compiler_command_parse(&command, COMPILER_NVCC, argv + 1, ".", error)) {
//         compiler_command_values(&command, ROLE_INCLUDE_DIR, &dirs);
//         compiler_command_drop(&command, ROLES_WRITING);
//         compiler_command_words(&command, &rest);
//     }
//     compiler_command_release(&command);
//
// Questions and changes reach into what is passed on, so -Xcompiler=-Wp\,-MD\,a.d names a dependency file.
#pragma once

#include "common/base/strlist.h"
#include "common/base/vec.h"
#include "common/toolchain/compiler.h"

// What an argument is for. A parameter called `roles` takes any number of them.
enum argument_role {
    ROLE_OTHER = 1 << 0,
    ROLE_INPUT = 1 << 1,        // a word that is neither an option nor a value
    ROLE_LIBRARY = 1 << 2,      // -l
    ROLE_READ_FILE = 1 << 3,    // another file that is read: --config, -include-pch
    ROLE_OUTPUT = 1 << 4,       // -o
    ROLE_OUTPUT_DIR = 1 << 5,   // -odir
    ROLE_DEPENDENCIES = 1 << 6, // -MD, -MF; a value is the file
    ROLE_REPORT_FILE = 1 << 7,  // another file that is written: --time, -Wl,-Map
    ROLE_SIDE_EFFECT = 1 << 8,  // changes which other files are left, or their form: --keep, -MT
    ROLE_VERBOSE = 1 << 9,      // -v, --dryrun
    ROLE_THREADS = 1 << 10,     // how many steps run at once
    ROLE_PHASE = 1 << 11,       // -c, -cubin, -E; see compiler_command_phase()
    ROLE_FORM = 1 << 12,        // which of clang's results is wanted: --cuda-device-only, -emit-llvm
    ROLE_QUOTE_DIR = 1 << 13,   // -iquote
    ROLE_INCLUDE_DIR = 1 << 14, // -I
    ROLE_SYSTEM_DIR = 1 << 15,  // -isystem
    ROLE_LAST_DIR = 1 << 16,    // -idirafter
    ROLE_PRE_INCLUDE = 1 << 17, // -include
    ROLE_PRE_MACROS = 1 << 18,  // -imacros
    ROLE_DEFINE = 1 << 19,
    ROLE_UNDEFINE = 1 << 20,
    ROLE_STANDARD = 1 << 21,
    ROLE_LANGUAGE = 1 << 22,      // -x
    ROLE_ARCH = 1 << 23,          // -arch, --offload-arch
    ROLE_CODE = 1 << 24,          // -code
    ROLE_GENCODE = 1 << 25,       // -gencode
    ROLE_LINE_INFO = 1 << 26,     // device code gets line tables: -lineinfo, -G
    ROLE_HOST_COMPILER = 1 << 27, // -ccbin
    ROLE_TOOLKIT = 1 << 28,       // --cuda-path
};

enum {
    ROLES_ALL = (ROLE_TOOLKIT << 1) - 1,
    ROLES_WRITING = ROLE_OUTPUT | ROLE_OUTPUT_DIR | ROLE_DEPENDENCIES | ROLE_REPORT_FILE | ROLE_SIDE_EFFECT,
    ROLES_HEADER_DIRS = ROLE_QUOTE_DIR | ROLE_INCLUDE_DIR | ROLE_SYSTEM_DIR | ROLE_LAST_DIR,
    ROLES_ARCHS = ROLE_ARCH | ROLE_CODE | ROLE_GENCODE,
};

// Where a command stops.
enum compiler_phase {
    PHASE_LINK, // when it does not say
    PHASE_OBJECT,
    PHASE_RELOCATABLE_OBJECT, // -dc
    PHASE_PTX,
    PHASE_CUBIN,
    PHASE_FATBIN,
    PHASE_ASSEMBLY, // -S
    PHASE_IR,       // -ltoir, -optix-ir
    PHASE_OTHER,    // -E, -lib, -fsyntax-only
};

typedef VEC(struct compiler_argument) compiler_arguments;

// An input, or an option with its value.
struct compiler_argument {
    enum argument_role role;
    enum compiler_phase phase; // for ROLE_PHASE
    struct strlist words;      // as they were typed
    struct strlist values;     // as the compiler takes them: each item of a list, without its quoting
    compiler_arguments passed; // what an option such as -Xcompiler hands on, as the other tool reads it
    const struct compiler_option *option; // NULL for an input, or an option that needs no row in the tables
};

// Owns all that it holds.
struct compiler_command {
    enum compiler compiler;
    char *program;                // NULL when only the arguments were given
    char *directory;              // where it runs
    compiler_arguments arguments; // without the program; an options file is replaced by what it holds
    struct strlist options_files; // joined to `directory`
};

// `words` follow the program, end with NULL, and may be NULL. Fails only over an options file: what the
// compiler would refuse is left for it to refuse. Release the command either way.
bool compiler_command_parse(struct compiler_command *command, enum compiler compiler, char *const *words,
                            const char *directory, struct error *error);
// For nvcc, puts the arguments in $NVCC_PREPEND_FLAGS and $NVCC_APPEND_FLAGS around the others.
bool compiler_command_add_environment(struct compiler_command *command, struct error *error);
// Both of those, for a whole command with its launchers. An unknown program's command has no arguments.
bool compiler_command_read(struct compiler_command *command, const struct strlist *argv,
                           const char *directory, struct error *error);
// For words in which a compiler's options may stand anywhere, such as a wrapper's or a line for the shell.
// They are read as the first compiler among them would, and without one as either nvcc or gcc would.
void compiler_command_guess(struct compiler_command *command, const struct strlist *words,
                            const char *directory);
void compiler_command_release(struct compiler_command *command);

bool compiler_command_has(const struct compiler_command *command, unsigned roles);
// Adds the values of those arguments, in the command's order.
void compiler_command_values(const struct compiler_command *command, unsigned roles, struct strlist *values);
// The one that counts where an option is repeated, or NULL.
const char *compiler_command_last(const struct compiler_command *command, unsigned roles);
void compiler_command_visit(const struct compiler_command *command, unsigned roles,
                            void (*visit)(const struct compiler_argument *argument, void *context),
                            void *context);
enum compiler_phase compiler_command_phase(const struct compiler_command *command);
// The program that nvcc runs for host code. The caller frees it.
char *compiler_command_host_compiler(const struct compiler_command *command);
// Adds the folders where #include looks, in the order of the search and joined to the command's folder.
void compiler_command_header_dirs(const struct compiler_command *command, unsigned roles,
                                  struct strlist *dirs);

// The files that the command names to be read (no header that an #include finds), and those that it writes,
// whether it names them or leaves that to the compiler. Each is joined to the command's folder.
void compiler_command_inputs(const struct compiler_command *command, struct strlist *paths);
void compiler_command_outputs(const struct compiler_command *command, struct strlist *paths);

void compiler_command_drop(struct compiler_command *command, unsigned roles);
// Sends the files that those arguments name to `dir`, under the same names.
void compiler_command_redirect(struct compiler_command *command, unsigned roles, const char *dir);
// Adds the words of all the arguments. Those that no change touched are as they were typed.
void compiler_command_words(const struct compiler_command *command, struct strlist *words);

// Adds NAME=VALUE for each of nvcc's two variables that is set, less the arguments with those roles.
void compiler_environment_without(unsigned roles, struct strlist *env);
