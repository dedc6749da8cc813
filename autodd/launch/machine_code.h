// The one edit that is made to a cubin. Its encodings are not documented, so only a test can say that it
// worked.
#pragma once

#include "replay/bundle/bundle.h"

// Turns each read of the block's index in the kernel into a move of that number. False if there is none.
bool machine_code_pin_block(char *cubin, size_t size, const char *kernel, const unsigned *block);
