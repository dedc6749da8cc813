// The control flow of one function in PTX or SASS: its basic blocks, and the nest of its loops.
#pragma once

#include "irdump/analysis/mix.h"

enum { NO_LOOP = -1 };

struct block {
    size_t first, end; // lines of the listing
    VEC(int) next, previous;
    size_t target; // the line of the label that its last instruction branches to, or 0
    int loop;      // the innermost that holds it
};

struct loop {
    int header; // a block
    int parent, depth;
    int origin;     // of the branch that repeats it
    struct mix mix; // with the loops inside it
    bool waits;     // it only spins on a barrier, or for registers
    bool is_main;   // a guess: the innermost with the most tensor-core work, or else the most instructions
};

struct flow {
    const struct listing *listing;
    VEC(struct block) blocks; // in the order of their lines
    VEC(struct loop) loops;   // each before those inside it
};

// A NULL function has no blocks.
void flow_make(struct flow *flow, const struct listing *listing, const struct function *function);
void flow_release(struct flow *flow);

// The block that holds a line of the function.
int flow_block_of(const struct flow *flow, size_t line);
bool loop_holds(const struct flow *flow, int loop, int block);
// Of its first instruction, in SASS; otherwise -1.
int loop_address(const struct flow *flow, const struct loop *loop);
// Whether it is a wait on the same line as the one before it, as unrolling leaves many of.
bool loop_repeats_wait(const struct flow *flow, int index);
// "main loop", "wait" or "loop".
const char *loop_title(const struct loop *loop);

// For flow_make().
void find_loops(struct flow *flow);
