// Long work on several threads, with a status line meanwhile.
#pragma once

#include <stddef.h>

// As parallel_for() on all cores. `doing` is as in "making nvvm.ll".
void parallel_for_showing(size_t count, void (*job)(void *context, size_t index), void *context,
                          const char *doing);
