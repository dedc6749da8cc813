// From words to arguments, and back.
#include "common/toolchain/compiler_command.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/compiler_options.h"

enum { MAX_OPTIONS_FILES = 200 };

// What is passed on cannot choose the command's phase or its architecture, but it reads and writes as ever.
enum {
    ROLES_PASSED_ON = ROLES_WRITING | ROLES_HEADER_DIRS | ROLE_READ_FILE | ROLE_PRE_INCLUDE |
                      ROLE_PRE_MACROS | ROLE_DEFINE | ROLE_UNDEFINE
};

static const char *const flag_variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};

struct parser {
    struct compiler_command *command;
    enum dialect dialect;
    struct strlist words; // an options file's are put in its place
    size_t next;
    bool wants_value; // the words ended where a value should come
    struct error *error;
};

static void release_arguments(compiler_arguments *arguments);

static void release_argument(struct compiler_argument *argument) {
    strlist_release(&argument->words);
    strlist_release(&argument->values);
    release_arguments(&argument->passed);
}

static void release_arguments(compiler_arguments *arguments) {
    for (size_t i = 0; i < arguments->len; i++)
        release_argument(&arguments->items[i]);
    vec_release(arguments);
}

static const char *take_word(struct parser *parser, struct compiler_argument *argument) {
    strlist_add(&argument->words, parser->words.items[parser->next++]);
    return vec_last(&argument->words);
}

// Takes the option's words, and adds its values.
static void take_option(struct parser *parser, size_t name_len, struct compiler_argument *argument) {
    const struct compiler_option *option = argument->option;
    const char *value = take_word(parser, argument) + name_len;
    const char *next = parser->words.items[parser->next];
    bool stands_alone = option->takes & VALUE_NONE && (!next || *next == '-');
    if (option->takes & VALUE_SUFFIX || (!*value && option->takes & VALUE_NEXT && !stands_alone)) {
        parser->wants_value = !next;
        value = parser->wants_value ? "" : take_word(parser, argument);
    } else if (*value == '=' && option->takes & VALUE_EQUALS) {
        value++;
    }
    compiler_split_list(parser->dialect == DIALECT_NVRTC ? LIST_NONE : option->list, value,
                        &argument->values);
}

static bool parse_words(struct parser *parser, compiler_arguments *arguments);

static bool parse_passed(struct parser *parser, enum dialect dialect, const struct strlist *texts,
                         bool through_shell, struct compiler_argument *argument) {
    struct parser inner = {.command = parser->command, .dialect = dialect};
    for (size_t i = 0; i < texts->len; i++) {
        if (through_shell)
            strlist_split_shell(&inner.words, texts->items[i], NULL);
        else
            strlist_add(&inner.words, texts->items[i]);
    }
    release_arguments(&argument->passed);
    if (!parse_words(&inner, &argument->passed)) // the other tool will say so
        release_arguments(&argument->passed);
    for (size_t i = 0; i < argument->passed.len; i++) {
        enum argument_role *role = &argument->passed.items[i].role;
        *role = *role == ROLE_OUTPUT ? ROLE_REPORT_FILE : *role & ROLES_PASSED_ON ? *role : ROLE_OTHER;
    }
    return inner.wants_value;
}

// A value may come in the next such option, as in -Xclang -include -Xclang FILE; the two are then one.
static void take_passed(struct parser *parser, struct compiler_argument *argument) {
    const struct compiler_option *option = argument->option;
    size_t name_len;
    while (parse_passed(parser, option->passes_to, &argument->values, option->list == LIST_TEXTS, argument) &&
           parser->next < parser->words.len &&
           compiler_option_find(parser->dialect, parser->words.items[parser->next], &name_len) == option)
        take_option(parser, name_len, argument);
}

static bool insert_options_files(struct parser *parser, const struct strlist *names) {
    struct strlist words = {0}, *files = &parser->command->options_files;
    bool ok = true;
    for (size_t i = 0; ok && i < names->len; i++) {
        struct strbuf text = {0};
        strlist_add_owned(files, path_join(parser->command->directory, names->items[i]));
        ok = files->len <= MAX_OPTIONS_FILES
                 ? file_read_text(vec_last(files), &text, parser->error)
                 : error_set(parser->error, "the options file %s includes itself", names->items[i]);
        compiler_split_options_file(parser->dialect, strbuf_text(&text), &words);
        strbuf_release(&text);
    }
    while (parser->next < parser->words.len)
        strlist_add(&words, parser->words.items[parser->next++]);
    strlist_release(&parser->words);
    parser->words = words;
    parser->next = 0;
    return ok;
}

// nvcc may be told to hand an option that it does not know to the host compiler, as CMake always does.
static void read_as_forwarded(struct parser *parser, struct compiler_argument *argument) {
    const char *word = argument->words.items[0];
    if (!str_starts_with(word, "-o") && parse_passed(parser, DIALECT_GCC, &argument->words, false, argument))
        release_arguments(&argument->passed);
}

static bool parse_argument(struct parser *parser, compiler_arguments *arguments) {
    const char *word = parser->words.items[parser->next];
    size_t name_len;
    const struct compiler_option *option = compiler_option_find(parser->dialect, word, &name_len);
    struct compiler_argument argument = {.option = option, .role = option ? option->role : ROLE_OTHER};
    bool names_files = option ? option->names_options_file : word[0] == '@' && word[1];
    if (option) {
        argument.phase = option->phase;
        take_option(parser, name_len, &argument);
        if (option->passes_to)
            take_passed(parser, &argument);
    } else if (*take_word(parser, &argument) != '-' || !word[1]) {
        argument.role = ROLE_INPUT;
        strlist_add(&argument.values, word + names_files);
    } else if (parser->dialect == DIALECT_NVCC) {
        read_as_forwarded(parser, &argument);
    }
    if (!names_files || !argument.values.len) {
        vec_push(arguments, argument);
        return true;
    }
    bool ok = insert_options_files(parser, &argument.values);
    release_argument(&argument);
    return ok;
}

// Uses up the parser's words.
static bool parse_words(struct parser *parser, compiler_arguments *arguments) {
    bool ok = true;
    while (ok && parser->next < parser->words.len)
        ok = parse_argument(parser, arguments);
    strlist_release(&parser->words);
    return ok;
}

static bool parse_as(struct compiler_command *command, enum compiler compiler, char *const *words,
                     const char *directory, struct error *error) {
    static const enum dialect dialects[] = {
        [COMPILER_UNKNOWN] = DIALECT_ANY, [COMPILER_NVCC] = DIALECT_NVCC, [COMPILER_NVRTC] = DIALECT_NVRTC,
        [COMPILER_PTXAS] = DIALECT_PTXAS, [COMPILER_CLANG] = DIALECT_GCC, [COMPILER_GCC] = DIALECT_GCC};
    *command = (struct compiler_command){.compiler = compiler, .directory = xstrdup(directory)};
    struct parser parser = {.command = command, .dialect = dialects[compiler], .error = error};
    for (; words && *words; words++)
        strlist_add(&parser.words, *words);
    return parse_words(&parser, &command->arguments);
}

bool compiler_command_parse(struct compiler_command *command, enum compiler compiler, char *const *words,
                            const char *directory, struct error *error) {
    return parse_as(command, compiler, compiler ? words : NULL, directory, error);
}

static bool parse_variable(struct compiler_command *command, const char *name, struct error *error) {
    const char *text = getenv(name);
    struct parser parser = {.command = command, .dialect = DIALECT_NVCC, .error = error};
    compiler_split_variable(text ? text : "", &parser.words);
    return parse_words(&parser, &command->arguments) || error_prefix(error, "in %s", name);
}

bool compiler_command_add_environment(struct compiler_command *command, struct error *error) {
    if (command->compiler != COMPILER_NVCC)
        return true;
    compiler_arguments typed = command->arguments;
    command->arguments = (compiler_arguments){0};
    bool ok = parse_variable(command, flag_variables[0], error);
    for (size_t i = 0; i < typed.len; i++)
        vec_push(&command->arguments, typed.items[i]);
    vec_release(&typed);
    return ok && parse_variable(command, flag_variables[1], error);
}

bool compiler_command_read(struct compiler_command *command, const struct strlist *argv,
                           const char *directory, struct error *error) {
    size_t program = 0;
    while (program < argv->len && compiler_is_launcher(argv->items[program]))
        program++;
    if (program == argv->len)
        return compiler_command_parse(command, COMPILER_UNKNOWN, NULL, directory, error);
    const char *name = argv->items[program];
    bool ok =
        compiler_command_parse(command, compiler_named(name), argv->items + program + 1, directory, error);
    command->program = xstrdup(name);
    return ok && compiler_command_add_environment(command, error);
}

void compiler_command_guess(struct compiler_command *command, const struct strlist *words,
                            const char *directory) {
    const char *program = NULL;
    for (size_t i = 0; !program && i < words->len; i++)
        if (words->items[i][0] != '-' && compiler_named(words->items[i]))
            program = words->items[i];
    parse_as(command, program ? compiler_named(program) : COMPILER_UNKNOWN,
             words->len ? words->items + 1 : NULL, directory, NULL);
    command->program = program ? xstrdup(program) : NULL;
    compiler_command_add_environment(command, NULL);
}

void compiler_command_release(struct compiler_command *command) {
    free(command->program);
    free(command->directory);
    release_arguments(&command->arguments);
    strlist_release(&command->options_files);
    *command = (struct compiler_command){0};
}

static void add_words(const compiler_arguments *arguments, struct strlist *words) {
    for (size_t i = 0; i < arguments->len; i++)
        strlist_add_all(words, &arguments->items[i].words);
}

void compiler_command_words(const struct compiler_command *command, struct strlist *words) {
    add_words(&command->arguments, words);
}

// Adds the words with which `option` hands on `passed`.
static void spell_passed(const struct compiler_option *option, const struct strlist *passed,
                         struct strlist *words) {
    char *name = xmemdup(option->names, strcspn(option->names, " "));
    struct strbuf list = {0};
    for (size_t i = 0; i < passed->len; i++) {
        struct strbuf quoted = {0};
        strbuf_add_str(&list, i ? "," : "");
        if (option->list == LIST_TEXTS) {
            strbuf_add_shell_word(&quoted, passed->items[i]);
            compiler_add_list_text(&list, quoted.data);
        } else if (option->list == LIST_PLAIN) {
            strbuf_add_str(&list, passed->items[i]);
        } else {
            strlist_add(words, name);
            strlist_add(words, passed->items[i]);
        }
        strbuf_release(&quoted);
    }
    if (option->list)
        strlist_add_owned(words, xformat("%s%s%s", name, option->list == LIST_TEXTS ? "=" : "", list.data));
    strbuf_release(&list);
    free(name);
}

static void spell_again(struct compiler_argument *argument) {
    struct strlist passed = {0};
    add_words(&argument->passed, &passed);
    strlist_release(&argument->words);
    if (argument->option && passed.len)
        spell_passed(argument->option, &passed, &argument->words);
    else
        strlist_add_all(&argument->words, &passed);
    strlist_release(&passed);
}

// A file's name ends the last word. "-" names no file.
static void move_file(struct compiler_argument *argument, const char *dir) {
    if (argument->values.len != 1 || str_equal(argument->values.items[0], "-"))
        return;
    char *old_word = vec_last(&argument->words), *old_path = argument->values.items[0];
    char *path = argument->values.items[0] = path_join(dir, path_basename(old_path));
    vec_last(&argument->words) =
        xformat("%.*s%s", (int)(strlen(old_word) - strlen(old_path)), old_word, path);
    free(old_word);
    free(old_path);
}

// Moves the files of the arguments with those roles to `dir`, or without one drops the arguments.
static bool rewrite(compiler_arguments *arguments, unsigned roles, const char *dir) {
    bool changed = false;
    size_t kept = 0;
    for (size_t i = 0; i < arguments->len; i++) {
        struct compiler_argument *argument = &arguments->items[i];
        if (argument->role & roles) {
            changed = true;
            if (dir)
                move_file(argument, dir);
            else
                strlist_release(&argument->words);
        } else if (rewrite(&argument->passed, roles, dir)) {
            changed = true;
            spell_again(argument);
        }
        if (argument->words.len)
            arguments->items[kept++] = *argument;
        else
            release_argument(argument);
    }
    arguments->len = kept;
    return changed;
}

void compiler_command_drop(struct compiler_command *command, unsigned roles) {
    rewrite(&command->arguments, roles, NULL);
}

void compiler_command_redirect(struct compiler_command *command, unsigned roles, const char *dir) {
    rewrite(&command->arguments, roles, dir);
}

void compiler_environment_without(unsigned roles, struct strlist *env) {
    for (size_t i = 0; i < COUNT_OF(flag_variables); i++) {
        const char *text = getenv(flag_variables[i]);
        if (!text)
            continue;
        struct compiler_command command = {.compiler = COMPILER_NVCC, .directory = xstrdup("")};
        struct strlist words = {0};
        struct strbuf entry = {0};
        strbuf_addf(&entry, "%s=", flag_variables[i]);
        parse_variable(&command, flag_variables[i], NULL);
        if (rewrite(&command.arguments, roles, NULL) || roles == ROLES_ALL)
            add_words(&command.arguments, &words);
        else
            strbuf_add_str(&entry, text);
        for (size_t j = 0; j < words.len; j++)
            strbuf_addf(&entry, "%s%s", j ? " " : "", words.items[j]);
        strlist_add_owned(env, strbuf_detach(&entry));
        strlist_release(&words);
        compiler_command_release(&command);
    }
}
