// CUDA C++, and C and C++ with it.
#pragma once

#include "autodd/model/language.h"

extern const struct language cuda_language;

// By its name.
bool cuda_is_header(const char *path);
