// What goes wrong in a replay, as compute-sanitizer's memcheck tells it, and whether it is the fault to keep.
#pragma once

#include "replay/bundle/bundle.h"

enum { MOST_ANCHORS = 256 };

enum whereabouts { NO_ADDRESS, NEAR_NULL, MISALIGNED, NEAR_ALLOCATION, FAR_AWAY };

// One bad access by one thread. A fault that memcheck does not explain has only its `kind`.
struct sighting {
    char kind[128];  // "Invalid __global__ read of size 4 bytes"
    char place[256]; // "train.py:22", the innermost
    char where[256]; // where the address lies, in memcheck's words
    unsigned line;   // in the file that the run asked about, or 0
    uint64_t instruction;
    bool has_block, is_assertion;
    unsigned block[3];
    enum whereabouts whereabouts;
    uint64_t address;
};

struct sightings {
    VEC(struct sighting) all;
    uint64_t anchors[MOST_ANCHORS]; // where the first buffers lay
    size_t anchor_count;
    double seconds;
};

// `said` is the program's stderr, and `fault` the driver's text or "". Lines are taken from `file`, unless
// NULL.
void sightings_read(const char *log, const char *said, const char *fault, const char *file,
                    struct sightings *sightings);
bool sighting_is_alike(const struct sighting *a, const struct sighting *b);
void sighting_describe(const struct sighting *sighting, struct strbuf *out);

// The address keeps a reduction honest: it comes out right only while the code that computes it stays.
struct target {
    struct sighting sighting;
    uint64_t anchors[MOST_ANCHORS];
    size_t anchor_count;
    uint64_t slack; // other threads of the block may be reported instead
};

// Of several runs of one bundle. Takes a sighting of the first.
void target_choose(struct target *target, const struct sightings *runs, size_t count);
// The same kind of access to the same address, by whatever instruction.
bool target_fits(const struct target *target, const struct sightings *run, const struct sighting *sighting);
