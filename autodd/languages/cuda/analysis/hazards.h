// What an edit may do to a program that has to stay well defined, as far as its tokens tell.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"
#include "autodd/model/edit.h"

enum hazard {
    HAZARD_NONE,
    HAZARD_UNDEFINED, // takes a variable's first value and leaves a later use, or takes just a barrier
    HAZARD_UNSEEN,    // it leaves elements of a thread's array unset, which no guard would notice
    HAZARD_OVERRUN,   // it shortens an array whose overrun no guard would notice
    HAZARD_ENDLESS,   // takes a loop's condition, or what its step does
};

// `items` are in bytes of the unit, sorted and disjoint.
enum hazard hazard_of(const struct unit *unit, const struct replacement *items, size_t count);
// Where a deletion takes the return that a function ends with, puts a plain one in its place.
void keep_returns(const struct unit *unit, struct replacement *items, size_t count);
// Whether one goes that may still order two accesses. Without it, the same two statements could race in a new
// way, which racecheck would report in the same words.
bool takes_a_barrier(const struct unit *unit, const struct replacement *items, size_t count);
// Whether `t` names the call `group.sync()` or `cg::sync(group)`.
bool is_group_barrier(const struct tokens *tokens, uint32_t t);
bool is_barrier(const struct tokens *tokens, uint32_t t);
// The declaration of the local variable that a token names, or 0.
uint32_t local_variable_at(const struct unit *unit, uint32_t t);
// Whether a node is a local array of device code, or a plain struct that holds one. It may live in registers,
// where the compiler takes an unset element for whatever suits it.
bool is_threads_array(const struct unit *unit, uint32_t n);
