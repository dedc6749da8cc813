// The places in a program whose values a run can show: see values.h.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

enum site_kind {
    SITE_VARIABLE,  // a local's first value, or a parameter's; the span is its name
    SITE_MEMBER,    // such as p.shape.rows, threadIdx.y or v.size()
    SITE_ENTRY,     // of a function, which is false unless it ran; the span is its body's brace
    SITE_CASE,      // the same for a label of a switch; the span is the label
    SITE_SIZE,      // v.size() in a constructor's initializer, where no statement can go
    SITE_CONDITION, // of an if or a loop
    SITE_TEST,      // an operand of && or ||, or the first of ?:
    SITE_COUNTER,   // of a for loop, in its rounds; the span is the condition
};

struct site {
    enum site_kind kind;
    struct span span;
    uint32_t node;  // the declaration, or the statement
    uint32_t after; // the token after which a statement can look at the value; 0 for the last four kinds
};

typedef VEC(struct site) site_vec;

// Only those that may be edited. One comes before those that its span holds.
site_vec sites_find(const struct unit *unit);
struct site entry_site(const struct unit *unit, uint32_t function);
// It outlives edits elsewhere.
uint64_t site_key(const struct unit *unit, const struct site *site);
