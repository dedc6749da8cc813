// Shared libraries that are opened at run time.
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

// Stores the function's address, or NULL, in the function pointer that `pointer` points to.
static inline bool library_find(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address;
}
