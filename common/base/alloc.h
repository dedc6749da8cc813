// Allocation for bookkeeping, where running out of memory is fatal: these abort and never return NULL.
// Where the user's input sets the size, bound it first, or call malloc and return an error.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

void *xmalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *block, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
// Copies exactly `length` bytes and adds a NUL.
char *xmemdup(const void *bytes, size_t length) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
