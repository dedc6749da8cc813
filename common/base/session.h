// Sessions of processes: what process.c needs to measure and kill a child with all that it started.
// A session is followed and not just a process group, because programs such as `timeout` make new groups.
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct session_usage {
    double cpu_seconds;
    size_t memory;
    char busiest[16], largest[16]; // program names
};

struct session_usage session_measure(pid_t session);
void session_kill(pid_t session);

// The guardian is a process that waits for this one to end, then kills the sessions and removes the folders
// that it was told of. Returns the socket to it, starting it first if need be; -1 if that is impossible.
int guardian_socket(void);
// Safe between vfork and exec, once guardian_socket() was called.
void guardian_watch(pid_t session);
void guardian_forget(pid_t session);
void guardian_remove_later(const char *dir);
// For a forked copy of this process, which gets a guardian of its own if it starts children.
void guardian_detach(void);

// Closes every descriptor from `first` up, but for `kept`.
void close_descriptors(int first, int kept);
