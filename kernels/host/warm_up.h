// Finding the kernels that problems of smaller sizes choose.
#pragma once

#include "common/base/vec.h"
#include "kernels/host/family.h"

struct kernel_example {
    kerf_attn_problem problem;
    struct kernel_spec spec;
};

typedef VEC(struct kernel_example) example_vec;

// One for each kernel, starting with that of `largest` itself, which has been through problem_normalize().
example_vec list_kernel_examples(const kerf_attn_problem *largest, const struct gpu *gpu);
