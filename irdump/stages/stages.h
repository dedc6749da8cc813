// Getting a dump, and adding the costly stages to it on first use.
#pragma once

#include "irdump/stages/request.h"

// Compiles into `dir`. True also when the compile failed: see dump_failed_step(). Release the dump either
// way.
bool dump_make(struct dump *dump, const char *dir, const struct request *request, struct error *error);

// `input` is a dump folder, or a file whose dump is in `dir`. That dump is reused unless `fresh` is set or
// the options or any input differ; with no options, its own flags stand. Release the dump either way.
bool dump_obtain(struct dump *dump, const char *input, const char *dir, const struct request_options *options,
                 bool fresh, struct error *error);

// Makes the artifact unless the dump has it. The error says why it cannot be had.
bool stage_ensure(struct dump *dump, struct target *target, enum artifact artifact, struct error *error);
// Makes all that can be made for a target, side by side. reasons[artifact] is empty for those that it has.
void stages_ensure_all(struct dump *dump, struct target *target, struct error reasons[ARTIFACT_COUNT]);

// Runs nvdisasm on a cubin.
bool disassemble(const struct dump *dump, const char *cubin_path, struct strbuf *sass, struct error *error);
// One of the toolkit's programs, from beside the dump's compiler if it is there. The caller frees the path.
char *dump_find_tool(const struct dump *dump, const char *name, struct error *error);
// The program that a step's first word stands for, or NULL. The caller frees it.
char *dump_find_step_tool(const struct dump *dump, const char *word);
