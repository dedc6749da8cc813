// Python, with the kernels that Triton, TileLang and their like compile from it.
#pragma once

#include "autodd/model/language.h"

extern const struct language python_language;
