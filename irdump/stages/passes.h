// The optimiser's passes, numbered as LLVM's -opt-bisect-limit numbers them, and the code with only the
// first N of them switched on.
#pragma once

#include "irdump/listing/listing.h"

struct pass {
    const char *name;
    const char *function; // mangled; empty for a pass over the whole module
    bool changed;         // clang says so; for NVIDIA's compilers, the size or the register pressure moved
    bool is_machine;      // runs after instruction selection, so it shows only in the PTX
    int size, live_registers; // of the function afterwards, or -1
    int ordinal;              // clang's count of all passes, for a snapshot in mid-pipeline; otherwise 0
};

// Pass N is items[N - 1].
struct pass_list {
    struct strbuf text;
    VEC(struct pass) passes;
    bool has_marks; // older toolkits report no sizes, so `changed` says nothing
};

// Makes the table of passes with one compile. It stays empty if the compiler lists none.
bool passes_survey(const struct dump *dump, const struct target *target, struct strbuf *table,
                   struct error *error);
// For a target that has ARTIFACT_PASSES. Release the list either way.
bool pass_list_load(struct pass_list *list, const struct dump *dump, const struct target *target,
                    struct error *error);
void pass_list_release(struct pass_list *list);

// Snapshots are kept in the dump, so each costs one compile ever.
struct snapshots {
    struct dump *dump;
    const struct target *target;
    const struct pass_list *list;
    int compiles; // how many this has run
};

// Makes those of the snapshots that the dump lacks, side by side.
bool snapshots_make(struct snapshots *snapshots, const int *limits, size_t count, struct error *error);
// The stage is nvvm, ptx or sass. Release the listing either way.
bool snapshot_load(struct snapshots *snapshots, int limit, enum artifact stage, struct listing *listing,
                   struct error *error);
// Also ARTIFACT_CUBIN. Makes the file if need be; the caller frees its absolute path.
char *snapshot_path(struct snapshots *snapshots, int limit, enum artifact artifact, struct error *error);
bool snapshot_exists(const struct snapshots *snapshots, int limit);

// A sentence on what a snapshot of this target is, and what it is not.
const char *snapshots_caveat(const struct dump *dump, const struct target *target);
