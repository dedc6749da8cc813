// Sessions of processes: what process.c needs to measure and kill a child with all that it started.
// A session is followed and not just a process group, because programs such as `timeout` make new groups.
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct session_usage {
    double cpu_seconds, most_cpu_seconds; // of all, and of the busiest
    size_t memory, most_memory;
    char busiest[16], largest[16]; // program names
};

struct session_usage session_measure(pid_t session);
void session_kill(pid_t session);
// Kills every process that was started with `variable` (NAME=VALUE) in its environment.
void kill_marked_processes(const char *variable);

// Closes every descriptor from `first` up, but for `kept`.
void close_descriptors(int first, int kept);
