// What srun starts on a node: a local tester with an oracle of its own, which takes its work from stdin.
#pragma once

#include "autodd/testers/slurm/bodies.h"

// autodd AGENT_FLAG FOLDER, and then the user's own arguments.
#define AGENT_FLAG "--slurm-agent"

// `folder` is that of letter.h. Returns the exit status.
int agent_serve(const char *folder, const struct failure_spec *spec, language_finder *find);
