#include "autodd/testers/local/command.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/syntax/ptx_outline.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"

// Tests run side by side as it is, and with threads nvcc holds back what says which step failed.
enum { ROLES_LEFT_OUT = (ROLES_WRITING & ~ROLE_REPORT_FILE) | ROLE_THREADS };
// A library must stay after the file.
enum { ROLES_FIXED = ROLE_INPUT | ROLE_OUTPUT | ROLE_PHASE | ROLE_LIBRARY };

static bool is_shell_line(const struct strlist *words, size_t i) {
    static const char *const shells[] = {"sh", "bash", "dash", "zsh"};
    return i >= 2 && words->items[i - 1][0] == '-' && str_ends_with(words->items[i - 1], "c") &&
           str_index(shells, COUNT_OF(shells), path_basename(words->items[0])) >= 0;
}

static size_t first_argument(const struct command *command) {
    return command->kind == COMMAND_NVRTC ? 0 : 1;
}

// The arguments in the command's own words. Options files were read once and for all in take_compiler().
static struct compiler_command parse(const struct command *command) {
    struct compiler_command parsed;
    char *const *words = command->words.len ? command->words.items + first_argument(command) : NULL;
    compiler_command_parse(&parsed, command->compiler, words, "", NULL);
    return parsed;
}

static bool take_compiler(struct command *command, struct error *error) {
    struct strlist *words = &command->words;
    command->compiler = compiler_named(words->items[0]);
    command->kind = command->compiler == COMPILER_NVCC ? COMMAND_NVCC
                    : command->compiler                ? COMMAND_COMPILER
                                                       : COMMAND_OTHER;
    if (!command->compiler)
        return true;
    struct compiler_command parsed;
    bool ok = compiler_command_parse(&parsed, command->compiler, words->items + 1, "", error);
    for (size_t i = 0; ok && i < parsed.options_files.len; i++)
        ok = claim_input(parsed.options_files.items[i], error);
    while (words->len > 1)
        strlist_remove(words, words->len - 1);
    compiler_command_words(&parsed, words);
    compiler_command_release(&parsed);
    return ok;
}

// Takes off the launchers that would hide a compiler from us.
static void unwrap(struct command *command) {
    struct strlist *words = &command->words;
    double seconds;
    if (words->len > 2 && str_equal(path_basename(words->items[0]), "timeout") &&
        str_to_double(words->items[1], &seconds) && seconds > 0) {
        command->time_bound = seconds;
        strlist_remove(words, 0);
        strlist_remove(words, 0);
    }
    while (words->len > 1 && compiler_is_launcher(words->items[0]))
        strlist_remove(words, 0);
}

bool command_locate(struct command *command, struct error *error) {
    if (command->kind == COMMAND_NVRTC)
        return nvrtc_open(error);
    char **program = &command->words.items[0];
    char *found = strstr(*program, "{}") ? xstrdup(*program) : process_find_program(*program, NULL);
    if (found) {
        free(found);
        return true;
    }
    if (str_equal(*program, "python")) { // many systems have only the longer name
        free(*program);
        *program = xstrdup("python3");
        return command_locate(command, error);
    }
    if (!str_equal(*program, "nvcc") && !str_equal(*program, "ptxas"))
        return error_set(error, "cannot run %s: there is no such program", *program);
    if (!(found = cuda_find_tool(*program, error)))
        return false;
    free(*program);
    *program = found;
    return true;
}

bool command_from_words(struct command *command, const struct strlist *words, const char *input,
                        struct error *error) {
    *command = (struct command){0};
    if (words->len == 1 && strpbrk(words->items[0], " \t\n") && !file_is_same(*words->items, *words->items)) {
        // Without the shell's syntax, the line is just its words.
        if (strpbrk(words->items[0], "$&|;<>()`*?~\n") ||
            words->items[0][strcspn(words->items[0], " =")] == '=') {
            strlist_add(&command->words, "sh");
            strlist_add(&command->words, "-c");
            strlist_add(&command->words, words->items[0]);
        } else if (!strlist_split_shell(&command->words, words->items[0], error)) {
            return false;
        }
    } else {
        strlist_add_all(&command->words, words);
    }
    if (!command->words.len)
        return error_set(error, "the command is empty");
    unwrap(command);
    if (!take_compiler(command, error))
        return false;
    char *absolute = path_absolute(input);
    for (size_t i = 1; i < command->words.len; i++) {
        char *word = command->words.items[i];
        command->words.items[i] =
            file_is_same(word, input) ? xstrdup("{}") : str_replace_all(word, absolute, "{}");
        free(word);
    }
    free(absolute);
    if (command_is_compiler(command) && !strlist_contains(&command->words, "{}"))
        strlist_add(&command->words, "{}");
    return true;
}

static void add_ptx_target(struct command *command, const char *ptx) {
    struct ptx_text target = ptx_target((struct ptx_text){ptx, strlen(ptx)});
    if (target.len)
        strlist_add_owned(&command->words, xformat("-arch=%.*s", (int)target.len, target.at));
}

bool command_from_flags(struct command *command, const struct strlist *flags, const char *ptx, bool link,
                        struct error *error) {
    *command = (struct command){0};
    strlist_add(&command->words, ptx ? "ptxas" : "nvcc");
    strlist_add_all(&command->words, flags);
    if (!take_compiler(command, error))
        return false;
    struct compiler_command meaning = command_meaning(command);
    if (ptx && !compiler_command_has(&meaning, ROLE_ARCH))
        add_ptx_target(command, ptx);
    else if (!ptx && !link && !compiler_command_has(&meaning, ROLE_PHASE))
        strlist_add(&command->words, "-c");
    compiler_command_release(&meaning);
    if (!strlist_contains(&command->words, "{}"))
        strlist_add(&command->words, "{}");
    return true;
}

struct command command_copy(const struct command *command) {
    struct command copy = *command;
    copy.words = (struct strlist){0};
    strlist_add_all(&copy.words, &command->words);
    return copy;
}

void command_release(struct command *command) {
    strlist_release(&command->words);
}

void command_removable_flags(const struct command *command, struct strlist *flags) {
    struct compiler_command parsed = parse(command);
    for (size_t i = 0; i < parsed.arguments.len; i++) {
        if (parsed.arguments.items[i].role & ROLES_FIXED)
            continue;
        struct strbuf flag = {0};
        strlist_join_shell(&parsed.arguments.items[i].words, &flag);
        strlist_add_owned(flags, strbuf_detach(&flag));
    }
    compiler_command_release(&parsed);
}

struct command command_with_flags(const struct command *command, const struct strlist *flags) {
    struct command copy = *command;
    struct compiler_command parsed = parse(command);
    copy.words = (struct strlist){0};
    if (first_argument(command))
        strlist_add(&copy.words, command->words.items[0]);
    for (size_t i = 0; i < flags->len; i++)
        strlist_split_shell(&copy.words, flags->items[i], NULL);
    for (size_t i = 0; i < parsed.arguments.len; i++)
        if (parsed.arguments.items[i].role & ROLES_FIXED)
            strlist_add_all(&copy.words, &parsed.arguments.items[i].words);
    compiler_command_release(&parsed);
    return copy;
}

static char *fill_in(const struct strlist *words, size_t i, const char *file) {
    if (!is_shell_line(words, i))
        return str_replace_all(words->items[i], "{}", file);
    struct strbuf quoted = {0};
    strbuf_add_shell_word(&quoted, file);
    char *bare = str_replace_all(words->items[i], "\"{}\"", "{}"),
         *barer = str_replace_all(bare, "'{}'", "{}");
    char *line = str_replace_all(barer, "{}", quoted.data);
    free(barer);
    free(bare);
    strbuf_release(&quoted);
    return line;
}

static void add_redirected(const struct command *command, const char *dir, struct strlist *words) {
    struct compiler_command parsed = parse(command);
    struct strlist inputs = {0};
    compiler_command_values(&parsed, ROLE_INPUT, &inputs);
    const char *named = compiler_command_last(&parsed, ROLE_OUTPUT);
    bool has_one_output = named || inputs.len < 2 || compiler_command_phase(&parsed) == PHASE_LINK;
    char *output = xformat("%s/output%s", dir, path_extension(named ? named : "a.out"));
    compiler_command_drop(&parsed, ROLES_LEFT_OUT);
    compiler_command_redirect(&parsed, ROLE_REPORT_FILE, dir); // the failure may need the report
    strlist_add(words, command->words.items[0]);
    compiler_command_words(&parsed, words);
    if (has_one_output) {
        strlist_add(words, "-o");
        strlist_add(words, output);
    }
    free(output);
    strlist_release(&inputs);
    compiler_command_release(&parsed);
}

void command_expand(const struct command *command, const char *file, const char *output_dir,
                    struct strlist *argv) {
    struct strlist words = {0};
    if (output_dir && command_is_compiler(command))
        add_redirected(command, output_dir, &words);
    else
        strlist_add_all(&words, &command->words);
    for (size_t i = 0; i < words.len; i++)
        strlist_add_owned(argv, fill_in(&words, i, file));
    strlist_release(&words);
}

void command_describe(const struct command *command, const char *file, struct strbuf *out) {
    struct strlist argv = {0};
    command_expand(command, file, NULL, &argv);
    if (command->time_bound)
        strbuf_addf(out, "timeout %g ", command->time_bound);
    if (command->kind == COMMAND_NVRTC)
        strbuf_add_str(out, argv.len ? "NVRTC with " : "NVRTC");
    strlist_join_shell(&argv, out);
    strlist_release(&argv);
}

void command_flatten(const struct command *command, struct strlist *words) {
    if (command->kind == COMMAND_NVRTC)
        strlist_add(words, "NVRTC");
    for (size_t i = 0; i < command->words.len; i++) {
        if (!is_shell_line(&command->words, i)) {
            strlist_add(words, command->words.items[i]);
            continue;
        }
        char *line = xstrdup(command->words.items[i]);
        for (char *at = line; (at = strpbrk(at, ";&|()"));)
            *at = ' ';
        strlist_split_shell(words, line, NULL);
        free(line);
    }
}

struct compiler_command command_meaning(const struct command *command) {
    struct strlist words = {0};
    struct compiler_command meaning;
    command_flatten(command, &words);
    compiler_command_guess(&meaning, &words, "");
    strlist_release(&words);
    return meaning;
}

void command_outputs(const struct command *command, const char *file, struct strlist *paths) {
    struct command filled = *command;
    filled.words = (struct strlist){0};
    command_expand(command, file, NULL, &filled.words);
    struct compiler_command meaning = command_meaning(&filled);
    if (command_is_compiler(command))
        compiler_command_outputs(&meaning, paths);
    else
        compiler_command_values(&meaning, ROLE_OUTPUT, paths);
    compiler_command_release(&meaning);
    command_release(&filled);
}

void command_tame_environment(const struct command *command) {
    struct strlist env = {0};
    if (command->kind == COMMAND_NVCC)
        compiler_environment_without(ROLES_LEFT_OUT | ROLE_REPORT_FILE, &env);
    for (size_t i = 0; i < env.len; i++) {
        char *value = env.items[i], *name = strsep(&value, "=");
        setenv(name, value, true);
    }
    strlist_release(&env);
}
