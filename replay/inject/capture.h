// From a launch that is about to be made to a bundle. After a fault no memory can be read, so the copy comes
// first.
#pragma once

#include "replay/inject/launches.h"
#include "replay/inject/modules.h"

struct capture;

struct capture *capture_begin(const struct launch *launch, const struct kernel *kernel, uint64_t number,
                              const char *path, struct error *error);
// `ending` is the CUresult with which the launch ended. Either of these frees the capture.
bool capture_finish(struct capture *capture, int ending, struct error *error);
void capture_abandon(struct capture *capture);

// Writes a bundle without arguments or memory.
bool capture_code(const struct launch *launch, const struct kernel *kernel, uint64_t number, bool with_module,
                  const char *path, struct error *error);

// Copies the launch's arguments to their offsets, and lists the parameters if asked to.
void capture_arguments(const struct launch *launch, cu_kernel function, struct strbuf *bytes,
                       parameter_vec *parameters);
