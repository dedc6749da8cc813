// The toolkit's programs that work on a dump's files.
#pragma once

#include "irdump/dump/dump.h"

// The program that a step's first word stands for, or NULL.
char *dump_find_step_tool(const struct dump *dump, const char *word);

// Runs nvdisasm or cuobjdump in `dir`, which may be NULL, and adds what it prints to `out`.
bool run_binary_tool(const struct dump *dump, const char *name, const char *const *words, const char *dir,
                     struct strbuf *out, struct error *error);

// What `nvdisasm -c -gi` prints. With `only`, just its kernels that are not skipped.
bool disassemble(const struct dump *dump, const char *cubin_path, const struct target *only,
                 struct strbuf *sass, struct error *error);
// The same for the table of live_ranges.h.
bool find_live_ranges(const struct dump *dump, const char *cubin_path, const struct target *only,
                      struct strbuf *table, struct error *error);

// Adds the dump's own ptxas command for an architecture, less its files; or a plain one.
bool ptxas_command(const struct dump *dump, const char *arch, struct strlist *argv, struct error *error);
// What ptxas says of the kernels that spill, when nothing limits their registers.
bool assemble_unbound(const struct dump *dump, const struct target *target, struct strbuf *log,
                      struct error *error);
