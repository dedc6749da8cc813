// LLVM IR and MLIR, of any version and dialect, read as text.
#pragma once

#include "autodd/model/language.h"

extern const struct language llvm_language, mlir_language;
