// From a normalized problem and arguments to kernel parameters.
#pragma once

#include <kerf/attention.h>

#include "kernels/device/shared/params.h"

struct attention_params params_of(const kerf_attn_problem *problem, const kerf_attn_args *args);
struct mask_rule mask_rule_of(const kerf_attn_problem *problem);

static inline struct tensor tensor_of(kerf_tensor tensor) {
    return (struct tensor){tensor.data, tensor.batch_stride, tensor.row_stride, tensor.head_stride};
}
