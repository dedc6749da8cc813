// Allocations that end where their last page does, with nothing mapped after it, so that an overrun faults.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// 0 if there is no memory.
uint64_t fence_allocate(uint64_t size);
bool fence_holds(uint64_t address);
void fence_release(uint64_t address);
