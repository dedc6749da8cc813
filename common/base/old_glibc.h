// For the wheel: numbers that Linux and ELF have fixed, and that the headers of glibc 2.17 lack.
#pragma once

#include <elf.h>
#include <fcntl.h>

#ifndef F_OFD_SETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

#ifndef EM_CUDA
#define EM_CUDA 190
#endif
