// Spreading independent jobs over threads.
#pragma once

#include <stddef.h>

// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores(void);

// Calls job(context, i) once for each i below `count`, on up to `threads` threads (0: the usable cores)
// that take the indices in rising order, and returns when all are done.
void parallel_for(size_t count, int threads, void (*job)(void *context, size_t index), void *context);
