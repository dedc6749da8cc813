// Commands with which clang reads what the user's compiler does.
#pragma once

#include "autodd/testers/local/oracle.h"

// It names no file yet. Its own headers go under `dir`. Release the command either way.
bool clang_command_init(struct command *clang, const struct oracle *oracle, const char *dir,
                        struct error *error);
// Sets `words` to a command that compiles the host's side of the staged file, with the includes that `input`
// starts with precompiled; see rebuild_set_host_compiler().
bool clang_command_for_host(const struct oracle *oracle, struct worker *worker, const struct source *input,
                            const char *more_flags, struct strlist *words);
