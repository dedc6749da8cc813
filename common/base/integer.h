#pragma once

#include <stdint.h>

// The greatest common divisor of two numbers that are not negative; with 0, the other number.
static inline int64_t common_divisor(int64_t a, int64_t b) {
    while (a) {
        int64_t rest = b % a;
        b = a;
        a = rest;
    }
    return b;
}
