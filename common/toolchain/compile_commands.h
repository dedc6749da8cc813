// The compilation database, compile_commands.json, that CMake, Meson and Bear write.
#pragma once

#include "common/base/strlist.h"
#include "common/base/vec.h"

struct compile_command {
    char *directory;          // where the command runs
    char *file;               // absolute
    struct strlist arguments; // the compiler first
};

// Finds the first command that compiles `source`. `database` is the JSON file or the folder that holds it.
bool compile_commands_find(const char *database, const char *source, struct compile_command *command,
                           struct error *error);
void compile_command_release(struct compile_command *command);

typedef VEC(struct compile_command) compile_command_list;

// Adds every command. Release the list either way.
bool compile_commands_read(const char *database, compile_command_list *commands, struct error *error);
void compile_commands_release(compile_command_list *commands);
