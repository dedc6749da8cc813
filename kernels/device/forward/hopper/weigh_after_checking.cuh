// The softmax step that serves every kernel: it checks the scores' maximum first, and weighs them in place.
#pragma once

#include "kernels/device/forward/hopper/products.cuh"

template <int PERIOD> DEVICE void weigh_after_checking(Products &c) {
    bool moved = c.softmax.follow(c.scores);
    c.softmax.exponentiate<PERIOD>(c.scores);
    c.dropout.apply(c.b.p.dropout, c.scores, c.block * TILE_K);
    pin(c.scores);
    c.finish_values();
    c.pack_weights(c.scores);
    if (moved)
        c.out.rescale(c.softmax.correction);
}
