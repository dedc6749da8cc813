// Instantiated templates as libclang prints them. This reaches what NVIDIA's device code lacks: classes with
// their members, and functions that run only on the host or at compile time.
#pragma once

#include "irdump/listing/listing.h"

struct body_query {
    // Whether to print an instantiation: a function by its mangled name, a class by its spelling.
    bool (*wanted)(const char *name, const void *context);
    const void *context;
    const char *class_name; // a class to instantiate by this very name, or NULL
};

// The listing has a function for each body. Release it either way.
bool bodies_load(struct listing *listing, struct dump *dump, const struct target *target,
                 const struct body_query *query, struct error *error);
