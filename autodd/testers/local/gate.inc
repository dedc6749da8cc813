// Linked into the programs that a shortcut builds. Starting CUDA takes far longer than most test programs, so
// a program does that while others run, and only then waits for its turn on the GPU.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/time.h>

static void start_cuda(void) {
    enum { COMPUTE_MODE = 20, SHARED = 0 }; // in any other mode, a context would lock the others out
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    if (!driver)
        return;
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*get_attribute)(int *, int, int) = dlsym(driver, "cuDeviceGetAttribute");
    int (*retain_context)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int mode;
    if (init && get_attribute && retain_context && init(0) == 0 &&
        get_attribute(&mode, COMPUTE_MODE, 0) == 0 && mode == SHARED)
        retain_context(&context, 0);
}

// The turn lasts until the process ends, which the timer sees to.
__attribute__((constructor(101))) static void wait_for_turn(void) {
    const char *lock = getenv("AUTODD_GATE"), *milliseconds = getenv("AUTODD_TURN");
    if (!lock || !milliseconds)
        return;
    long turn = strtol(milliseconds, NULL, 10);
    start_cuda();
    if (flock(open(lock, O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX) != 0)
        abort();
    unsetenv("AUTODD_GATE"); // a child would wait for its parent
    struct itimerval timer = {{0, 0}, {turn / 1000, turn % 1000 * 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}
