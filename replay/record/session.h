// What a recording asks of the library that it injects, and what it learns. One run's processes share this
// through a mapped file, in a folder that SESSION_VARIABLE names.
#pragma once

#include <linux/limits.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/base/error.h"

#define SESSION_VARIABLE "KERF_RECORDING"
#define SESSION_FILE "session"

enum session_task {
    TASK_SEARCH, // wait for each launch, and say which faults
    TASK_FAULT,  // also copy the chosen launches beforehand, and save the one that faults
    TASK_CHOSEN, // save the chosen launches
    TASK_CODE, // leave a bundle "code-SERIAL-MODULE" in the folder for each kernel; a module is in its first
};

enum { SESSION_NAME_SIZE = 1 << 14, SESSION_MOST_KERNELS = 1 << 16 };

struct session_fault {
    atomic_bool claimed, known;
    bool in_whole_graph; // no kernel is known, and `kernel` says why
    uint64_t number, number_of_kernel;
    char kernel[SESSION_NAME_SIZE], place[PATH_MAX], text[256];
};

struct session {
    enum session_task task;
    bool fenced; // each allocation ends where its last page does
    // The chosen launches: numbers `first` to `last`, in each process, of those whose kernel has the name or
    // matches the pattern. Either may be empty.
    char kernel[SESSION_NAME_SIZE], pattern[SESSION_NAME_SIZE];
    uint64_t first, last;
    char output[PATH_MAX]; // a folder if there may be several bundles
    char command[PATH_MAX];

    atomic_ullong processes, launches, matches, saved, modules, kernels, serial;
    atomic_ullong times[SESSION_MOST_KERNELS]; // of TASK_CODE, by serial
    char summary[SESSION_NAME_SIZE];           // of the last bundle, which may be too large to read for it
    struct session_fault fault;
    atomic_bool failed;
    struct error failure; // the first
};

// Maps the folder's session, making an empty one if there is none.
struct session *session_map(const char *dir, struct error *error);
void session_unmap(struct session *session);

// Whether `output` is a folder of numbered bundles.
static inline bool session_fills_folder(const struct session *session) {
    return session->task != TASK_FAULT && session->first != session->last;
}
