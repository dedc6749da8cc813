// Several files, or a folder, as the input: which files are reduced, and how the command reaches them.
#pragma once

#include "autodd/task.h"

// In a project's result. It says how that was made, and marks the folder as one of ours.
#define PROJECT_NOTE "REDUCED.txt"

bool project_is_meant(const struct options *options);
// Where its result goes unless the user says. The caller frees it.
char *project_default_output(const char *first_input);

// Fills in scope.files with those that are named, or lie in named folders. The first is the one for "{}".
bool project_list_files(struct scope *scope, const struct options *options, struct error *error);
// The command's words, or its flags. Of -p it makes a build of that tree.
bool project_command_words(const struct options *options, struct strlist *words, struct error *error);
// Once there is a command: adds the headers that the files include, and gives a compiler the files that it
// lacks.
void project_complete(struct task *task, const struct options *options);

// Makes the command's absolute paths into the scope relative, so that they lead to a test's own copies.
void scope_localize_command(const struct scope *scope, struct command *command);
