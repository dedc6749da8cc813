// Merging results over disjoint keys. A result over no keys has no mass, and finite values.
#pragma once

#include "kernels/device/tile/mass.cuh"

// Four neighbouring values of a row of output, and the row's mass.
struct Piece {
    float4 values;
    Mass mass;
};

DEVICE Piece empty_piece() {
    return {{0, 0, 0, 0}, Mass::none()};
}

// Values and a sum of weights, both relative to 2^top. It has no branches, with which ptxas would take the
// pieces one at a time.
struct WeightedSum {
    float4 values = {0, 0, 0, 0};
    float total = 0, top = -LARGEST_FLOAT;

    template <int N> DEVICE void add(const Piece (&pieces)[N]) {
        float highest = top;
        UNROLL
        for (int i = 0; i < N; i++)
            highest = fmaxf(highest, pieces[i].mass.top);
        raise_top(highest);
        UNROLL
        for (int i = 0; i < N; i++) {
            float weight = pieces[i].mass.total * fast_exp2(__fsub_rn(pieces[i].mass.top, top));
            const float4 &v = pieces[i].values;
            values = {fmaf(weight, v.x, values.x), fmaf(weight, v.y, values.y), fmaf(weight, v.z, values.z),
                      fmaf(weight, v.w, values.w)};
            total += weight;
        }
    }

    // Over the lanes that are a multiple of WARP_ITEMS apart. The whole warp calls it.
    template <int WARP_ITEMS> DEVICE void add_other_lanes() {
        float highest = top;
        UNROLL
        for (int distance = WARP_ITEMS; distance < 32; distance *= 2)
            highest = fmaxf(highest, __shfl_xor_sync(ALL_LANES, highest, distance));
        raise_top(highest);
        UNROLL
        for (int distance = WARP_ITEMS; distance < 32; distance *= 2) {
            auto both = [=](float value) { return value + __shfl_xor_sync(ALL_LANES, value, distance); };
            values = {both(values.x), both(values.y), both(values.z), both(values.w)};
            total = both(total);
        }
    }

    DEVICE Piece result() const {
        Mass mass = {top, total};
        return {scaled(mass.reciprocal()), mass};
    }

  private:
    DEVICE float4 scaled(float factor) const {
        return {values.x * factor, values.y * factor, values.z * factor, values.w * factor};
    }

    DEVICE void raise_top(float highest) {
        float factor = fast_exp2(top - highest);
        values = scaled(factor);
        total *= factor;
        top = highest;
    }
};

// Of piece_at(first), piece_at(first + step) and so on, AT_ONCE of them, as far as they are below `count`.
template <int AT_ONCE, class Source>
DEVICE void add_some(WeightedSum &sum, int first, int step, int count, Source piece_at) {
    Piece pieces[AT_ONCE];
    UNROLL
    for (int i = 0; i < AT_ONCE; i++)
        pieces[i] = first + i * step < count ? piece_at(first + i * step) : empty_piece();
    sum.add(pieces);
}

// The same for all of them, with AT_ONCE reads under way together.
template <int AT_ONCE, class Source>
DEVICE WeightedSum sum_all(int first, int step, int count, Source piece_at) {
    WeightedSum sum;
    NO_UNROLL
    for (; first < count; first += AT_ONCE * step)
        add_some<AT_ONCE>(sum, first, step, count, piece_at);
    return sum;
}

template <int TYPE> DEVICE float4 unpack_values(uint2 words) {
    float2 low = unpack_pair<TYPE>(words.x), high = unpack_pair<TYPE>(words.y);
    return {low.x, low.y, high.x, high.y};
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
