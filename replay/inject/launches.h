// The program's launches, from the driver's functions or from the nodes of a graph.
#pragma once

#include "common/toolchain/driver.h"

struct launch {
    cu_kernel handle;
    struct cu_launch_config config;
    void **parameters, **extra;
    bool in_graph;
};

// Counts the launch, and copies what it reaches if it is chosen. Returns whether launch_end() must follow.
bool launch_begin(const struct launch *launch);
// Waits for it, unless the driver refused it with `result`. Returns how it ended.
int launch_end(int result);
// Whether any launch from now on is of interest.
bool launches_matter(void);
// A graph that cannot be run one node at a time has faulted.
void launches_blame_graph(int result, const char *obstacle);
