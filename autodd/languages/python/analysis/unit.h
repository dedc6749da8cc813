// The parsed files, with all that the passes know of them.
#pragma once

#include "autodd/languages/python/analysis/facts.h"
#include "autodd/languages/python/analysis/hazards.h"

struct py_mark {
    struct py_fact fact;
    bool hot;        // the failure happens inside it
    bool unexecuted; // a statement that a run went past
    // The symbol that this statement or imported name exists for, and so goes with: it defines the symbol, or
    // only changes its object. For `a, b = ...` it is the first.
    uint32_t serves;
    bool counts; // a use that keeps its symbol alive: one outside all that serves the symbol
};

struct py_unit {
    struct py_tree tree;
    struct py_names names;
    struct py_mark *marks; // for each node
    uint32_t *lives;       // for each symbol: its uses that count
    py_nodes *servers;     // for each symbol
    py_nodes uses;         // all that count, by the offsets of their names
    byte_range_vec frozen;
    py_hazards hazards;
};

// See py_tree_build(). The facts must outlive the unit.
struct py_unit *py_unit_create(struct candidate *files, char *const *dumps, const struct py_facts *facts);
void py_unit_free(struct py_unit *unit); // accepts NULL

bool py_is_frozen(const struct py_unit *unit, uint32_t node);
// Whether the node is in a function that a decorator may compile, so that it does not mean what Python would.
bool py_is_in_kernel(const struct py_unit *unit, uint32_t node);
