#include "common/toolchain/driver.h"

#include <pthread.h>

#include "common/base/library.h"

struct driver driver;

static void *library;
static struct error failure, replay_failure;
static bool opened, opened_for_replay;

static bool find_function(const char *symbol, void *pointer, const char *since, struct error *error) {
    return library_find(library, symbol, pointer) ||
           error_set(error, "the NVIDIA driver lacks %s; install one for CUDA %s or later", symbol, since);
}

static void open_once(void) {
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        error_set(&failure, "no GPU: the NVIDIA driver (libcuda.so.1) is not installed");
        return;
    }
#define FIND(name, suffix, parameters) find_function(#name suffix, &driver.name, "12.1", &failure) &&
    opened = DRIVER_FUNCTIONS(FIND) driver_check(driver.cuInit(0), "no GPU: starting the driver", &failure);
#undef FIND
#define FIND(name, suffix, parameters) find_function(#name suffix, &driver.name, "12.5", &replay_failure) &&
    opened_for_replay = DRIVER_REPLAY_FUNCTIONS(FIND) true;
#undef FIND
}

bool driver_open(struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    return opened || error_set(error, "%s", failure.message);
}

bool driver_open_for_replay(struct error *error) {
    return driver_open(error) && (opened_for_replay || error_set(error, "%s", replay_failure.message));
}

bool driver_check(int result, const char *action, struct error *error) {
    if (result == 0)
        return true;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return error_set(error, "%s failed: %s (CUDA error %d)", action, text ? text : "unknown error", result);
}
