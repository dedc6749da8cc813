// The small arrays of a workload: lengths, slots, pages, block selections, slopes, sinks and scales.
#pragma once

#include "kernels/cli/suite/workload.h"

// FP8 tensors hold values this many times too large, and descale factors near its inverse.
enum { FP8_GAIN = 4 };

// Adds their buffers and points work->args at them. Also sets args.cache_slots.
void workload_add_extras(struct workload *work);
