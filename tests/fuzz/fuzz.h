// What each NAME_fuzz.c defines for libFuzzer.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

#define REQUIRE(condition) ((condition) ? (void)0 : BUG("%s does not hold", #condition))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
