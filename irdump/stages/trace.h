// The compiler's time trace as a tree. The JSON can reach hundreds of megabytes, so the dump keeps a table.
#pragma once

#include "irdump/dump/dump.h"

// The letters are part of the file format.
enum event_kind {
    EVENT_CLASS = 'c',    // a class template's instantiation
    EVENT_FUNCTION = 'f', // a function template's
    EVENT_BODY = 'b',     // reading a function that is no template
    EVENT_HEADER = 'h',
    EVENT_PHASE = 'p',
};

// Events come in the order in which they began, so the descendants of one follow it.
struct event {
    const char *name;
    int64_t start, duration; // microseconds
    int depth;
    char kind;
    size_t end; // the index after its last descendant
};

struct trace {
    struct strbuf text;
    VEC(struct event) events;
};

// Turns a trace in Chrome's format into the table. Returns how many events it found.
size_t trace_convert(const char *json, size_t len, struct strbuf *table);

// Release the trace either way.
bool trace_load(struct trace *trace, const struct dump *dump, const struct target *target,
                struct error *error);
void trace_release(struct trace *trace);

static inline bool event_is_instantiation(const struct event *event) {
    return event->kind == EVENT_CLASS || event->kind == EVENT_FUNCTION;
}
