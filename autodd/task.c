#include "autodd/task.h"

#include <sys/stat.h>
#include <unistd.h>

#include "autodd/inputs.h"
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/finish.h"
#include "autodd/languages/ptx/ptx.h"
#include "autodd/languages/table.h"
#include "autodd/project.h"
#include "autodd/project_result.h"
#include "autodd/result.h"
#include "autodd/state.h"
#include "autodd/testers/local/validity.h"
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/compile_commands.h"

static char *with_extension(const char *path, const char *infix, const char *extension) {
    return xformat("%.*s%s%s", (int)(path_extension(path) - path), path, infix, extension);
}

static bool read_source(const char *path, struct strbuf *text, struct error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, "cannot reduce %s: it is not a regular file", path);
    if (stat(path, &status) == 0 && status.st_size > SOURCE_MAX_BYTES)
        return error_set(error, "cannot reduce %s: it is larger than the limit of %d MiB", path,
                         SOURCE_MAX_BYTES >> 20);
    return file_read(path, text, error) && (source_check(strbuf_text(text), text->len, error) ||
                                            error_prefix(error, "cannot reduce %s", path));
}

static bool command_from_project(struct task *task, const struct options *options, struct error *error) {
    struct compile_command entry;
    if (!compile_commands_find(options->project, task->input, &entry, error))
        return false;
    strlist_add_all(&entry.arguments, &options->after_dashes);
    bool ok = (chdir(entry.directory) == 0 || error_set_errno(error, "cannot enter %s", entry.directory)) &&
              command_from_words(&task->command, &entry.arguments, task->input, error);
    compile_command_release(&entry);
    return ok;
}

static bool command_from_script(struct command *command, const char *script, struct error *error) {
    char *path = file_exists(script) ? path_absolute(script) : process_find_program(script, NULL);
    if (!path)
        return error_set(error, "cannot find the test %s", script);
    command->kind = COMMAND_SCRIPT;
    strlist_add_owned(&command->words, path);
    return access(path, X_OK) == 0 || error_set(error, "the test %s is not executable: try chmod +x", script);
}

static bool command_as_usual(struct task *task, const struct strlist *flags, struct error *error) {
    const struct language *language = task->language;
    if (!language->usual_command)
        return error_set(error, "give the command that fails after --, since %s has no usual one",
                         language->title);
    struct strlist words = {0};
    strlist_split_shell(&words, language->usual_command, NULL);
    strlist_add_all(&words, flags);
    bool ok = command_from_words(&task->command, &words, task->input, error);
    strlist_release(&words);
    return ok;
}

static bool choose_command(struct task *task, const struct options *options, const struct strlist *words,
                           const char *text, struct error *error) {
    if (options->test_script)
        return command_from_script(&task->command, options->test_script, error);
    if (options->project && !task_is_project(task))
        return command_from_project(task, options, error);
    if (options->nvrtc) {
        task->command = (struct command){.kind = COMMAND_NVRTC, .compiler = COMPILER_NVRTC};
        strlist_add_all(&task->command.words, words);
        return true;
    }
    if (words->len && words->items[0][0] != '-')
        return command_from_words(&task->command, words, task->input, error);
    bool is_ptx = task->language == &ptx_language;
    if (dir_exists(options->input) && task->language != &cuda_language)
        return error_set(
            error,
            "give the command that fails after --, since a folder does not say which file to start from");
    if (task->language && task->language != &cuda_language && !is_ptx)
        return command_as_usual(task, words, error);
    return command_from_flags(&task->command, words, is_ptx ? text : NULL, options->failure.run, error);
}

static bool check_features(struct task *task, const struct options *options, struct error *error) {
    if (task->language != &cuda_language &&
        (options->standalone || options->to_ptx || options->failure.run || options->nvrtc))
        return error_set(error,
                         "--standalone, --to-ptx, --run and --nvrtc are for CUDA source, and this is %s",
                         task->language->title);
    if (task_is_project(task) && options->to_ptx)
        return error_set(error, "--to-ptx takes one file");
    if (options->to_ptx && task->command.kind != COMMAND_NVCC)
        return error_set(error, "--to-ptx needs a command that starts with nvcc");
    if (!command_is_compiler(&task->command) && (options->standalone || options->failure.run))
        return error_set(error, "%s needs a command that starts with nvcc, clang or gcc",
                         options->standalone ? "--standalone" : "running the program");
    return true;
}

static void set_up_language(struct task *task, const struct options *options) {
    task->setup.runs = options->failure.run;
    task->setup.without_libclang = options->no_libclang;
    task->setup.sound = !options->failure.no_guards && command_runs_a_compiler(&task->command);
    task->setup.keeps_message = options->failure.err_msg || options->failure.err_regex;
    command_flatten(&task->command, &task->setup.command);
}

static const struct language *choose_language(const struct task *task, const struct options *options,
                                              const char *path) {
    const struct language *language =
        options->language ? language_named(options->language, NULL) : language_of_path(path);
    if (language)
        return language;
    if (command_is_compiler(&task->command) || options->nvrtc)
        return &cuda_language;
    cli_warning("the extension of %s names no language, so it is reduced as text; --language chooses one",
                path_basename(path));
    return language_of_last_resort;
}

static void add_source(struct task *task, const struct language *language, const char *path,
                       struct strbuf *text) {
    struct error why;
    preamble_strip(text, language);
    if (language->parses && !language->parses(&task->setup, strbuf_text(text), text->len, &why)) {
        cli_warning("%s does not parse as %s, so it is reduced as text: %s", path_basename(path),
                    language->title, why.message);
        language = language_of_last_resort;
    }
    char *real = file_resolve(path);
    candidate_add_file(task->candidate, language, real, strbuf_text(text), text->len);
    free(real);
}

static bool claim_result(const char *path, const char *role, struct error *error) {
    char *state = state_path_of(path);
    bool ok = claim_output(path, role, error) && claim_output(state, "the state for --resume", error);
    free(state);
    return ok;
}

static bool claim_ptx(const struct task *task, struct error *error) {
    char *path = with_extension(task->output, "", ".ptx");
    bool ok = claim_result(path, "--to-ptx", error);
    free(path);
    return ok;
}

static bool load_file(struct task *task, const struct options *options, struct strbuf *text,
                      struct error *error) {
    // nvcc would take a .ii file for host code, and cannot compile its own implicit headers twice.
    const char *extension = path_extension(options->input);
    bool preprocessed = str_equal(extension, ".ii") && task->command.kind == COMMAND_NVCC;
    extension = preprocessed ? ".cu" : extension;
    task->name = with_extension(path_basename(options->input), "", extension);
    task->shown_output =
        options->output ? xstrdup(options->output) : with_extension(options->input, ".min", extension);
    task->output = path_join(task->folder, task->shown_output);
    char *place = file_place(task->input);
    strlist_add_owned(&task->scope.files, with_extension(place, "", extension));
    free(place);
    add_source(task, task->language, task->input, text);
    task->tokens = task->candidate->tokens;
    if (preprocessed) {
        struct candidate *raw = task->candidate;
        task->candidate = candidate_from_preprocessed(raw, (const char *[]){strbuf_text(text)});
        candidate_release(raw);
    }
    if (!inputs_claim(task, options, error) || !claim_result(task->output, "the result", error) ||
        (options->to_ptx && !claim_ptx(task, error)))
        return false;
    struct stat status;
    return (!output_is_stdout(task->shown_output) &&
            (stat(task->output, &status) != 0 || S_ISREG(status.st_mode))) ||
           error_set(error, "the output must be a regular file, since it is rewritten as the reduction goes");
}

// `text` is that of the first file.
static bool load_project(struct task *task, const struct options *options, struct strbuf *text,
                         struct error *error) {
    add_source(task, task->language, task->input, text);
    for (size_t i = 1; i < task->scope.files.len; i++) {
        const char *path = task->scope.files.items[i];
        strbuf_release(text);
        if (!read_source(path, text, error))
            return false;
        add_source(task, choose_language(task, options, path), path, text);
        if (task->candidate->cost.bytes > SOURCE_MAX_BYTES)
            return error_set(error, "the files together are larger than the limit of %d MiB",
                             SOURCE_MAX_BYTES >> 20);
    }
    task->tokens = task->candidate->tokens;
    char *state = state_path_of(task->output);
    bool ok = inputs_claim(task, options, error) && claim_output_folder(task->output, "the result", error) &&
              claim_output(state, "the state for --resume", error) &&
              project_result_may_go_to(task->output, task->shown_output, error);
    free(state);
    return ok;
}

static bool name_project(struct task *task, const struct options *options, struct strlist *words,
                         struct error *error) {
    if (output_is_stdout(options->output))
        return error_set(error, "the result of several files is a folder, so it cannot go to stdout");
    task->shown_output = options->output ? xstrdup(options->output) : project_default_output(options->input);
    for (size_t len = strlen(task->shown_output); len > 1 && task->shown_output[len - 1] == '/';)
        task->shown_output[--len] = '\0';
    task->output = path_join(task->folder, task->shown_output);
    task->scope.result = file_resolve(task->output);
    if (!project_list_files(&task->scope, options, error))
        return false;
    task->input = xstrdup(task->scope.files.items[0]);
    task->name = xstrdup(path_basename(options->input));
    return project_command_words(options, words, error);
}

// Finds out what else the command involves, and points it at a test's own copies.
static void complete_command(struct task *task, const struct options *options) {
    struct strlist words = {0};
    command_flatten(&task->command, &words);
    if (task->command.kind == COMMAND_OTHER ||
        (task->command.kind == COMMAND_SCRIPT && task_is_project(task)))
        build_trees_find(&task->scope.trees, &words);
    strlist_release(&words);
    if (task_is_project(task))
        project_complete(task, options);
    scope_localize_command(&task->scope, &task->command);
    command_tame_environment(&task->command);
    set_up_language(task, options);
}

bool task_load(struct task *task, const struct options *options, struct error *error) {
    *task = (struct task){.folder = file_resolve("."), .candidate = candidate_create()};
    struct strlist words = {0};
    struct strbuf text = {0};
    bool ok = !options->language || language_named(options->language, error);
    if (project_is_meant(options)) {
        ok = ok && name_project(task, options, &words, error);
    } else {
        task->input = path_absolute(options->input);
        strlist_add_all(&words, &options->after_dashes);
    }
    if (ok)
        task->language =
            options->language ? language_named(options->language, NULL) : language_of_path(task->input);
    ok = ok && read_source(task_is_project(task) ? task->input : options->input, &text, error) &&
         choose_command(task, options, &words, strbuf_text(&text), error) &&
         (command_locate(&task->command, error) || options->slurm); // nodes have programs of their own
    if (ok)
        task->language = choose_language(task, options, task->input);
    ok = ok && check_features(task, options, error);
    if (ok) {
        complete_command(task, options);
        ok = (task_is_project(task) ? load_project : load_file)(task, options, &text, error);
        task->language = task->candidate->files.items[0]->language;
    }
    strbuf_release(&text);
    strlist_release(&words);
    return ok;
}

void task_for_ptx(struct task *task, const struct task *source, const struct strbuf *ptx,
                  const struct strlist *ptxas) {
    *task = (struct task){
        .folder = xstrdup(source->folder),
        .input = xstrdup(source->input),
        .name = with_extension(source->name, "", ".ptx"),
        .output = with_extension(source->output, "", ".ptx"),
        .shown_output = with_extension(source->shown_output, "", ".ptx"),
        .command = {.kind = COMMAND_COMPILER, .compiler = COMPILER_PTXAS},
        .language = &ptx_language,
    };
    task->candidate = candidate_of_text(&ptx_language, task->name, strbuf_text(ptx), ptx->len);
    task->tokens = task->candidate->tokens;
    strlist_add_owned(&task->scope.files, with_extension(source->scope.files.items[0], "", ".ptx"));
    struct compiler_command step;
    compiler_command_parse(&step, COMPILER_PTXAS, ptxas->items + 1, "", NULL);
    compiler_command_drop(&step, ROLE_INPUT | ROLE_OUTPUT);
    // The ptxas beside the user's nvcc, which need not be the first on PATH.
    char *nvcc = process_find_program(source->command.words.items[0], NULL),
         *dir = path_dirname(nvcc ? nvcc : ".");
    char *own = path_join(dir, "ptxas"), *usual = process_find_program("ptxas", NULL);
    strlist_add(&task->command.words, file_exists(own) && !(usual && str_equal(own, usual)) ? own : "ptxas");
    compiler_command_words(&step, &task->command.words);
    strlist_add(&task->command.words, "{}");
    free(usual);
    free(own);
    free(dir);
    free(nvcc);
    compiler_command_release(&step);
}

void task_release(struct task *task) {
    free(task->folder);
    free(task->input);
    free(task->name);
    free(task->output);
    free(task->shown_output);
    candidate_release(task->candidate);
    command_release(&task->command);
    scope_release(&task->scope);
    strlist_release(&task->setup.command);
}
