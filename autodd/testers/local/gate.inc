// Linked into the programs that are tested on a GPU. Starting CUDA takes far longer than most of them, so a
// program does that while others run, and only then waits for its turn, if it has to have the GPU to itself.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/time.h>

static void *driver_function(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, name) : NULL;
}

static void start_cuda(void) {
    enum { COMPUTE_MODE = 20, SHARED = 0 }; // in any other mode, a context would lock the others out
    int (*init)(unsigned) = driver_function("cuInit");
    int (*get_attribute)(int *, int, int) = driver_function("cuDeviceGetAttribute");
    int (*retain_context)(void **, int) = driver_function("cuDevicePrimaryCtxRetain");
    int mode;
    void *context;
    if (init && get_attribute && retain_context && init(0) == 0 &&
        get_attribute(&mode, COMPUTE_MODE, 0) == 0 && mode == SHARED)
        retain_context(&context, 0);
}

// The turn lasts until the process ends, which the timer sees to.
__attribute__((constructor(101))) static void wait_for_turn(void) {
    const char *lock = getenv("AUTODD_GATE"), *milliseconds = getenv("AUTODD_TURN");
    if (!milliseconds)
        return;
    long turn = strtol(milliseconds, NULL, 10);
    start_cuda();
    if (lock && flock(open(lock, O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX) != 0)
        abort();
    unsetenv("AUTODD_GATE"); // a child would wait for its parent
    struct itimerval timer = {{0, 0}, {turn / 1000, turn % 1000 * 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

// Of the latest blocks that were not freed, though the program asked.
static int was_spared_before(void *block) {
    enum { REMEMBERED = 4096 };
    static void *spared[REMEMBERED];
    static unsigned count;
    for (int i = 0; i < REMEMBERED; i++)
        if (spared[i] == block)
            return 1;
    spared[__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % REMEMBERED] = block;
    return 0;
}

// compute-sanitizer cannot tell freed memory from any other that is not allocated, so each block is noted.
// "-" as the name for the notes asks that nothing be freed. A second free, which a reused address hides, is
// then made to fail.
static int free_and_note(int (*free_block)(void *, void *), void *block, void *stream) {
    const char *path = block ? getenv("AUTODD_FREED") : NULL;
    if (path && *path == '-')
        return was_spared_before(block) ? free_block((char *)block + 1, stream) : 0;
    // This call succeeds on a bad pointer. One that failed would be a finding of the tool's.
    int (*describe)(unsigned, int *, void **, void *) =
        path ? driver_function("cuPointerGetAttributes") : NULL;
    enum { RANGE_START = 11, RANGE_SIZE = 12 };
    void *start = NULL;
    size_t size = 0;
    if (describe)
        describe(2, (int[]){RANGE_START, RANGE_SIZE}, (void *[]){&start, &size}, block);
    int status = free_block(block, stream);
    FILE *notes = size && status == 0 ? fopen(path, "a") : NULL;
    if (notes) {
        fprintf(notes, "%zx %zx\n", (size_t)start, size);
        fclose(notes);
    }
    return status;
}

// The linker's --wrap makes these names.
__attribute__((weak)) int __real_cudaFree(void *), __real_cudaFreeAsync(void *, void *);

static int free_now(void *block, void *stream) {
    (void)stream;
    return __real_cudaFree(block);
}

int __wrap_cudaFree(void *block) {
    return free_and_note(free_now, block, NULL);
}

int __wrap_cudaFreeAsync(void *block, void *stream) {
    return free_and_note(__real_cudaFreeAsync, block, stream);
}
