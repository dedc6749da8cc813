// PTX, which shares CUDA's tokens, drafts and reader.
#pragma once

#include "autodd/model/language.h"

extern const struct language ptx_language;
