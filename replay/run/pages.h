// Device memory at addresses of one's choosing, through the driver's virtual memory functions.
#pragma once

#include <stdint.h>

#include "common/base/error.h"

#define DEVICE_PAGE (UINT64_C(2) << 20)

static inline uint64_t round_down(uint64_t value, uint64_t unit) {
    return value / unit * unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return round_down(value + unit - 1, unit);
}

// Puts memory of the current device behind whole pages of a reserved range, until cuMemUnmap.
bool pages_map(uint64_t address, uint64_t size, struct error *error);
