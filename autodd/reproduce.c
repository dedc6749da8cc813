#include "autodd/reproduce.h"

#include "autodd/project_result.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

static void add_word(struct strbuf *out, const char *before, const char *word) {
    strbuf_add_str(out, before);
    strbuf_add_shell_word(out, word);
}

// From the folder that the command runs in.
static char *path_of_result(const struct reduction *reduction, const char *output) {
    char *real = file_place(output), *path = path_relative(real, reduction->oracle.layout.work_dir);
    free(real);
    return path;
}

// Puts "{}" where a line for the shell spells out the file's path.
static void open_holes(char **line, const char *file) {
    struct strbuf out = {0};
    size_t len = strlen(file);
    for (const char *at = *line; *at;) {
        bool is_file = (at == *line || strchr(" \t\n<", at[-1])) && str_starts_with(at, file) &&
                       strchr(" \t\n;&|>)", at[len]);
        strbuf_add(&out, is_file ? "{}" : at, is_file ? 2 : 1);
        at += is_file ? len : 1;
    }
    free(*line);
    *line = strbuf_detach(&out);
}

// As "a.o" for "a.cu": a compiler would make no such file of the result.
static bool names_a_product(const char *word, const char *file) {
    const char *name = path_basename(file);
    char *stem = xformat(" %.*s.", (int)(path_extension(name) - name), name);
    const char *found = strstr(word, stem);
    while (found && str_starts_with(found, " a.out"))
        found = strstr(found + 1, stem);
    free(stem);
    return found;
}

// False if the command works only on a file with the input's own name.
static bool make_room_for_result(struct command *command, const char *file) {
    bool has_hole = command->kind == COMMAND_NVRTC, has_product = false;
    for (size_t i = 0; i < command->words.len; i++) {
        open_holes(&command->words.items[i], file);
        has_hole |= strstr(command->words.items[i], "{}") != NULL;
        has_product |= names_a_product(command->words.items[i], file);
    }
    return has_hole && !has_product;
}

// A script or a build line that finds the file by itself gets a folder in which the result has that name.
static void add_change_of_folder(const struct reduction *reduction, const char *result, struct strbuf *out) {
    const char *file = reduction->oracle.layout.file;
    char *dir = path_dirname(file);
    strbuf_add_str(out, "d=$(mktemp -d)");
    // So that ".." stays inside the temporary folder.
    for (const char *at = file; str_starts_with(at, "../"); at += strlen("../"))
        strbuf_add_str(out, "/_");
    if (!str_equal(dir, "."))
        add_word(out, " && mkdir -p \"$d\"/", dir);
    if (reduction->command.kind != COMMAND_SCRIPT)
        strbuf_add_str(out, " && cp -RLp . \"$d\"");
    // The copy of a build tree has to be told where it is now.
    if (reduction->task->scope.trees.len)
        strbuf_add_str(out, " && grep -rlIFZ \"$PWD\" \"$d\" | xargs -0 sed -i \"s|$PWD|$d|g\"");
    add_word(out, " && cp ", result);
    add_word(out, " \"$d\"/", file);
    strbuf_add_str(out, " && cd \"$d\" && ");
    free(dir);
}

static void add_entry_to_project(const struct reduction *reduction, struct strbuf *out) {
    char *dir = project_result_path(reduction, reduction->task->folder),
         *way = path_relative(dir, reduction->task->folder);
    add_word(out, "cd ", way);
    strbuf_add_str(out, " && ");
    free(way);
    free(dir);
}

// A header that stayed beside the input is not beside a result in another folder.
static void add_folder_of_headers(const struct reduction *reduction, const char *result, struct strbuf *out) {
    const struct candidate *saved = reduction->saved ? reduction->saved : reduction->task->candidate;
    char *input = path_relative(reduction->oracle.layout.input, reduction->oracle.layout.work_dir);
    char *input_dir = path_dirname(input), *result_dir = path_dirname(result);
    if (!task_is_project(reduction->task) && command_is_compiler(&reduction->command) &&
        saved->imports.count && !str_equal(input_dir, result_dir))
        add_word(out, " -I", input_dir);
    free(result_dir);
    free(input_dir);
    free(input);
}

static void add_build(const struct reduction *reduction, const struct command *command, const char *result,
                      struct strbuf *out) {
    static const char *const variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"};
    for (size_t i = 0; reduction->command.kind == COMMAND_NVCC && i < COUNT_OF(variables); i++) {
        if (getenv(variables[i])) {
            strbuf_add_str(out, variables[i]);
            add_word(out, "=", getenv(variables[i]));
            strbuf_add_char(out, ' ');
        }
    }
    command_describe(command, result, out);
    if (reduction->oracle.run.line_flag)
        add_word(out, " ", reduction->oracle.run.line_flag);
    add_folder_of_headers(reduction, result, out);
}

static void add_run(const struct reduction *reduction, struct strbuf *out) {
    struct compiler_command meaning = command_meaning(&reduction->command);
    const char *output = compiler_command_last(&meaning, ROLE_OUTPUT);
    const char *tool = reduction->oracle.run.sanitizer_tool;
    char *program = path_join(".", output ? output : "a.out");
    strbuf_add_str(out, " &&");
    if (tool)
        add_word(out, " compute-sanitizer --tool ", tool);
    add_word(out, " ", program);
    free(program);
    compiler_command_release(&meaning);
}

char *reproduce_command_for(const struct reduction *reduction, const struct command *given,
                            const char *path) {
    const struct oracle *oracle = &reduction->oracle;
    struct strbuf line = {0}, safe = {0};
    char *result = path_of_result(reduction, path);
    if (!file_is_same(reduction->task->folder, oracle->layout.work_dir)) {
        add_word(&line, "cd ", oracle->layout.work_dir);
        strbuf_add_str(&line, " && ");
    }
    struct command command = command_copy(given);
    const char *file = oracle->layout.file;
    if (task_is_project(reduction->task))
        add_entry_to_project(reduction, &line);
    else if (make_room_for_result(&command, file))
        file = result;
    else
        add_change_of_folder(reduction, result, &line);
    add_build(reduction, &command, file, &line);
    if (oracle->spec.run)
        add_run(reduction, &line);
    if (oracle->spec.differs_from) {
        strbuf_add_str(&line, " && ");
        add_build(reduction, &command, file, &line);
        strbuf_add_char(&line, ' ');
        strlist_join_shell(&oracle->run.reference_flags, &line);
        add_run(reduction, &line);
    }
    safe_add_name(&safe, line.data);
    if (!str_equal(safe.data, line.data)) {
        strbuf_set_len(&safe, 0);
        strbuf_add_str(&safe, "eval ");
        safe_add_shell_word(&safe, line.data);
    }
    strbuf_release(&line);
    command_release(&command);
    free(result);
    return strbuf_detach(&safe);
}

char *reproduce_command(const struct reduction *reduction) {
    return reproduce_command_for(reduction, &reduction->command, reduction->task->output);
}
