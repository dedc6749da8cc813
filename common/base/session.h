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
// Gives sessions a few seconds to end in good order, and returns as soon as they have. Their leaders are left
// alone at first, then asked to end, then killed so that their helpers can tidy up.
void sessions_wind_down(const pid_t *sessions, size_t count);
// Kills every process that was started with `variable` (NAME=VALUE) in its environment.
void kill_marked_processes(const char *variable);

// Closes every descriptor from `first` up, but for `kept`.
void close_descriptors(int first, int kept);
