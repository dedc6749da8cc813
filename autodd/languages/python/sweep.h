// Follows what one edit does to the uses of symbols, to find the definitions that it leaves without any.
#pragma once

#include "autodd/languages/python/analysis/unit.h"

enum py_sweep_reach {
    SWEEP_FREED, // what the edit itself leaves unused, within a bound; no library's import
    SWEEP_NONE,
    SWEEP_UNUSED, // also what was unused before, and imports
    SWEEP_HOT,    // even the functions and classes through which the failure was reached
};

// Its tables hold the number of the edit that last wrote them, so that none needs clearing.
struct py_sweep {
    const struct py_unit *unit;
    uint32_t edit;
    uint32_t *node_gone, *use_gone, *word_written, *symbol_counted, *lost_uses;
    py_nodes dead; // symbols whose servers are still to be looked at
    size_t next_server;
};

void py_sweep_init(struct py_sweep *sweep, const struct py_unit *unit);
void py_sweep_release(struct py_sweep *sweep);
// Goes on to the next edit.
void py_sweep_reset(struct py_sweep *sweep);

// The edit removes these bytes, and puts `text` there.
void py_sweep_note(struct py_sweep *sweep, uint32_t start, uint32_t end, const char *text);
void py_sweep_add_unused(struct py_sweep *sweep);
// The next statement or imported name that is no longer needed, or 0. The caller deletes it, and notes that.
uint32_t py_sweep_next(struct py_sweep *sweep, enum py_sweep_reach reach);

// Moves on to the next word of new text that may name something: any but a keyword argument.
bool py_next_name(struct py_lexer *lexer, struct line *name, bool *is_attribute);
