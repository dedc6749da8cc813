// From one element of q k^T to its logit: the softcap, ALiBi and the user's score, for forward and backward.
// Reads the spec's FLAGS, ALIBI, USER_SCORE and EXTRA_COUNT.
#pragma once

#include "kernels/device/score/functions.cuh"
#include "kernels/device/shared/params.h"

constexpr bool SOFTCAP = FLAGS & FLAG_SOFTCAP;
// Whether a logit's slope can be other than 1, and -infinity need not stay what it is.
[[maybe_unused]] constexpr bool BENDS = SOFTCAP || USER_SCORE;

DEVICE const extra *extras_of([[maybe_unused]] const attention_params &p) {
#if EXTRA_COUNT
    return p.extras;
#else
    return nullptr;
#endif
}

// The first of a lane's pairs, to which the others add constants. A compiler that sees no more than that
// finds the indices that they share, and one that knows them not to be negative divides them cheaply.
DEVICE Pair as_corner(Pair at) {
    if (USER_SCORE || USER_MASK) {
        at.query = opaque(at.query);
        at.key = opaque(at.key);
        __builtin_assume(at.query >= 0);
        __builtin_assume(at.key >= 0);
    }
    return at;
}

DEVICE bool user_sees(const attention_params &p, Pair at) {
    Tape tape;
    return !USER_MASK || user_mask(at, extras_of(p), tape);
}

// Scores stay unscaled for as long as they can: a logit is a score times unit().
struct LogitRule {
    float built_in_unit, tanh_scale;

    // `scale` turns q k^T into a logit before the softcap.
    DEVICE LogitRule(const attention_params &p, float scale) : built_in_unit(SOFTCAP ? p.softcap : scale) {
        // Not an initializer, which nvcc would show to the host compiler.
        tanh_scale = SOFTCAP ? __fdividef(scale, p.softcap) : 0;
    }

    DEVICE float unit() const {
        return USER_SCORE ? 1 : built_in_unit;
    }

    DEVICE float alibi_slope(const attention_params &p, int batch, int head) const {
        return ALIBI ? __fdividef(head_value(&p.alibi_slopes, batch, head, 0), built_in_unit) : 0;
    }

    // The result's slope is that of the logit against scale * product, or against the read that the tape
    // seeds.
    DEVICE Dual score(const attention_params &p, float product, float alibi, float distance, Pair at,
                      Tape &tape) const {
        Dual x = Dual(SOFTCAP ? product * tanh_scale : product, 1);
        if (SOFTCAP)
            x = tanh(x);
        if (ALIBI)
            x.value -= alibi * fabsf(distance);
        if (USER_SCORE) {
            x.value *= built_in_unit;
            x = user_score(tape.seeded < 0 ? x : Dual(x.value), at, extras_of(p), tape);
        }
        return x;
    }
};
