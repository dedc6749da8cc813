// Reading the lines that compilers and programs print.
#pragma once

#include "common/base/lines.h"
#include "common/base/strbuf.h"

// Starts a line by which autodd itself refuses a candidate.
#define OBJECTION "autodd: "

// How much a line says about a failure, least first.
enum message_rank {
    MESSAGE_NOISE,
    MESSAGE_WARNING,
    MESSAGE_BARE_CRASH, // "Segmentation fault"
    MESSAGE_ERROR,
    MESSAGE_CRASH, // an internal error, an assertion, a sanitizer's finding
};

enum message_place {
    PLACE_OWN, // the user's files, or none
    PLACE_SYSTEM,
    PLACE_GENERATED, // by nvcc, as its stubs are
};

enum message_place message_place(struct line line);
// Of ASan or UBSan.
bool message_is_host_finding(struct line line);
// Whether it is what CUDA says after a kernel has gone wrong.
bool message_is_device_fault(const char *message);
enum message_rank message_rank(struct line line);
// Replaces `out` with the line less all that changes as a file shrinks: paths, positions, addresses, sizes,
// mangled and generated names, and the scopes and template arguments of quoted names.
void message_normalize(struct line line, struct strbuf *out);
