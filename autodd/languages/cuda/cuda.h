// CUDA C++, and C and C++ with it.
#pragma once

#include "autodd/model/language.h"

extern const struct language cuda_language;
