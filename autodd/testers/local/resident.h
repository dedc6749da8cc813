// Starting CUDA takes far longer than most programs, and a driver starts only a few processes a second. So a
// resident process, under a tool of compute-sanitizer or under none, keeps its context and runs one program
// after another. They are built as libraries, with guest.inc. This is its side; residents.h is the other.
#pragma once

#include <limits.h>
#include <stdbool.h>

#define RESIDENT_FLAG "--resident"
// The tool's log is written by another process. A finding in this kernel ends each program's part of it.
#define RESIDENT_LAST_KERNEL "autodd_end_of_run"
#define RESIDENT_SEAL "autodd resident"

// On stdin, once the resident has said on stdout that it is ready, with a line of its process ID and a NUL.
struct resident_request {
    char dir[PATH_MAX], library[PATH_MAX];
    char freed[PATH_MAX];   // the value of AUTODD_FREED; see gate.inc
    bool marks_end_of_main; // with one more mark, ahead of what the tool says of kernels that nobody awaited
    double seconds;         // after which the resident dies of SIGALRM
};

// On stdout, after what the program printed.
struct resident_reply {
    int status;
    bool is_marked;                  // the log is getting its mark
    bool goes_on;                    // it is fit for another program; otherwise it exits
    char seal[sizeof RESIDENT_SEAL]; // whose NUL ends the reply
} __attribute__((packed));

// `tool` is empty under none.
int resident_serve(const char *tool);
