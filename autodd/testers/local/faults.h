// What compute-sanitizer found in a run, read from its own log.
#pragma once

#include <stdint.h>

#include "common/base/lines.h"
#include "common/base/strbuf.h"
#include "common/base/vec.h"

enum { NULL_BYTES = 1 << 24 }; // a lower address is a null pointer's, with an offset

// Where an address lies. The first ones say the most.
enum address_kind {
    ADDRESS_UNSAID,
    ADDRESS_FREED,
    ADDRESS_JUST_PAST, // the first element that an allocation does not have
    ADDRESS_JUST_BEFORE,
    ADDRESS_PAST,
    ADDRESS_BEFORE,
    ADDRESS_FAR,
    ADDRESS_MISALIGNED,
    ADDRESS_MISALIGNED_OUTSIDE, // any allocation
    ADDRESS_NULL,
};

struct frame {
    char file[256]; // without its folder; empty without -lineinfo
    int line;
};

// Innermost first, inlined calls too.
typedef VEC(struct frame) frame_vec;

struct access {
    uint64_t address, width;
    uint64_t nearest, nearest_size, distance; // of the nearest allocation
    char side;                                // 'a'fter, 'b'efore or 'i'nside it; 0 if the tool names none
};

struct fault {
    char *what;   // as "Invalid __global__ read of size 4 bytes"
    char *kernel; // without scopes, template arguments or parameters; NULL if the tool does not say
    char *detail; // the tool's words on the address, or NULL
    enum address_kind address;
    struct access access; // if there is a `detail`
    uint64_t instruction; // its offset in the kernel
    bool has_block;
    unsigned block[3];
    frame_vec frames;  // empty unless device code did it
    frame_vec partner; // the other access of a race
};

// A zeroed one is empty.
struct faults {
    VEC(struct fault) list;
    bool is_partial; // the tool found more than it printed
    char *trouble;   // why the tool itself failed, or NULL
};

// `freed` has a line of two hexadecimal numbers, address and size, for each block that the program freed.
void faults_read(struct faults *faults, struct line log, const char *freed);
void faults_release(struct faults *faults);
// For a log that is still being written: cuts it before the first report that holds `mark`, and returns how
// many bytes are thereby dealt with. 0 if there is no such report yet. The rest of one may come first.
size_t faults_cut_at_mark(struct strbuf *log, const char *mark);
// The tool's banner counts as one.
size_t faults_count_reports(const struct strbuf *log);
// For a log that was cut short, perhaps in the middle of one.
void faults_drop_last_report(struct strbuf *log);
// Whether the last finding is of device code, which all are after the first such.
bool faults_are_the_devices(const struct faults *faults);
// Drops what a program would not have lived to do, had its first faulting kernel ended it.
void faults_end_with_first_kernel(struct faults *faults);

static inline bool fault_is_misaligned(const struct fault *fault) {
    return fault->address == ADDRESS_MISALIGNED || fault->address == ADDRESS_MISALIGNED_OUTSIDE;
}

// All that makes a fault the same as another, but for its statement. The caller frees it.
char *fault_describe(const struct fault *fault);
