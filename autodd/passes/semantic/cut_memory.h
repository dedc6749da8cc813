// What rejected cuts of unreachable code have taught. A cut that breaks the build is repaired with the names
// in the compiler's errors, or made more cautious; one that loses the failure is split in two.
#pragma once

#include <stdbool.h>

#include "autodd/passes/analysis/number_map.h"
#include "common/base/vec.h"

enum boldness {
    CUT_BY_NAME,    // keeps whatever is named
    CUT_IMPOSSIBLE, // also drops overloads for classes that are gone, and bodies that are never instantiated
    CUT_UNLIKELY,   // also drops the signatures of functions that are never instantiated
};

// A declaration in the group SUSPECT may be what fails, so it counts as a root.
#define SUSPECT UINT32_MAX

struct cut {
    uint64_t key;
    enum boldness boldness;
    bool was_bold; // the boldness made a difference
    VEC(uint64_t) origins;
    struct number_map names; // hashes of what it removes
};

// A zeroed one is empty.
struct cut_memory {
    VEC(struct cut) recent;
    struct number_map needed;   // hashes of names to keep at any boldness
    struct number_map group_of; // by origin
    uint32_t groups;
    int caution;        // levels of boldness given up
    int repairs;        // since the candidate last changed
    uint64_t candidate; // its hash
};

uint64_t hash_name(const char *name, size_t len);
// Takes the cut over.
void cut_memory_add(struct cut_memory *memory, struct cut *cut);
// Returns whether the key is a cut's, and so whether something was learnt.
bool cut_memory_learn(struct cut_memory *memory, uint64_t key, const char *output, size_t len);
void cut_memory_note_facts(struct cut_memory *memory);
void cut_memory_release(struct cut_memory *memory);
void cut_release(struct cut *cut);
