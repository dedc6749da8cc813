// The statements of an exported program, which call the helpers in harness.cuh.
#pragma once

#include "replay/bundle/pointers.h"
#include "replay/export/export.h"

struct statements {
    const struct bundle *bundle;
    const struct export_request *request;
    struct strbuf text;
    VEC(struct iovec) data; // the file beside the program, in order
    uint64_t data_bytes;
};

// The body of a function that returns whether the results are right.
void statements_write(struct statements *statements);
void statements_release(struct statements *statements);
// Adds a C string literal.
void statements_add_string(struct strbuf *out, const char *text);
