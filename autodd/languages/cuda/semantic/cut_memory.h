// What rejected cuts of unreachable code have taught. A cut that breaks the build is repaired with the names
// in the compiler's errors, or made more cautious; one that loses the failure is split in two.
#pragma once

#include <stdbool.h>

#include "common/base/number_map.h"
#include "common/base/vec.h"

enum boldness {
    CUT_BY_NAME,    // keeps whatever is named
    CUT_IMPOSSIBLE, // also drops overloads for classes that are gone, and bodies that are never instantiated
    CUT_UNLIKELY,   // also drops the signatures of functions that are never instantiated
};

// How far a name is protected from cuts.
enum need { NEED_NONE, NEED_IF_NAMED, NEED_ALWAYS };

// A declaration in the group SUSPECT may be what fails, so it counts as a root.
#define SUSPECT UINT32_MAX

struct cut {
    uint64_t key;
    enum boldness boldness;
    bool was_bold; // the boldness made a difference
    VEC(uint64_t) origins;
    struct number_map names; // by the hash of each name that it removes: the need that would have kept it
};

// A zeroed one is empty.
struct cut_memory {
    VEC(struct cut) recent;
    struct number_map needed;   // by the hash of a name: an enum need
    struct number_map group_of; // by origin
    uint32_t groups;
    bool was_blamed;      // the last rejection's errors named something that the cut removed
    int caution;          // levels of boldness given up
    int repairs;          // since the candidate last changed
    uint64_t candidate;   // its hash
    size_t latest_tokens; // its size
    size_t tokens;        // its size when `needed` was last emptied
};

// Takes the cut over.
void cut_memory_add(struct cut_memory *memory, struct cut *cut);
// Returns whether the key is a cut's, and so whether something was learnt.
bool cut_memory_learn(struct cut_memory *memory, uint64_t key, const char *output, size_t len);
// What was needed may not be once much else is gone.
void cut_memory_note_candidate(struct cut_memory *memory, uint64_t hash, size_t tokens);
void cut_memory_suspect(struct cut_memory *memory, uint64_t origin);
void cut_memory_note_facts(struct cut_memory *memory);
void cut_memory_release(struct cut_memory *memory);
void cut_release(struct cut *cut);
