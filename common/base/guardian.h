// The guardian is a process that waits for this one to end, then kills the sessions and removes the folders
// that it was told of.
#pragma once

#include <sys/types.h>

// Returns the socket to it, starting it first if need be; -1 if that is impossible.
int guardian_socket(void);
// Safe between vfork and exec, once guardian_socket() was called.
void guardian_watch(pid_t session);
void guardian_forget(pid_t session);
void guardian_remove_later(const char *dir);
// For a forked copy of this process, which gets a guardian of its own if it starts children.
void guardian_detach(void);
