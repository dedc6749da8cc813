// Compiling edited code to take the place of a bundle's. Cubins get line tables.
#pragma once

#include "common/toolchain/compiler_command.h"
#include "replay/bundle/bundle.h"

// As in "sm_90a". The result lasts until the next call.
const char *code_architecture(const struct bundle *bundle);
// What NVRTC was told for the module's source. The caller releases it.
struct compiler_command code_options(const struct bundle_module *module);

// With NVRTC and the recorded options and headers. `name` is for messages. Warnings go to `log`, unless NULL.
bool code_compile_source(const struct bundle *bundle, const struct bundle_module *module, const char *text,
                         const char *name, struct strbuf *cubin, struct strbuf *log, struct error *error);
bool code_compile_ptx(const struct bundle *bundle, const char *text, const char *name, struct strbuf *cubin,
                      struct error *error);
// Whether the cubin has the last launch's kernel, with the same parameters.
bool code_fits_launch(const struct bundle *bundle, const struct strbuf *cubin, struct error *error);
// Makes a .cu, .ptx or .cubin file the code of the last launch.
bool code_swap(struct bundle *bundle, const char *path, struct error *error);
