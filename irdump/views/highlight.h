// The colours of code on a terminal.
#pragma once

#include "irdump/views/printer.h"

// The style and length of the token at `at`.
enum style highlight_token(enum artifact stage, const char *at, size_t *len);
