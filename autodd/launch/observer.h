// Replays bundles under memcheck, one at a time, in one process that lasts. Starting CUDA and losing a
// context each take far longer than a test, so memcheck is told to end only the kernel that faults.
#pragma once

#include "autodd/launch/sighting.h"

#define SERVER_FLAG "--serve-launches"

struct observer {
    const char *dir;
    char *self, *sanitizer; // without the latter, each fault takes a new process
    double timeout;         // of a test, once CUDA has started
    struct process *server;
    size_t log_read;
};

void observer_init(struct observer *observer, const char *dir);
void observer_release(struct observer *observer);
void observer_drop_sanitizer(struct observer *observer);

// Lines are taken from `file`, which may be NULL. False if the bundle could not be run to its end.
// Release the sightings either way.
bool observe_bundle(struct observer *observer, const struct bundle *bundle, const char *file,
                    struct sightings *sightings, struct error *error);
// The same for an exported program in the observer's folder.
bool observe_program(struct observer *observer, const char *path, struct sightings *sightings,
                     struct error *error);

// That process: autodd SERVER_FLAG, in the folder.
int observer_serve(void);
