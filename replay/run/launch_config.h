// Between a launch as a bundle keeps it and as the driver takes it.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/bundle/bundle.h"

// The keys of a launch's `extra` list.
#define CU_EXTRA_BYTES ((void *)1)
#define CU_EXTRA_SIZE ((void *)2)

enum { CU_LIMIT_STACK = 0 };

// Values of CUfunction_attribute.
enum {
    CU_FUNCTION_DYNAMIC_SHARED = 8,
    CU_FUNCTION_CARVEOUT = 9,
    CU_FUNCTION_CLUSTER_WIDTH = 11, // then the height and the depth
    CU_FUNCTION_LARGE_CLUSTERS = 14,
};

enum { MOST_LAUNCH_ATTRIBUTES = 3 };

void launch_take_config(struct bundle_launch *launch, const struct cu_launch_config *config);
// `attributes` has room for MOST_LAUNCH_ATTRIBUTES.
struct cu_launch_config launch_config(const struct bundle_launch *launch,
                                      struct cu_launch_attribute *attributes);
// 90 for sm_90.
unsigned device_capability(int device);
