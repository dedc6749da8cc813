// C++ names made readable. A name that is not mangled is added as it is.
#pragma once

#include "common/base/strbuf.h"

enum name_form {
    NAME_BRIEF, // row_sum<float, 4>, cut short to fit among code
    NAME_PLAIN, // row_sum<float, 4>
    NAME_FULL,  // void row_sum<float, 4>(float const*, float*)
};

void demangle(const char *name, size_t len, enum name_form form, struct strbuf *out);
// The caller frees the result.
char *demangled(const char *name, enum name_form form);

// Adds at most `limit` bytes of `text`, and "..." if that was not all, without splitting a character.
void add_shortened(struct strbuf *out, const char *text, size_t limit);
