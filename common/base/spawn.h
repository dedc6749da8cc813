// The start of a child's life, for process.c.
#pragma once

#include "common/base/process.h"

// Starts the child with the given stdin, stdout and stderr, as the leader of a guarded session.
// Returns -1 on failure.
pid_t spawn_child(const struct process_spec *spec, const int streams[3], struct error *error);
