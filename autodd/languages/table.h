// The languages that autodd knows.
#pragma once

#include "autodd/model/language.h"

extern const struct language *const languages[];
extern const size_t language_count;
// For a file with no known extension, and for one that does not parse.
extern const struct language *const language_of_last_resort;

const struct language *language_named(const char *name, struct error *error);
// By its extension. NULL if that is unknown.
const struct language *language_of_path(const char *path);
