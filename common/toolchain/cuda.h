// Finding the CUDA Toolkit, or loose pieces of it. The places, in order: $KERF_CUDA (when set, only that),
// the nvcc on PATH, $CUDA_HOME, $CUDA_PATH, .deps/cuda in a folder above this program or library (which
// ./dev fetches), NVIDIA's wheels beside Kerf's if they hold nvcc, $CONDA_PREFIX, /usr/local/cuda, /opt/cuda,
// /usr/local/cuda-* (newest first), /usr/lib/cuda, and any other of NVIDIA's wheels that hold programs.
// Results are absolute paths that the caller frees; an error says how to get what is missing.
#pragma once

#include "common/base/strlist.h"

// A program such as nvcc, ptxas, nvdisasm or compute-sanitizer. PATH comes first unless $KERF_CUDA is set.
char *cuda_find_tool(const char *name, struct error *error);
// The folder of cuda_runtime.h.
char *cuda_find_include_dir(struct error *error);
// Adds the existing folders that may hold libnvrtc and its like, best first; never a folder of stubs.
void cuda_library_dirs(struct strlist *dirs);
// The same for NVIDIA's Python packages: those of the Python that we run in, then those beside Kerf's, then
// of the one that pip installs to.
void cuda_python_library_dirs(struct strlist *dirs);

// The newest CUDA that the driver supports, as 12040 for 12.4, or 0 without one. Needs no GPU. `path` may be
// NULL.
int cuda_driver_version(const char **path);

struct cuda_toolkit {
    char *root, *include_dir;
    int version[3]; // 13, 0, 88
};

// The toolkit in `root`, or else that of the program `nvcc`, or else the first of the usual places with
// headers. Either may be NULL. Release the toolkit either way.
bool cuda_toolkit_find(struct cuda_toolkit *toolkit, const char *nvcc, const char *root, struct error *error);
void cuda_toolkit_release(struct cuda_toolkit *toolkit);

// Runs `program --version` and returns its version, such as "13.0.88". Works for gcc and clang too.
char *cuda_tool_version(const char *program, struct error *error);
