// What --resume goes on from: one line of JSON, then the latest confirmed text. See docs/formats.md.
#pragma once

#include <stdint.h>

#include "common/base/strbuf.h"

struct state {
    uint64_t identity; // a hash of the input, the command and the failure
    bool expanded;     // library headers are inlined
    size_t tests;
    double seconds;
};

// Of the result at `output`. The caller frees it.
char *state_path_of(const char *output);

bool state_write(const char *path, const struct state *state, const char *text, size_t len,
                 struct error *error);
// Appends the text to `text`.
bool state_read(const char *path, struct state *state, struct strbuf *text, struct error *error);
