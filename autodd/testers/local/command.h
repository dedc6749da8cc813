// The user's command, with a hole for the file under test.
#pragma once

#include "common/base/strlist.h"

enum command_kind {
    COMMAND_NVCC,
    COMMAND_COMPILER, // ptxas, clang or gcc: flags that we understand, but no steps to replay
    COMMAND_NVRTC,    // the words are NVRTC's options
    COMMAND_SCRIPT,   // a test with C-Vise's protocol
    COMMAND_OTHER,
};

struct command {
    enum command_kind kind;
    struct strlist words; // "{}" stands for the file
    double time_bound;    // of a leading `timeout SECONDS`, which is taken off the words; else 0
};

// Takes a command that names `input` by "{}" or by a path. One word with spaces is a line for the shell.
bool command_from_words(struct command *command, const struct strlist *words, const char *input,
                        struct error *error);
// The usual command for a file, with `flags`: ptxas for PTX (`ptx` is then its text), and otherwise nvcc,
// which links a program if `link`.
bool command_from_flags(struct command *command, const struct strlist *flags, const char *ptx, bool link,
                        struct error *error);
struct command command_copy(const struct command *command);
void command_release(struct command *command);

static inline bool command_is_compiler(const struct command *command) {
    return command->kind == COMMAND_NVCC || command->kind == COMMAND_COMPILER;
}

// The flags that a reduction may drop, each followed by its separate value if it has one.
void command_removable_flags(const struct command *command, struct strlist *flags);
// Makes a copy that has `flags` for its removable flags.
struct command command_with_flags(const struct command *command, const struct strlist *flags);

// The words to run. Unless `output_dir` is NULL, a compiler's outputs are sent there.
void command_expand(const struct command *command, const char *file, const char *output_dir,
                    struct strlist *argv);
// The command as the user would type it for `file`.
void command_describe(const struct command *command, const char *file, struct strbuf *out);

// Every word, with lines for the shell split up.
void command_flatten(const struct command *command, struct strlist *words);
// Adds the values of an option such as "-I" or "-o", whether joined to it or separate.
void command_option_values(const struct command *command, const char *option, struct strlist *values);
