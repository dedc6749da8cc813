// The facts themselves, each filed under the origin of a token.
#pragma once

#include "autodd/languages/cuda/facts.h"
#include "common/base/arena.h"
#include "common/base/number_map.h"

enum fact_kind {
    FACT_TARGET,    // on a use: `number` is the origin of the declared name
    FACT_TYPE,      // on a declared name or the use of an alias: the type, spelt in full
    FACT_VALUE,     // on a constant's name or a use of it
    FACT_ARGUMENTS, // on a template's name, declared or used: the arguments of an instantiation, as "a, b"
    FACT_CALLER,    // on a function template's name: "(parameters) { call; }" of a function that calls it
    FACT_SHORTCUT,  // on a call: a block that calls the inline assembly at the end of its chain directly
    FACT_PROBED,    // on a template's brace: clang would have told if it was instantiated
    FACT_INSTANTIATED,
    FACT_KIND_COUNT,
};

// Instantiations differ, so a token may have a few facts of a kind.
struct fact {
    uint32_t next;
    uint64_t number;
    const char *text;
};

struct facts {
    struct number_map first;
    VEC(struct fact) all; // 0 is none
    struct arena arena;
    size_t tokens; // the size of the candidate that they are about
};

// Drops repeats, and all but the first few of a kind on a token.
void facts_add(struct facts *facts, enum fact_kind kind, uint64_t origin, uint64_t number, const char *text);
// These return NULL when there is none. `facts` may be NULL.
const struct fact *facts_find(const struct facts *facts, enum fact_kind kind, uint64_t origin);
const struct fact *facts_next(const struct facts *facts, const struct fact *fact);
