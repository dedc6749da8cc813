#include "common/toolchain/compile_commands.h"

#include <jansson.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/json_file.h"
#include "common/base/path.h"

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

// Fills in the folder and the file when the entry is about the wanted file, by whatever name, or about any.
static bool match_entry(const json_t *entry, const char *database_dir, const char *source,
                        struct compile_command *command) {
    const char *directory = json_string_value(json_object_get(entry, "directory"));
    const char *file = json_string_value(json_object_get(entry, "file"));
    if (!directory || !file)
        return false;
    command->directory = path_join(database_dir, directory);
    command->file = path_join(command->directory, file);
    if (!source || file_is_same(command->file, source))
        return true;
    compile_command_release(command);
    return false;
}

// With a `source`, only its first command.
static bool read_entries(const json_t *entries, const char *path, const char *source,
                         compile_command_list *commands, struct error *error) {
    if (!json_is_array(entries))
        return error_set(error, "%s is not a compilation database: it holds no array", path);
    char *absolute = path_absolute(path), *database_dir = path_dirname(absolute);
    bool ok = true;
    for (size_t i = 0; ok && !(source && commands->len) && i < json_array_size(entries); i++) {
        struct compile_command command = {0};
        if (!match_entry(json_array_get(entries, i), database_dir, source, &command))
            continue;
        ok = read_arguments(json_array_get(entries, i), &command.arguments, error) ||
             error_prefix(error, "cannot use the entry for %s in %s", source ? source : command.file, path);
        vec_push(commands, command);
    }
    free(database_dir);
    free(absolute);
    return ok && (!source || commands->len || error_set(error, "%s has no command for %s", path, source));
}

static bool read_database(const char *database, const char *source, compile_command_list *commands,
                          struct error *error) {
    char *path = dir_exists(database) ? path_join(database, "compile_commands.json") : xstrdup(database);
    json_t *entries = claim_input(path, error) ? json_read_file(path, error) : NULL;
    bool ok = entries &&
              (!source || file_exists(source) || error_set_errno(error, "cannot read %s", source)) &&
              read_entries(entries, path, source, commands, error);
    json_decref(entries);
    free(path);
    return ok;
}

bool compile_commands_find(const char *database, const char *source, struct compile_command *command,
                           struct error *error) {
    compile_command_list found = {0};
    bool ok = read_database(database, source, &found, error);
    *command = ok ? vec_pop(&found) : (struct compile_command){0};
    compile_commands_release(&found);
    return ok;
}

bool compile_commands_read(const char *database, compile_command_list *commands, struct error *error) {
    return read_database(database, NULL, commands, error);
}

void compile_commands_release(compile_command_list *commands) {
    for (size_t i = 0; i < commands->len; i++)
        compile_command_release(&commands->items[i]);
    vec_release(commands);
}

void compile_command_release(struct compile_command *command) {
    free(command->directory);
    free(command->file);
    strlist_release(&command->arguments);
    *command = (struct compile_command){0};
}
