// The user's command, with a hole for the file under test.
#pragma once

#include "common/toolchain/compiler_command.h"

enum command_kind {
    COMMAND_NVCC,
    COMMAND_COMPILER, // ptxas, clang or gcc: flags that we understand, but no steps to replay
    COMMAND_NVRTC,    // the words are NVRTC's options
    COMMAND_SCRIPT,   // a test with C-Vise's protocol
    COMMAND_OTHER,
};

struct command {
    enum command_kind kind;
    enum compiler compiler; // unknown for a script and for COMMAND_OTHER
    struct strlist words;   // "{}" stands for the file
    double time_bound;      // of a leading `timeout SECONDS`, which is taken off the words; else 0
};

// Takes a command that names `input` by "{}" or by a path. One word with spaces is a line for the shell.
// A compiler's options files are opened up, so that the flags in them can be minimised.
bool command_from_words(struct command *command, const struct strlist *words, const char *input,
                        struct error *error);
// The usual command for a file, with `flags`: ptxas for PTX (`ptx` is then its text), and otherwise nvcc,
// which links a program if `link`.
bool command_from_flags(struct command *command, const struct strlist *flags, const char *ptx, bool link,
                        struct error *error);
// Whether this machine has its program. A CUDA tool need not be on PATH, and then gets its whole path.
bool command_locate(struct command *command, struct error *error);
struct command command_copy(const struct command *command);
void command_release(struct command *command);

static inline bool command_is_compiler(const struct command *command) {
    return command->kind == COMMAND_NVCC || command->kind == COMMAND_COMPILER;
}

// The flags that a reduction may drop, each with its value as one text for the shell.
void command_removable_flags(const struct command *command, struct strlist *flags);
// Makes a copy that has `flags` for its removable flags.
struct command command_with_flags(const struct command *command, const struct strlist *flags);

// The words to run. Unless `output_dir` is NULL, a compiler runs one step at a time, and its outputs are sent
// there; the words then end with -o and a file, unless each of several inputs has an output of its own.
void command_expand(const struct command *command, const char *file, const char *output_dir,
                    struct strlist *argv);
// The command as the user would type it for `file`.
void command_describe(const struct command *command, const char *file, struct strbuf *out);

// Every word, with lines for the shell split up.
void command_flatten(const struct command *command, struct strlist *words);
// What any compiler in the command is told, nvcc's variables included. The caller releases it.
struct compiler_command command_meaning(const struct command *command);
// Adds the files that it is known to write when `file` fills the hole.
void command_outputs(const struct command *command, const char *file, struct strlist *paths);

// Takes out of nvcc's variables what command_expand() takes out of its words. Call before there are threads.
void command_tame_environment(const struct command *command);
