// The shape of one declarator with the specifiers before it, for the outline's parser.
#pragma once

#include "common/syntax/outline.h"

struct declarator {
    uint32_t type, type_end, name;
    uint32_t start;     // its first token past the specifiers
    uint32_t stop;      // the first token past the name: ( = { : , ; or the limit
    uint32_t class_key; // scanning stopped here, at a class or enum that is declared or defined
    uint16_t flags;
    bool is_typedef, is_nested; // nested: as in (*name)(int)
};

// Fills in what it finds in [t, limit). Set `type` beforehand if the type came earlier.
void scan_declarator(const struct tokens *tokens, uint32_t t, uint32_t limit, struct declarator *found);
// Past the key, attributes and name of a class or enum. `name` is 0 if there is none.
uint32_t scan_class_head(const struct tokens *tokens, uint32_t key, uint32_t *name);
// The last name of the qualified name in [t, end).
uint32_t last_name(const struct tokens *tokens, uint32_t t, uint32_t end);
