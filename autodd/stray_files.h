// Saving the other failures that a reduction met, one file for each kind, in a folder beside its result.
#pragma once

#include "autodd/reduction.h"

// Fills in reduction.strays. What cannot be written is only warned of, since the result is safe by then.
void stray_files_write(struct reduction *reduction);
