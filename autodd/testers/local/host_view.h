// What the host compiler gets to see of a CUDA source, as far as its tokens tell.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A hash of the tokens, less the bodies of kernels, all of functions that are only for the device, and the
// types and constants that only those name.
uint64_t host_view_hash(const char *text, size_t len);
