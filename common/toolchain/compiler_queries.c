// Questions about a parsed command.
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/compiler_command.h"

static void visit_all(const compiler_arguments *arguments, unsigned roles,
                      void (*visit)(const struct compiler_argument *argument, void *context), void *context) {
    for (size_t i = 0; i < arguments->len; i++) {
        if (arguments->items[i].role & roles)
            visit(&arguments->items[i], context);
        visit_all(&arguments->items[i].passed, roles, visit, context);
    }
}

void compiler_command_visit(const struct compiler_command *command, unsigned roles,
                            void (*visit)(const struct compiler_argument *argument, void *context),
                            void *context) {
    visit_all(&command->arguments, roles, visit, context);
}

static void remember(const struct compiler_argument *argument, void *last) {
    *(const struct compiler_argument **)last = argument;
}

static const struct compiler_argument *last_argument(const struct compiler_command *command, unsigned roles) {
    const struct compiler_argument *last = NULL;
    compiler_command_visit(command, roles, remember, (void *)&last);
    return last;
}

bool compiler_command_has(const struct compiler_command *command, unsigned roles) {
    return last_argument(command, roles);
}

const char *compiler_command_last(const struct compiler_command *command, unsigned roles) {
    const struct compiler_argument *last = last_argument(command, roles);
    return last && last->values.len ? vec_last(&last->values) : NULL;
}

static void add_values(const struct compiler_argument *argument, void *values) {
    strlist_add_all(values, &argument->values);
}

void compiler_command_values(const struct compiler_command *command, unsigned roles, struct strlist *values) {
    compiler_command_visit(command, roles, add_values, values);
}

// Of several phases, the one that stops first counts.
static void keep_earliest(const struct compiler_argument *argument, void *context) {
    static const int earliness[] = {
        [PHASE_OBJECT] = 1, [PHASE_RELOCATABLE_OBJECT] = 2, [PHASE_FATBIN] = 3, [PHASE_CUBIN] = 4,
        [PHASE_PTX] = 5,    [PHASE_ASSEMBLY] = 5,           [PHASE_IR] = 5,     [PHASE_OTHER] = 6};
    enum compiler_phase *phase = context;
    if (earliness[argument->phase] > earliness[*phase])
        *phase = argument->phase;
}

enum compiler_phase compiler_command_phase(const struct compiler_command *command) {
    enum compiler_phase phase = command->compiler == COMPILER_PTXAS ? PHASE_CUBIN : PHASE_LINK;
    compiler_command_visit(command, ROLE_PHASE, keep_earliest, &phase);
    return phase;
}

char *compiler_command_host_compiler(const struct compiler_command *command) {
    const char *named = compiler_command_last(command, ROLE_HOST_COMPILER);
    named = named ? named : getenv("NVCC_CCBIN");
    if (!named || !*named)
        return xstrdup("gcc");
    return dir_exists(named) ? path_join(named, "gcc") : xstrdup(named);
}

static void add_paths(const struct compiler_command *command, unsigned roles, struct strlist *paths) {
    struct strlist names = {0};
    compiler_command_values(command, roles, &names);
    for (size_t i = 0; i < names.len; i++)
        if (!str_equal(names.items[i], "-"))
            strlist_add_owned(paths, path_join(command->directory, names.items[i]));
    strlist_release(&names);
}

void compiler_command_header_dirs(const struct compiler_command *command, unsigned roles,
                                  struct strlist *dirs) {
    for (unsigned role = ROLE_QUOTE_DIR; role <= ROLE_LAST_DIR; role <<= 1)
        add_paths(command, role & roles, dirs);
}

// -include looks in the working folder, and then where #include does.
static void add_pre_includes(const struct compiler_command *command, struct strlist *paths) {
    struct strlist names = {0}, dirs = {0};
    compiler_command_values(command, ROLE_PRE_INCLUDE | ROLE_PRE_MACROS, &names);
    strlist_add(&dirs, command->directory);
    compiler_command_header_dirs(command, ROLES_HEADER_DIRS, &dirs);
    for (size_t i = 0; i < names.len; i++) {
        bool found = false;
        for (size_t j = 0; !found && j < dirs.len; j++) {
            char *path = path_join(dirs.items[j], names.items[i]);
            found = file_exists(path);
            if (found)
                strlist_add(paths, path);
            free(path);
        }
    }
    strlist_release(&names);
    strlist_release(&dirs);
}

void compiler_command_inputs(const struct compiler_command *command, struct strlist *paths) {
    add_paths(command, ROLE_INPUT | ROLE_READ_FILE, paths);
    add_pre_includes(command, paths);
    strlist_add_all(paths, &command->options_files);
}

// The names of the main outputs when there is no -o.
static void add_usual_names(const struct compiler_command *command, struct strlist *names) {
    static const char *const extensions[PHASE_OTHER + 1] = {
        [PHASE_OBJECT] = ".o",    [PHASE_RELOCATABLE_OBJECT] = ".o", [PHASE_PTX] = ".ptx",
        [PHASE_CUBIN] = ".cubin", [PHASE_FATBIN] = ".fatbin",        [PHASE_ASSEMBLY] = ".s"};
    enum compiler_phase phase = compiler_command_phase(command);
    struct strlist inputs = {0};
    if (command->compiler == COMPILER_UNKNOWN || command->compiler == COMPILER_NVRTC)
        return;
    if (command->compiler == COMPILER_PTXAS || phase == PHASE_LINK)
        strlist_add(names, phase == PHASE_LINK ? "a.out" : "elf.o");
    else if (extensions[phase])
        compiler_command_values(command, ROLE_INPUT, &inputs);
    for (size_t i = 0; i < inputs.len; i++)
        strlist_add_owned(names, path_with_extension(path_basename(inputs.items[i]), extensions[phase]));
    strlist_release(&inputs);
}

void compiler_command_outputs(const struct compiler_command *command, struct strlist *paths) {
    const char *output = compiler_command_last(command, ROLE_OUTPUT);
    const char *output_dir = output ? NULL : compiler_command_last(command, ROLE_OUTPUT_DIR);
    char *dir = output_dir ? path_join(command->directory, output_dir) : xstrdup(command->directory);
    struct strlist names = {0}, dependencies = {0};
    if (!output)
        add_usual_names(command, &names);
    else if (!str_equal(output, "-"))
        strlist_add(&names, output);
    compiler_command_values(command, ROLE_DEPENDENCIES, &dependencies);
    if (compiler_command_has(command, ROLE_DEPENDENCIES) && !dependencies.len)
        for (size_t i = 0, count = names.len; i < count; i++)
            strlist_add_owned(&names, path_with_extension(names.items[i], ".d"));
    for (size_t i = 0; i < names.len; i++)
        strlist_add_owned(paths, path_join(dir, names.items[i]));
    add_paths(command, ROLE_DEPENDENCIES | ROLE_REPORT_FILE, paths);
    strlist_release(&names);
    strlist_release(&dependencies);
    free(dir);
}
