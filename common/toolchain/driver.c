#include "common/toolchain/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct driver driver;

static struct error failure;
static bool opened;

static bool find_function(void *library, const char *symbol, void *pointer) {
    void *address = dlsym(library, symbol);
    memcpy(pointer, &address, sizeof address);
    return address ||
           error_set(&failure, "the NVIDIA driver lacks %s; install one for CUDA 12.1 or later", symbol);
}

static void open_once(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        error_set(&failure, "no GPU: the NVIDIA driver (libcuda.so.1) is not installed");
        return;
    }
#define FIND(name, suffix, parameters) find_function(library, #name suffix, &driver.name) &&
    opened = DRIVER_FUNCTIONS(FIND) driver_check(driver.cuInit(0), "no GPU: starting the driver", &failure);
#undef FIND
}

bool driver_open(struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    return opened || error_set(error, "%s", failure.message);
}

bool driver_check(int result, const char *action, struct error *error) {
    if (result == 0)
        return true;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return error_set(error, "%s failed: %s (CUDA error %d)", action, text ? text : "unknown error", result);
}
