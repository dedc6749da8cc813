// What this process may use of the machine.
#pragma once

#include <stddef.h>

// In bytes: the physical memory, or the lowest limit of its control groups.
size_t machine_memory(void);
