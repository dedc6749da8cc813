// The one guard of what a run reads and writes. A program claims each file as soon as it knows of it, in any
// order and before any long work. Whichever claim would let an output land on an input or on another output
// fails, by whatever links the paths lead there. So does a claim to an output that another run holds.
// Claims last until the process ends. A NULL path, for an option not given, claims nothing.
#pragma once

#include "common/base/error.h"

// A folder stands for the files that are in it now. A path that leads nowhere claims nothing.
bool claim_input(const char *path, struct error *error);

// `role` names the output in messages, as in "--json" or "the result"; one role may claim a path again.
// Also refuses what cannot be written. Streams and devices are free to all.
bool claim_output(const char *path, const char *role, struct error *error);
// A folder that is the run's own, with all that is in it or will be. Makes its parents.
bool claim_output_folder(const char *path, const char *role, struct error *error);

// Whether writing the file would change no input. output_write() asks this, so that an output stays unwritten
// once a later claim_input() has failed over it.
bool claims_allow_writing(const char *path, struct error *error);
