// A stand-in for the GPU, for testing what surrounds the kernels: kerf-attn's suite and the PyTorch package.
// Device memory is host memory, and a run, once the library has accepted it, is done by the reference.
// It says nothing about the kernels. $KERF_EMULATED_BUG makes it misbehave; see run.c.
#pragma once

#include "kernels/reference/reference.h"

// Runs the call now, or keeps it if a graph is being captured.
void emulator_submit(const struct ref_input *call);
void emulator_execute(const struct ref_input *call);
// Every later wait fails, as after an illegal address.
void emulator_lose_context(void);
