// The CUDA around the bodies that the user wrote.
#pragma once

#include <kerf/attention.h>
#include <stdbool.h>

// The definitions that device/score/functions.cuh declares. The caller frees them.
char *text_of_functions(const kerf_attn_functions *functions);
// Whether this may name an extra.
bool text_allows_name(const char *name);
// Whether the name stands anywhere in the body as a whole word.
bool text_mentions(const char *body, const char *name);
