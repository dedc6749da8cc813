// The order in which to give cases to a kernel that is likely to fail.
#pragma once

#include "kernels/cli/suite/table.h"

// The cases' indices: first a few plain and small cases of every feature, and then the rest by size. So
// failures come soon, and start small. The caller frees them.
size_t *order_for_early_failures(const case_list *cases);
