// Dumps of code that came built. Each cubin or PTX in it is a module, and becomes a target.
#pragma once

#include "common/syntax/ptx_instruction.h"
#include "irdump/dump/dump.h"

// The drivers. Each adds to `read` the files and folders that would change its dump.
bool modules_from_binary(struct dump *dump, struct strlist *read, struct error *error);
bool modules_from_cache(struct dump *dump, struct strlist *read, struct error *error);
bool modules_from_profile(struct dump *dump, struct strlist *read, struct error *error);
bool modules_from_bundle(struct dump *dump, struct strlist *read, struct error *error);

// Adds the modules of a binary. `name` is what users know it by.
bool modules_add_binary(struct dump *dump, const char *path, const char *name, struct error *error);
// Adds a module with a cubin, PTX or both; a form that it lacks is empty. `origin` is the file that it came
// from. The target is valid until the next is added, and NULL on failure.
struct target *modules_add(struct dump *dump, const char *name, const char *origin, struct ptx_text cubin,
                           struct ptx_text ptx, struct error *error);
// Stores a stage that came with the module.
bool module_store(struct dump *dump, struct target *target, enum artifact artifact, struct ptx_text bytes,
                  struct error *error);

// Unpacks a module that the dump keeps in a fat binary.
bool module_unpack(const struct dump *dump, const struct target *target, struct strbuf *out,
                   struct error *error);
// Built code names its source files only in its stages. This copies those that have turned up since.
void module_gather_sources(struct dump *dump, const struct target *target);

// Sets a target's architecture and kernels from PTX.
void ptx_read_kernels(struct dump *dump, struct target *target, struct ptx_text ptx);
