// The tree of template instantiations, picked out of the compiler's time trace.
#pragma once

#include "irdump/listing/selection.h"
#include "irdump/stages/trace.h"

struct instance {
    const struct event *event; // an instantiation, or the plain function that caused some
    int number;                // the event's place in the trace, from 1
    int depth;
    int64_t own_time; // without the instantiations below it
};

struct instances {
    VEC(struct instance) rows; // each before its children, and the slowest of those first
    size_t hidden;             // instantiations that libraries made for themselves
};

// Obeys the filter's `kernel`, which here picks subtrees by any name, and its `system`.
void instances_collect(struct instances *instances, const struct trace *trace, struct sources *sources,
                       const struct filter *filter);
void instances_release(struct instances *instances);

// "ns::Tile::load" for "ns::Tile<4, T>::load<true>(int) const".
void add_template_name(struct strbuf *out, const char *instance_name);
