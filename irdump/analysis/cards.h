// Which code a GPU can run, by NVIDIA's rules of compatibility.
#pragma once

#include <stdbool.h>

// 86 for "sm_86", "8.6", "86" or "RTX 3090"; -1 for a name that is not known.
int card_capability(const char *name);
// `arch` is sm_90a for a cubin, or compute_90 for PTX.
bool card_runs(int capability, const char *arch);
