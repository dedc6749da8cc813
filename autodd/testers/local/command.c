#include "autodd/testers/local/command.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvcc_plan.h"

// Lists of words, with a space on both sides of each.
#define OUTPUT_OPTIONS " -o --output-file "
#define SIDE_OUTPUT_OPTIONS " -MF -MT -MQ --dependency-output -odir --output-directory -keep-dir --keep-dir "
#define SIDE_OUTPUT_FLAGS " -MD -MMD -MP --generate-dependencies-with-compile -keep --keep -save-temps "
#define MODE_FLAGS                                                                                           \
    " -c --compile -dc --device-c -dw --device-w -cubin --cubin -ptx --ptx -fatbin --fatbin -dlink "         \
    "--device-link -cuda --cuda -E --preprocess -S -fsyntax-only -lib --lib -link --link -optix-ir "         \
    "--optix-ir -ltoir --ltoir "
#define VALUE_OPTIONS                                                                                        \
    " -I -D -U -L -l -x -isystem -iquote -include -arch -code -gencode -std -ccbin -rdc -t -maxrregcount "   \
    "-Xcompiler -Xptxas -Xcicc -Xcudafe -Xnvlink -Xlinker -Xfatbin -Xclang -mllvm -target -Werror "          \
    "-diag-suppress -cudart -default-stream --include-path --system-include --define-macro --pre-include "   \
    "--gpu-architecture --gpu-code --gpu-name --generate-code --std --compiler-bindir --compiler-options "   \
    "--ptxas-options --threads --maxrregcount --diag-suppress --Werror --default-stream --opt-level --x "

static bool is_among(const char *list, const char *word) {
    size_t len = strlen(word);
    for (const char *at = list; len && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[len] == ' ')
            return true;
    return false;
}

static char *replace_all(const char *text, const char *old, const char *new) {
    struct strbuf out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        strbuf_addf(&out, "%.*s%s", (int)(at - text), text, new);
    strbuf_add_str(&out, text);
    return strbuf_detach(&out);
}

static bool is_shell_line(const struct strlist *words, size_t i) {
    return i >= 2 && words->items[i - 1][0] == '-' && str_ends_with(words->items[i - 1], "c") &&
           is_among(" sh bash dash zsh ", path_basename(words->items[0]));
}

static enum command_kind kind_of(const char *program) {
    if (nvcc_is_program(program))
        return COMMAND_NVCC;
    struct regex *compilers = regex_compile("(^|-)(ptxas|clang|gcc|cc|(clang|g|c)\\+\\+)(-[0-9.]+)?$", NULL);
    bool known = regex_matches(compilers, path_basename(program));
    regex_free(compilers);
    return known ? COMMAND_COMPILER : COMMAND_OTHER;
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
    if (words->len > 1 && is_among(" ccache sccache ", path_basename(words->items[0])))
        strlist_remove(words, 0);
}

// A CUDA tool need not be on PATH.
static bool locate_program(struct command *command, struct error *error) {
    char **program = &command->words.items[0];
    char *found = strstr(*program, "{}") ? xstrdup(*program) : process_find_program(*program, NULL);
    if (found) {
        free(found);
        return true;
    }
    if (!is_among(" nvcc ptxas ", *program))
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
    char *absolute = path_absolute(input);
    for (size_t i = 1; i < command->words.len; i++) {
        char *word = command->words.items[i];
        command->words.items[i] =
            file_is_same(word, input) ? xstrdup("{}") : replace_all(word, absolute, "{}");
        free(word);
    }
    free(absolute);
    command->kind = kind_of(command->words.items[0]);
    if (command_is_compiler(command) && !strlist_contains(&command->words, "{}"))
        strlist_add(&command->words, "{}");
    return locate_program(command, error);
}

static bool has_word_among(const struct strlist *words, const char *list) {
    for (size_t i = 0; i < words->len; i++)
        if (is_among(list, words->items[i]))
            return true;
    return false;
}

static void add_ptx_target(struct command *command, const char *ptx) {
    struct strlist given = {0};
    command_option_values(command, "-arch", &given);
    command_option_values(command, "--gpu-name", &given);
    struct regex *target = regex_compile("^\\s*\\.target\\s+(sm_\\w+)", NULL);
    struct regex_span groups[2];
    if (!given.len && regex_search(target, ptx, strlen(ptx), groups, COUNT_OF(groups)))
        strlist_add_owned(&command->words, xformat("-arch=%.*s", (int)groups[1].len, groups[1].start));
    regex_free(target);
    strlist_release(&given);
}

bool command_from_flags(struct command *command, const struct strlist *flags, const char *ptx, bool link,
                        struct error *error) {
    *command = (struct command){.kind = ptx ? COMMAND_COMPILER : COMMAND_NVCC};
    strlist_add(&command->words, ptx ? "ptxas" : "nvcc");
    strlist_add_all(&command->words, flags);
    if (ptx)
        add_ptx_target(command, ptx);
    else if (!link && !has_word_among(flags, MODE_FLAGS))
        strlist_add(&command->words, "-c");
    if (!strlist_contains(flags, "{}"))
        strlist_add(&command->words, "{}");
    return locate_program(command, error);
}

struct command command_copy(const struct command *command) {
    struct command copy = {.kind = command->kind, .time_bound = command->time_bound};
    strlist_add_all(&copy.words, &command->words);
    return copy;
}

void command_release(struct command *command) {
    strlist_release(&command->words);
}

// How many words the argument at `i` takes up.
static size_t argument_width(const struct command *command, size_t i) {
    const char *word = command->words.items[i];
    if (i + 1 == command->words.len || (command->kind != COMMAND_NVCC && str_equal(word, "-Werror")))
        return 1;
    return is_among(VALUE_OPTIONS OUTPUT_OPTIONS SIDE_OUTPUT_OPTIONS, word) ? 2 : 1;
}

static bool is_removable(const struct command *command, const char *word) {
    bool is_library =
        str_starts_with(word, "-l") && !str_equal(word, "-lineinfo"); // must stay after the file
    return (command_is_compiler(command) || command->kind == COMMAND_NVRTC) && word[0] == '-' &&
           !is_among(OUTPUT_OPTIONS MODE_FLAGS, word) && !is_library;
}

static size_t first_argument(const struct command *command) {
    return command->kind == COMMAND_NVRTC ? 0 : 1;
}

static void add_arguments(const struct command *command, bool removable, struct strlist *out) {
    for (size_t i = first_argument(command); i < command->words.len;) {
        bool wanted = is_removable(command, command->words.items[i]) == removable;
        for (size_t end = i + argument_width(command, i); i < end; i++)
            if (wanted)
                strlist_add(out, command->words.items[i]);
    }
}

void command_removable_flags(const struct command *command, struct strlist *flags) {
    add_arguments(command, true, flags);
}

struct command command_with_flags(const struct command *command, const struct strlist *flags) {
    struct command copy = {.kind = command->kind, .time_bound = command->time_bound};
    if (first_argument(command))
        strlist_add(&copy.words, command->words.items[0]);
    strlist_add_all(&copy.words, flags);
    add_arguments(command, false, &copy.words);
    return copy;
}

static char *fill_in(const struct strlist *words, size_t i, const char *file) {
    if (!is_shell_line(words, i))
        return replace_all(words->items[i], "{}", file);
    struct strbuf quoted = {0};
    strbuf_add_shell_word(&quoted, file);
    char *bare = replace_all(words->items[i], "\"{}\"", "{}"), *barer = replace_all(bare, "'{}'", "{}");
    char *line = replace_all(barer, "{}", quoted.data);
    free(barer);
    free(bare);
    strbuf_release(&quoted);
    return line;
}

void command_expand(const struct command *command, const char *file, const char *output_dir,
                    struct strlist *argv) {
    const struct strlist *words = &command->words;
    bool redirect = output_dir && command_is_compiler(command);
    const char *output = "a.out";
    for (size_t i = 0; i < words->len;) {
        const char *word = words->items[i];
        size_t end = i + (redirect ? argument_width(command, i) : 1);
        bool skipped = redirect && is_among(OUTPUT_OPTIONS SIDE_OUTPUT_OPTIONS SIDE_OUTPUT_FLAGS, word);
        if (redirect && is_among(OUTPUT_OPTIONS, word))
            output = words->items[end - 1];
        if (redirect && (str_starts_with(word, "-o=") || str_starts_with(word, "--output-file="))) {
            output = strchr(word, '=') + 1;
            skipped = true;
        }
        for (; i < end; i++)
            if (!skipped)
                strlist_add_owned(argv, fill_in(words, i, file));
    }
    if (redirect) {
        strlist_add(argv, "-o");
        strlist_add_owned(argv, xformat("%s/output%s", output_dir, path_extension(output)));
    }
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

void command_option_values(const struct command *command, const char *option, struct strlist *values) {
    struct strlist words = {0};
    command_flatten(command, &words);
    for (size_t i = 0; i < words.len; i++) {
        if (!str_starts_with(words.items[i], option))
            continue;
        const char *rest = words.items[i] + strlen(option);
        if (*rest)
            strlist_add(values, rest + (*rest == '='));
        else if (i + 1 < words.len)
            strlist_add(values, words.items[++i]);
    }
    strlist_release(&words);
}
