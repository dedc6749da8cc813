// CUPTI, opened at run time. Its few types are declared here, so no toolkit is needed to build.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

enum { CUPTI_DRIVER = 1, CUPTI_RESOURCE = 3 };                // domains
enum { CUPTI_MODULE_LOADED = 6, CUPTI_MODULE_UNLOADING = 7 }; // events of resources

struct cupti_call {
    int has_returned;
    const char *function;
    void *arguments;
    int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *note;
};

struct cupti_module {
    uint32_t id;
    size_t size;
    const char *cubin;
};

struct cupti_resource {
    void *context, *stream;
    const struct cupti_module *module;
};

typedef void cupti_callback(void *unused, int domain, uint32_t id, const void *data);

bool cupti_subscribe(cupti_callback *callback, struct error *error);
void cupti_enable(int domain, uint32_t id);
// NULL if no function of the driver has the number.
const char *cupti_function_name(uint32_t id);
