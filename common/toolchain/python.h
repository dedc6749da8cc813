// A command that starts a Python interpreter.
#pragma once

#include "common/base/strlist.h"

struct python_command {
    struct strlist launcher; // `env` with its settings if any, the interpreter, and the interpreter's options
    struct strlist program;  // a script, or "-m" and a module; then its arguments
    char *interpreter;
};

// Understands `python [OPTION...] SCRIPT ...`, `python -m MODULE ...`, and a script such as pytest whose
// first line names Python. False for any other command. Release the result either way.
bool python_command_parse(struct python_command *command, const struct strlist *words);
// The versions of the interpreter and of the kernel libraries that it has, as "Python 3.12.1, triton 3.6.0";
// or NULL. The caller frees it.
char *python_command_versions(const struct python_command *command);
void python_command_release(struct python_command *command);
