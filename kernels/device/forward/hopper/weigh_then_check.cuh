// The usual softmax step. It weighs the scores without looking for their maximum, and checks the sums
// afterwards: 16-bit weights have room enough that the first try nearly always stands.
#pragma once

#include "kernels/device/forward/hopper/products.cuh"

template <int PERIOD> DEVICE void weigh_then_check(Products &c) {
    float exact[TILE_K / 2], sums[2];
    c.finish_values();
    c.softmax.weigh<PERIOD>(exact, sums, c.scores);
    c.dropout.apply(c.b.p.dropout, exact, c.block * TILE_K);
    c.pack_weights(exact);
    if (c.softmax.accept(sums))
        return;
    c.softmax.move_reference(c.scores);
    c.out.rescale(c.softmax.correction);
    c.softmax.exponentiate(c.scores);
    c.dropout.apply(c.b.p.dropout, c.scores, c.block * TILE_K);
    c.pack_weights(c.scores);
}
