// The online softmax over a lane's two rows of a stream of score fragments.
//
// Weights are taken relative to a reference score, which need not be the true maximum: it only has to keep
// them in range. So the reference stays put until a score exceeds it by 2^SLACK, and most blocks skip the
// exchange of maxima between lanes and the rescaling of the output.
#pragma once

#include "kernels/device/tile/fragment.cuh"
#include "kernels/device/tile/mass.cuh"

// 2^x on the FMA units, to relieve the special function unit. The relative error is under 1e-4, below the
// rounding of a weight. The smallest result is 2^-125 and not 0, so masked scores must not come here.
DEVICE float polynomial_exp2(float x) {
    constexpr float ROUNDER = 0x1.8p23f; // adding it leaves the nearest integer in the low bits
    x = fminf(fmaxf(x, -125.0f), 125.0f);
    float rounded = __fadd_rn(x, ROUNDER);
    float f = x - __fadd_rn(rounded, -ROUNDER);
    float power = fmaf(fmaf(fmaf(0.05517167f, f, 0.24261112f), f, 0.69326099f), f, 0.99992807f);
    return __int_as_float(__float_as_int(power) + (__float_as_int(rounded) << 23));
}

struct RowTotals {
    float factor[2]; // turns the accumulated output into the result
    Mass mass[2];
};

// The reference score gets the weight 2^BOOST. With SLACK 0 it is always the maximum.
template <int SLACK, int BOOST = 0> struct Softmax {
    float unit;     // turns a score into a logit in powers of two; positive
    float scale[2]; // a weight is 2^(score * scale + shift); see move_to()
    float shift[2]; // the largest float until the row has seen a key
    float sum[2];   // of this lane's weights
    float correction[2];
    float largest_sum; // that accept() takes; negative once a scale is not the unit

    DEVICE void reset(float to_log2) {
        unit = scale[0] = scale[1] = to_log2;
        shift[0] = shift[1] = LARGEST_FLOAT;
        sum[0] = sum[1] = 0;
        largest_sum = LARGEST_WEIGHT;
    }

    // Returns whether the references moved, alike across the warp. If so, the output that has been
    // accumulated must be scaled by `correction`.
    template <int N> DEVICE bool follow(const float (&scores)[N]) {
        if (SLACK && !__any_sync(ALL_LANES, outgrows(scores)))
            return false;
        move_reference(scores);
        return true;
    }

    template <int N> DEVICE void move_reference(const float (&scores)[N]) {
        float top[4] = {scores[0], scores[1], scores[2], scores[3]}; // two chains for each row
        UNROLL
        for (int i = 4; i < N; i++)
            top[i % 4] = fmaxf(top[i % 4], scores[i]);
        UNROLL
        for (int r = 0; r < 2; r++)
            move_to(r, row_max(fmaxf(top[2 * r], top[2 * r + 1])));
        largest_sum = scale[0] != unit || scale[1] != unit ? -1 : LARGEST_WEIGHT;
    }

    // Turns scores into weights. One in every PERIOD, if set, takes the polynomial.
    template <int PERIOD = 0, int N> DEVICE void exponentiate(float (&scores)[N]) {
        UNROLL
        for (int i = 0; i < N; i++) {
            scores[i] = weight<PERIOD>(scores[i], scale[row_half(i)], i);
            sum[row_half(i)] += scores[i];
        }
    }

    // Weighs the scores without looking for their maximum. Pass the sums on to accept(). It takes the unit
    // for the scale, since a third register in each product costs up to 5%.
    template <int PERIOD, int N>
    DEVICE void weigh(float (&weights)[N], float (&sums)[2], const float (&scores)[N]) const {
        UNROLL
        for (int i = 0; i < N; i++) {
            weights[i] = weight<PERIOD>(scores[i], unit, i);
            sums[row_half(i)] = i < 4 && i % 2 == 0 ? weights[i] : sums[row_half(i)] + weights[i];
        }
    }

    // No weight is larger than its sum. Returns false, alike across the warp, if one may be out of range;
    // the caller then shrinks the weights, or moves the reference and exponentiates the scores after all.
    DEVICE bool accept(const float (&sums)[2]) {
        if (__any_sync(ALL_LANES, fmaxf(sums[0], sums[1]) > largest_sum))
            return false;
        sum[0] += sums[0];
        sum[1] += sums[1];
        return true;
    }

    // Brings weights that accept() refused into range, and takes them. Returns false, alike across the warp,
    // if one may have overflowed. The largest lane's sum becomes the reference: where one key stands out that
    // is the maximum, and where none does it leaves later blocks more room.
    template <int N> DEVICE bool shrink(float (&weights)[N], const float (&sums)[2]) {
        if (__any_sync(ALL_LANES, largest_sum < 0 || fmaxf(sums[0], sums[1]) > 0x1p100f))
            return false;
        UNROLL
        for (int r = 0; r < 2; r++) {
            sum[r] += sums[r];
            lower_shift(r, shift[r] + (BOOST - fast_log2(row_max(sums[r]))));
        }
        scale_rows(weights, correction);
        return true;
    }

    DEVICE RowTotals finish() const {
        Mass first = mass(0), second = mass(1);
        return {{first.reciprocal(), second.reciprocal()}, {first, second}};
    }

    // A sink is a logit in the denominator alone; -infinity stands for none.
    DEVICE RowTotals finish(const float (&sink)[2]) const {
        RowTotals totals;
        UNROLL
        for (int r = 0; r < 2; r++) {
            Mass keys = mass(r);
            float top = fmaxf(keys.top, sink[r] * LOG2_E), keys_share = fast_exp2(keys.top - top);
            totals.mass[r] = {top, keys.total * keys_share + fast_exp2(__fmul_rn(sink[r], LOG2_E) - top)};
            totals.factor[r] = keys_share * totals.mass[r].reciprocal();
        }
        return totals;
    }

  private:
    // The fraction uses up the range of e4m3, which ends at 2^8.8.
    static constexpr float CEILING = BOOST + SLACK + 0.75f, LARGEST_WEIGHT = 1.75f * (1 << (BOOST + SLACK));

    // From 2^24 on, the rounding of the shift could put the reference's own weight out of range. Such a row
    // takes a power of two as its scale, which makes the shift exact. That changes its logits' differences by
    // less than twice, where the scores' last bit is already worth a factor of two.
    DEVICE void move_to(int row, float top) {
        float power = __int_as_float((__float_as_int(unit) + 0x7fffff) & 0x7f800000);
        float chosen = fabsf(top * unit) < 0x1p24f ? unit : power, limit = fmaf(top, -chosen, BOOST);
        scale[row] = limit < shift[row] ? chosen : scale[row];
        lower_shift(row, limit);
    }

    DEVICE Mass mass(int row) const {
        float top = scale[row] == unit ? -shift[row] : -shift[row] * __fdividef(unit, scale[row]);
        return {top, row_sum(sum[row])};
    }

    DEVICE void lower_shift(int row, float limit) {
        float moved = fminf(shift[row], limit);
        correction[row] = fast_exp2(moved - shift[row]);
        sum[row] *= correction[row];
        shift[row] = moved;
    }

    template <int PERIOD> DEVICE float weight(float score, float factor, int index) const {
        float x = fmaf(score, factor, shift[row_half(index)]);
        return PERIOD && index % (PERIOD ? PERIOD : 1) == 0 ? polynomial_exp2(x) : fast_exp2(x);
    }

    // Positive floats compare as their bits do, and sm_90 has a three-way integer maximum. Negative scores
    // count as 0, which at worst moves the reference for nothing.
    template <int N> DEVICE bool outgrows(const float (&scores)[N]) const {
        int top[2][2] = {};
        UNROLL
        for (int i = 0; i < N; i += 2) {
            int &chain = top[row_half(i)][i / 4 % 2];
            chain = max(max(chain, __float_as_int(scores[i])), __float_as_int(scores[i + 1]));
        }
        bool fits = true;
        UNROLL
        for (int r = 0; r < 2; r++)
            fits &= fmaf(__int_as_float(max(top[r][0], top[r][1])), scale[r], shift[r]) <= CEILING;
        return !fits;
    }
};
