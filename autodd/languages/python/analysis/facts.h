// What runs of the program have shown. Facts refer to origins, so they serve for all the code that survives.
#pragma once

#include "autodd/model/language.h"
#include "common/base/number_map.h"

struct py_fact {
    const char *value; // of an expression when it was last evaluated, as source text; or NULL
    const char *call;  // source text for a call that never returned; "" if it cannot be written; or NULL
    bool evaluated;
    bool varies;       // the value was another before
    bool watched, ran; // a statement
};

// A zeroed one is empty.
struct py_facts {
    struct number_map index;
    VEC(struct py_fact) items;
    struct arena texts;
    size_t tokens; // of the files that were observed
    // The origins of the bytes on the lines that the failure's output cites, and that its exception went
    // through.
    struct number_map cited, raised;
};

void py_facts_release(struct py_facts *facts);

// By the origins of an expression's first and last bytes; for a statement, `last` is 0. May be NULL.
const struct py_fact *py_fact_at(const struct py_facts *facts, uint64_t first, uint64_t last);
// Adds the lines of `files` that the output cites.
void py_facts_read_failure(struct py_facts *facts, const struct candidate *files, struct line output);
// Runs the program once under observe.py, and adds what that notes.
bool py_facts_observe(struct py_facts *facts, const struct candidate *files, const struct trial *trial,
                      struct error *error);
