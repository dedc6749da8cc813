// The first compile of a dump, for each kind of compiler. Each fills in the dump's steps and targets, and
// returns false only when it could not try: a compile that fails is a step that failed.
#pragma once

#include "irdump/dump/dump.h"

bool compile_with_nvcc(struct dump *dump, struct error *error);
// Adds the host side to a dump that was made without it, as by `nvcc -cubin`.
bool compile_host_side(struct dump *dump, struct error *error);

bool compile_with_nvrtc(struct dump *dump, struct error *error);
bool compile_with_clang(struct dump *dump, struct error *error);
bool compile_from_ptx(struct dump *dump, struct error *error);
bool compile_from_cubin(struct dump *dump, struct error *error);

// NVRTC prints its IR on stderr, may crash, and counts passes across compiles, so each compile is a child:
//     irdump NVRTC_STEP_COMMAND SOURCE OPTION... -o PTX [--cubin CUBIN]
#define NVRTC_STEP_COMMAND "nvrtc-step"
int nvrtc_step_main(int argc, char **argv);
