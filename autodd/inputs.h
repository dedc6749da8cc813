// Telling the guard (common/base/claims.h) what a task's commands read.
#pragma once

#include "autodd/task.h"

// Claims every file that a command names, and the headers that those and the task's own files include.
bool inputs_claim(const struct task *task, const struct options *options, struct error *error);
