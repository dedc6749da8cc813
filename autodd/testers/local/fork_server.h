// Cheap tests of a Python command. Each worker keeps a process that has done the input's leading imports, and
// forks every test from it; see fork_server.py.
#pragma once

#include <stdint.h>

#include "autodd/testers/local/command.h"
#include "autodd/testers/local/forks.h"

struct fork_plan;

// Reads the imports of the input, which is staged in `worker`, and keeps its files in `dir`. NULL unless the
// command starts Python.
struct fork_plan *fork_plan_create(const struct command *command, const char *file, struct worker *worker,
                                   const char *dir);
void fork_plan_free(struct fork_plan *plan); // accepts NULL

// Begins the imports of a staged worker, which its first test would otherwise wait for.
void fork_start(const struct fork_plan *plan, struct worker *worker, struct limits limits);

// Runs the staged candidate. Unless it `may_be_slow`, it is given up once it takes far longer than failures
// do. The run's remark tells of its imports.
struct fork_run fork_test(struct fork_plan *plan, struct worker *worker, struct limits limits,
                          bool may_be_slow, struct observation *observation);
// A candidate with other imports than the input's may lean on one that only the server has done. Its failure
// counts only once the real command has shown it with those imports.
bool fork_is_trusted(struct fork_plan *plan, struct fork_run run);
// For a failure that counts: trusts its imports, and learns how long one takes.
void fork_note_failure(struct fork_plan *plan, struct fork_run run);
void fork_stop(struct worker *worker);
