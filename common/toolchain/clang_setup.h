// How clang and libclang are set up to read CUDA that was written for nvcc.
#pragma once

#include "common/toolchain/compiler_command.h"

// The newest clang++ on PATH. The caller frees it.
char *clang_find(struct error *error);
