// Which compiler a program is.
#pragma once

#include <stdbool.h>

enum compiler {
    COMPILER_UNKNOWN,
    COMPILER_NVCC,
    COMPILER_NVRTC,
    COMPILER_PTXAS,
    COMPILER_CLANG,
    COMPILER_GCC
};

// By the program's file name alone, such as x86_64-linux-gnu-g++-12 or ptxas-blackwell.
enum compiler compiler_named(const char *program);
// By its name, or else by running it with --version. Only for a program that is said to be a compiler.
enum compiler compiler_identify(const char *program);
// Whether the program only stands in front of a compiler, as ccache does.
bool compiler_is_launcher(const char *program);

// As path_extension_is_among() takes them.
#define HEADER_EXTENSIONS ".cuh .h .hh .hpp .hxx .inl .inc .ipp .tpp "
