// Values as bytes, between two copies of one program. Each call writes a value or reads it back, as the wire
// is set, so one function describes a message for both ends. Reading replaces what the value held.
#pragma once

#include "common/base/strlist.h"

// A zeroed one is empty, and set for writing.
struct wire {
    struct strbuf bytes;
    bool reading;
    size_t at;
    bool damaged; // it was too short, and has given zeros since
};

void wire_raw(struct wire *wire, void *data, size_t size);
// For anything without pointers.
#define wire_value(wire, lvalue) wire_raw(wire, &(lvalue), sizeof(lvalue))
// Returns how many items follow.
size_t wire_count(struct wire *wire, size_t count);
void wire_buffer(struct wire *wire, struct strbuf *buffer);
// A string from malloc, or NULL.
void wire_text(struct wire *wire, char **text);
void wire_list(struct wire *wire, struct strlist *list);
void wire_error(struct wire *wire, struct error *error);
void wire_release(struct wire *wire);
