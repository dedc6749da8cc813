// Reads a pickle as data. Where Python would import or call something, this only notes the name and the
// arguments.
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/file.h"
#include "common/base/vec.h"

enum { MAX_PICKLE_VALUES = 1 << 22 };

enum pickle_kind {
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INT,
    PICKLE_FLOAT,
    PICKLE_STRING, // or bytes
    PICKLE_LIST,   // or a tuple
    PICKLE_SET,
    PICKLE_DICT,   // whose items are keys and values in turn
    PICKLE_GLOBAL, // `text` is "module.name"
    PICKLE_CALL,   // of the global in `text`; `items` is what was put in the result
    PICKLE_PERSISTENT,
};

typedef VEC(struct pickle_value *) pickle_value_vec;

// Values may be shared, and may hold themselves.
struct pickle_value {
    enum pickle_kind kind;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    struct pickle_value *arguments; // of a call, or a persistent id
    struct pickle_value *state;     // of a call, or NULL
    pickle_value_vec items;
};

// Owns the values of any number of pickles. A zeroed one is empty.
struct pickles {
    struct arena arena;
    pickle_value_vec values;
};

// Takes one pickle, of protocol 1 to 5, off the start of `rest`.
const struct pickle_value *pickle_read(struct pickles *pickles, struct mapped_file *rest,
                                       struct error *error);
void pickles_release(struct pickles *pickles);

// Never NULL: what is not there is None.
const struct pickle_value *pickle_item(const struct pickle_value *list, size_t index);
