// The places in a program whose values a run can show: see values.h.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

enum site_kind {
    SITE_VARIABLE,  // a local's first value, or a parameter's; the span is its name
    SITE_MEMBER,    // such as p.shape.rows, threadIdx.y or v.size()
    SITE_CONDITION, // of an if
};

struct site {
    enum site_kind kind;
    struct span span;
    uint32_t node;  // the declaration, or the statement
    uint32_t after; // the token after which a statement can look at the value; 0 for a condition
};

typedef VEC(struct site) site_vec;

// Only those that may be edited.
site_vec sites_find(const struct unit *unit);
// It outlives edits elsewhere.
uint64_t site_key(const struct unit *unit, const struct site *site);
