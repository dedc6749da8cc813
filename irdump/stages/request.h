// From the command line to a request: which compiler, which flags, in which folder.
#pragma once

#include "common/toolchain/compiler_command.h"
#include "irdump/dump/dump.h"

// Release the request either way.
bool request_make(struct request *request, const char *source, const struct request_options *options,
                  struct error *error);
// Makes a request from what was given for `earlier`, as options files, variables and PATH are now.
bool request_renew(struct request *request, const struct request *earlier, struct error *error);

// Whether a word names nvcc or clang, or a launcher such as ccache that goes in front of them.
bool is_compiler_word(const char *word);
// The source file that a command compiles to an object, PTX or cubin, or NULL.
const char *command_source(const struct compiler_command *command);
// Whether it compiles that source as CUDA.
bool command_is_cuda(const struct compiler_command *command, const char *source);
// Where the dump of a build's command goes: beside its output. The caller frees the path.
char *command_dump_dir(const struct compiler_command *command, const char *source);

// What the request's flags mean to its compiler. The caller releases it.
struct compiler_command request_command(const struct request *request);
// Whether nvcc must be told that the source is CUDA.
bool request_lacks_language(const struct request *request);
// The command line with which autodd would shrink the source.
void request_add_autodd_command(const struct request *request, struct strbuf *out);
