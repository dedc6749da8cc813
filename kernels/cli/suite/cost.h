// The work that a run cannot avoid, from which its rates are worked out.
#pragma once

#include "kernels/cli/suite/shape.h"

static const double BACKWARD_FLOPS_FACTOR = 2.5;

struct cost {
    double flops, bytes;
};

struct cost shape_cost(const struct shape *shape, const struct attn_case *c);
