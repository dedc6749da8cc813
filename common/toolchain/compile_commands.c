#include "common/toolchain/compile_commands.h"

#include <jansson.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { MAX_RESPONSE_DEPTH = 8 };

static bool expand_words(const struct strlist *words, const char *directory, int depth, struct strlist *out,
                         struct error *error);

static bool expand_file(const char *name, const char *directory, int depth, struct strlist *out,
                        struct error *error) {
    if (depth > MAX_RESPONSE_DEPTH)
        return error_set(error, "the response file %s includes itself", name);
    char *path = path_join(directory, name);
    struct strbuf text = {0};
    struct strlist words = {0};
    bool ok = claim_input(path, error) && file_read_text(path, &text, error) &&
              strlist_split_shell(&words, strbuf_text(&text), error) &&
              expand_words(&words, directory, depth + 1, out, error);
    strlist_release(&words);
    strbuf_release(&text);
    free(path);
    return ok;
}

// nvcc takes several files in one option, with commas between them.
static bool expand_file_list(const char *names, const char *directory, int depth, struct strlist *out,
                             struct error *error) {
    char *copy = xstrdup(names), *rest = NULL;
    bool ok = true;
    for (char *name = strtok_r(copy, ",", &rest); ok && name; name = strtok_r(NULL, ",", &rest))
        ok = expand_file(name, directory, depth, out, error);
    free(copy);
    return ok;
}

static bool expand_words(const struct strlist *words, const char *directory, int depth, struct strlist *out,
                         struct error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < words->len; i++) {
        const char *word = words->items[i];
        if ((str_equal(word, "--options-file") || str_equal(word, "-optf")) && i + 1 < words->len)
            ok = expand_file_list(words->items[++i], directory, depth, out, error);
        else if (str_starts_with(word, "--options-file=") || str_starts_with(word, "-optf="))
            ok = expand_file_list(strchr(word, '=') + 1, directory, depth, out, error);
        else if (word[0] == '@' && word[1])
            ok = expand_file(word + 1, directory, depth, out, error);
        else
            strlist_add(out, word);
    }
    return ok;
}

bool compile_command_expand(struct strlist *arguments, const char *directory, struct error *error) {
    struct strlist expanded = {0};
    if (!expand_words(arguments, directory, 0, &expanded, error)) {
        strlist_release(&expanded);
        return false;
    }
    strlist_release(arguments);
    *arguments = expanded;
    return true;
}

static bool read_arguments(const json_t *entry, struct strlist *arguments, struct error *error) {
    const json_t *list = json_object_get(entry, "arguments");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = json_string_value(json_array_get(list, i));
        if (!word)
            return error_set(error, "\"arguments\" holds something that is not a string");
        strlist_add(arguments, word);
    }
    const char *line = json_string_value(json_object_get(entry, "command"));
    if (!arguments->len && line && !strlist_split_shell(arguments, line, error))
        return false;
    return arguments->len || error_set(error, "it has neither \"arguments\" nor \"command\"");
}

// Fills in the folder and the file when the entry is about the wanted file, by whatever name.
static bool match_entry(const json_t *entry, const char *database_dir, const char *source,
                        struct compile_command *command) {
    const char *directory = json_string_value(json_object_get(entry, "directory"));
    const char *file = json_string_value(json_object_get(entry, "file"));
    if (!directory || !file)
        return false;
    command->directory = path_join(database_dir, directory);
    command->file = path_join(command->directory, file);
    if (file_is_same(command->file, source))
        return true;
    compile_command_release(command);
    return false;
}

static bool find_in(const json_t *entries, const char *path, const char *source,
                    struct compile_command *command, struct error *error) {
    if (!file_exists(source))
        return error_set_errno(error, "cannot read %s", source);
    if (!json_is_array(entries))
        return error_set(error, "%s is not a compilation database: it holds no array", path);
    char *absolute = path_absolute(path), *database_dir = path_dirname(absolute);
    const json_t *entry = NULL;
    for (size_t i = 0; !entry && i < json_array_size(entries); i++)
        if (match_entry(json_array_get(entries, i), database_dir, source, command))
            entry = json_array_get(entries, i);
    free(database_dir);
    free(absolute);
    if (!entry)
        return error_set(error, "%s has no command for %s", path, source);
    if (read_arguments(entry, &command->arguments, error) &&
        compile_command_expand(&command->arguments, command->directory, error))
        return true;
    compile_command_release(command);
    return error_prefix(error, "cannot use the entry for %s in %s", source, path);
}

bool compile_commands_find(const char *database, const char *source, struct compile_command *command,
                           struct error *error) {
    *command = (struct compile_command){0};
    char *path = dir_exists(database) ? path_join(database, "compile_commands.json") : xstrdup(database);
    struct strbuf text = {0};
    bool ok = claim_input(path, error) && file_read_text(path, &text, error);
    if (ok) {
        json_error_t problem;
        json_t *entries = json_loadb(text.data, text.len, 0, &problem);
        ok = entries ? find_in(entries, path, source, command, error)
                     : error_set(error, "%s:%d: not valid JSON: %s", path, problem.line, problem.text);
        json_decref(entries);
    }
    strbuf_release(&text);
    free(path);
    return ok;
}

void compile_command_release(struct compile_command *command) {
    free(command->directory);
    free(command->file);
    strlist_release(&command->arguments);
    *command = (struct compile_command){0};
}
