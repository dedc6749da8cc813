// What the user's score and mask functions are written with. The host defines the two at the end of the
// source.
#pragma once

#include "kernels/device/score/dual.cuh"
#include "kernels/device/shared/extra.h"

// One score's place. `query` and `key` count from the start of their sequences, and may lie past the ends.
struct Pair {
    int batch, head, query, key, seq_q, seq_k;
};

// Counts an evaluation's reads of differentiable tensors. The one numbered `seeded` gets the slope 1, so the
// result's slope is its derivative by that element.
struct Tape {
    int seeded = -1, reads = 0;
    float *gradient = nullptr; // of that element
};

DEVICE Dual user_score(Dual score, Pair at, const extra *extras, Tape &tape);
DEVICE bool user_mask(Pair at, const extra *extras, Tape &tape);

#if !USER_SCORE
DEVICE Dual user_score(Dual score, Pair, const extra *, Tape &) {
    return score;
}
#endif

#if !USER_MASK
DEVICE bool user_mask(Pair, const extra *, Tape &) {
    return true;
}
#endif

template <int ELEMENT> DEVICE auto read_element(const char *from) {
    if constexpr (ELEMENT == ELEMENT_FLOAT32)
        return __ldg((const float *)from);
    else if constexpr (ELEMENT == ELEMENT_FLOAT64)
        return (float)__ldg((const double *)from);
    else if constexpr (ELEMENT == ELEMENT_FLOAT16)
        return unpack_pair<TYPE_FP16>(__ldg((const unsigned short *)from)).x;
    else if constexpr (ELEMENT == ELEMENT_BFLOAT16)
        return unpack_pair<TYPE_BF16>(__ldg((const unsigned short *)from)).x;
    else if constexpr (ELEMENT == ELEMENT_BOOL)
        return __ldg((const unsigned char *)from) != 0;
    else if constexpr (ELEMENT == ELEMENT_UINT8)
        return (int)__ldg((const unsigned char *)from);
    else if constexpr (ELEMENT == ELEMENT_INT8)
        return (int)__ldg((const signed char *)from);
    else if constexpr (ELEMENT == ELEMENT_INT16)
        return (int)__ldg((const short *)from);
    else if constexpr (ELEMENT == ELEMENT_INT32)
        return __ldg((const int *)from);
    else
        return __ldg((const long long *)from);
}

template <int ELEMENT> DEVICE auto extra_number(const extra &of) {
    using Type = decltype(read_element<ELEMENT>(nullptr));
    return ELEMENT <= ELEMENT_FLOAT64 ? (Type)of.real : (Type)of.integer;
}

// A negative index counts from the end, and one out of range reads the last element. So no read leaves the
// tensor, and a dimension of size 1 broadcasts.
template <int ELEMENT, int DIMS, bool DIFFERENTIABLE> struct ExtraTensor {
    const extra &of;
    Tape &tape;

    DEVICE int size(int dim) const {
        return of.size[dim];
    }

    template <class... Index> DEVICE auto operator()(Index... given) const {
        static_assert(sizeof...(Index) == DIMS, "give one index for each of the tensor's dims");
        const u32 index[] = {(u32)(given | 0)...}; // the bit operation refuses a float
        const char *from = of.data;
        u64 place = 0;
        UNROLL
        for (int dim = 0; dim < DIMS; dim++) {
            u32 inside = min(min(index[dim], opaque((int)index[dim]) + of.size[dim]), of.last[dim]);
            u64 stride = dim < DIMS - INNER_EXTRA_DIMS ? of.stride_bytes[dim] : (u32)of.stride_bytes[dim];
            from = opaque(from) + inside * stride;
            place = place * of.size[dim] + inside;
        }
        if constexpr (DIFFERENTIABLE) {
            bool seeded = tape.reads++ == tape.seeded;
            tape.gradient = seeded ? of.gradient + place : tape.gradient;
            return Dual(read_element<ELEMENT>(from), seeded ? 1 : -0.0f, seeded);
        } else {
            return read_element<ELEMENT>(from);
        }
    }
};

// Integer division and remainder as Python has them.
template <class A, class B> DEVICE auto floor_div(A a, B b) {
    return a / b - ((a < 0) != (b < 0) && a % b != 0);
}

template <class A, class B> DEVICE auto floor_mod(A a, B b) {
    return a - floor_div(a, b) * b;
}
