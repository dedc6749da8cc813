// Merging results over disjoint keys. A result over no keys has LSE = -infinity, and its values are ignored.
#pragma once

#include "kernels/device/ptx/basics.cuh"

// Four neighbouring values of a row of output, and the row's LSE.
struct Piece {
    float4 values;
    float lse;
};

DEVICE Piece empty_piece() {
    return {{0, 0, 0, 0}, NEGATIVE_INFINITY};
}

template <int N> DEVICE Piece merge(const Piece (&pieces)[N]) {
    float top = pieces[0].lse;
    UNROLL
    for (int i = 1; i < N; i++)
        top = fmaxf(top, pieces[i].lse);
    float4 sum = {0, 0, 0, 0};
    float total = 0;
    UNROLL
    for (int i = 0; i < N; i++) {
        if (pieces[i].lse == NEGATIVE_INFINITY)
            continue;
        float weight = fast_exp2((pieces[i].lse - top) * LOG2_E);
        const float4 &v = pieces[i].values;
        sum = {fmaf(weight, v.x, sum.x), fmaf(weight, v.y, sum.y), fmaf(weight, v.z, sum.z),
               fmaf(weight, v.w, sum.w)};
        total += weight;
    }
    float factor = total == 0 ? 0 : fast_reciprocal(total);
    return {{sum.x * factor, sum.y * factor, sum.z * factor, sum.w * factor},
            fmaf(fast_log2(total), LN_2, top)};
}

// Merges piece_at(0) to piece_at(count - 1), reading AT_ONCE before it needs the first. With SPREAD > 1, the
// whole warp calls it, and lanes 32 / SPREAD apart share the work and all get the result.
template <int AT_ONCE, int SPREAD = 1, class Source> DEVICE Piece merge_all(int count, Source piece_at) {
    Piece merged = empty_piece();
    NO_UNROLL
    for (int first = lane_index() / (32 / SPREAD); first < count; first += AT_ONCE * SPREAD) {
        Piece pieces[AT_ONCE + 1];
        UNROLL
        for (int i = 0; i < AT_ONCE; i++)
            pieces[i] = first + i * SPREAD < count ? piece_at(first + i * SPREAD) : empty_piece();
        pieces[AT_ONCE] = merged;
        merged = merge(pieces);
    }
    NO_UNROLL
    for (int distance = 32 / SPREAD; distance < 32; distance *= 2) {
        auto other = [=](float value) { return __shfl_xor_sync(ALL_LANES, value, distance); };
        const float4 &v = merged.values;
        merged = merge({merged, Piece{{other(v.x), other(v.y), other(v.z), other(v.w)}, other(merged.lse)}});
    }
    return merged;
}

template <int TYPE, bool ALIGNED> DEVICE void store_values(char *to, float4 values) {
    u32 words[2] = {pack_pair<TYPE>(values.x, values.y), pack_pair<TYPE>(values.z, values.w)};
    if constexpr (ALIGNED) {
        *(uint2 *)to = {words[0], words[1]};
    } else {
        UNROLL
        for (int i = 0; i < 4; i++)
            ((unsigned short *)to)[i] = words[i / 2] >> i % 2 * 16;
    }
}
