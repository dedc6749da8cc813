// The guardian is a process that waits for this one to end, then kills the sessions and removes the folders
// that it was told of.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Starts the guardian if need be, and returns a variable for every child's environment, by which it finds
// those that have left their session. NULL if there can be no guardian.
char *guardian_mark(void);
// Safe between vfork and exec, once guardian_mark() was called.
void guardian_watch(pid_t session, bool winds_down);
void guardian_forget(pid_t session);
void guardian_remove_later(const char *dir);
// For a forked copy of this process, which gets a guardian of its own if it starts children.
void guardian_detach(void);
