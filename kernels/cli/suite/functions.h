// The score and mask functions that a case can name. Each stands twice: as text for the library, and in
// float64, with derivatives worked out by hand, for the reference.
#pragma once

#include "kernels/cli/suite/workload.h"

// NULL if the case has none. They last as long as the process.
const kerf_attn_functions *case_functions(const struct attn_case *c);
struct ref_functions case_reference_functions(const struct attn_case *c);
// Adds the buffers that the functions read and those for their gradients, and points work->args at them.
void workload_add_function_extras(struct workload *work);
