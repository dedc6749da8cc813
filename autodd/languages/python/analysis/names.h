// Which definitions each name means, by Python's scopes and across the files' imports. Types are not known,
// so all the members of one name, in whatever class, are one symbol.
#pragma once

#include "autodd/languages/python/analysis/tree.h"
#include "common/base/strmap.h"

typedef VEC(uint32_t) py_nodes;

struct py_symbol {
    uint32_t word;
    uint32_t scope;             // the node; 0 for a member
    py_nodes definitions, uses; // in the order of the source
    bool redeclared;            // by `global` or `nonlocal`
};

// What is known of one node.
struct py_meaning {
    uint32_t scope;         // where it is evaluated
    uint32_t word;          // its name, or the name that a string holds
    uint32_t defines, uses; // symbols; an import from another of the files does both
    uint32_t module;        // for an import of one of the files: its node
    uint32_t function;      // that a call calls
    py_nodes calls;         // of a function
};

struct py_names {
    const struct py_tree *tree;
    struct py_meaning *of; // for each node
    VEC(struct py_symbol) symbols;
    struct strmap words, scopes;
    VEC(py_nodes) labels; // for each word: the parameters, keyword arguments and strings that spell it
    py_nodes star_imports;
};

void py_names_build(struct py_names *names, const struct py_tree *tree);
void py_names_release(struct py_names *names);

// 0 if the files never spell it.
uint32_t py_word(const struct py_names *names, struct line text);
// The symbol that a word means in a scope; 0 if it is built in or unbound.
uint32_t py_lookup(const struct py_names *names, uint32_t scope, uint32_t word);

static inline const struct py_symbol *py_symbol(const struct py_names *names, uint32_t symbol) {
    return &names->symbols.items[symbol];
}

// The one node that defines the symbol, or 0.
uint32_t py_sole_definition(const struct py_names *names, uint32_t symbol);
// Whether the expression is reached from an import, as `tl.load` is.
bool py_is_imported(const struct py_names *names, uint32_t node);
// Whether every name in the expression would mean the same at `place`.
bool py_is_portable(const struct py_names *names, uint32_t expression, uint32_t place);
// The value in `target = value`, or 0.
uint32_t py_assigned_value(const struct py_tree *tree, uint32_t target);
// What a call passes for a parameter of its function: an expression, or 0.
uint32_t py_argument(const struct py_names *names, uint32_t call, uint32_t parameter);
// Whether it is the `self` or `cls` of a method.
bool py_is_receiver(const struct py_tree *tree, uint32_t parameter);
