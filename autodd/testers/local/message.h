// Reading the lines that compilers and programs print.
#pragma once

#include "common/base/lines.h"
#include "common/base/strbuf.h"

// How much a line says about a failure, least first.
enum message_rank {
    MESSAGE_NOISE,
    MESSAGE_WARNING,
    MESSAGE_BARE_CRASH, // "Segmentation fault"
    MESSAGE_ERROR,
    MESSAGE_CRASH, // an internal error, an assertion, a sanitizer's finding
};

enum message_rank message_rank(struct line line);
// Replaces `out` with the line less all that changes as a file shrinks: paths, positions, addresses, sizes,
// mangled names, and the scopes and template arguments of quoted names.
void message_normalize(struct line line, struct strbuf *out);
