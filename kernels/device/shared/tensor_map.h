#pragma once

// A TMA descriptor (the driver's CUtensorMap). Kerf's have four dimensions: element, head, row and slot.
struct __attribute__((aligned(64))) tensor_map {
    unsigned long long opaque[16];
};
