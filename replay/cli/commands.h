// kerf-replay's commands. Each returns the exit status.
#pragma once

#include "replay/cli/options.h"

int command_record(const struct options *options);
int command_run(const struct options *options, struct bundle *bundle);
int command_show(const struct options *options, struct bundle *bundle);
int command_export(const struct options *options, struct bundle *bundle);
