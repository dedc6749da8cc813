// Candidates are run, and a simpler argument can make a harmless call a disaster: rmtree(home + "/cache")
// must never become rmtree(home). So a call that removes files or runs commands either goes whole, or stays
// with all that leads to it.
#pragma once

#include "autodd/languages/python/analysis/names.h"
#include "autodd/languages/sketch.h"

struct py_hazard {
    uint32_t statement;
    byte_range_vec inputs; // itself, the conditions around it, and the code that makes their values
};
typedef VEC(struct py_hazard) py_hazards;

py_hazards py_hazards_find(const struct py_names *names);
void py_hazards_release(py_hazards *hazards);
