// Text in no known language, reduced by its lines, indentation, brackets and tokens.
#pragma once

#include "autodd/model/language.h"

extern const struct language text_language;
