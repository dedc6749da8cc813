// Linked into a program that is built as a library, for a resident process to run; see resident.h.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

static jmp_buf end_of_main;
static _Thread_local int is_in_main;
static int status;

int main(int count, char **arguments, char **environment);
extern char **environ;

int autodd_run(char *name) {
    char *arguments[] = {name, NULL};
    is_in_main = 1;
    if (!setjmp(end_of_main))
        status = main(1, arguments, environ);
    is_in_main = 0;
    return status;
}

// The linker's --wrap makes these names.
void __real_exit(int code);

void __wrap_exit(int code) {
    status = code;
    if (is_in_main)
        longjmp(end_of_main, 1);
    __real_exit(code);
}

__attribute__((weak)) int cudaDeviceSynchronize(void);

// The context is the resident's.
int __wrap_cudaDeviceReset(void) {
    return cudaDeviceSynchronize();
}

struct block {
    void *address;
    struct block *next;
};

static struct block *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static int note_block(int error, void **address) {
    struct block *block = error ? NULL : malloc(sizeof *block);
    if (!block)
        return error;
    pthread_mutex_lock(&blocks_lock);
    *block = (struct block){*address, blocks};
    blocks = block;
    pthread_mutex_unlock(&blocks_lock);
    return error;
}

#define NOTE_BLOCKS_OF(name, parameters, arguments)                                                          \
    __attribute__((weak)) int __real_##name parameters;                                                      \
    int __wrap_##name parameters {                                                                           \
        return note_block(__real_##name arguments, address);                                                 \
    }

NOTE_BLOCKS_OF(cudaMalloc, (void **address, size_t size), (address, size))
NOTE_BLOCKS_OF(cuMemAlloc_v2, (void **address, size_t size), (address, size))
NOTE_BLOCKS_OF(cudaMallocHost, (void **address, size_t size), (address, size))
NOTE_BLOCKS_OF(cudaHostAlloc, (void **address, size_t size, unsigned flags), (address, size, flags))
NOTE_BLOCKS_OF(cudaMallocManaged, (void **address, size_t size, unsigned flags), (address, size, flags))
NOTE_BLOCKS_OF(cudaMallocAsync, (void **address, size_t size, void *stream), (address, size, stream))
NOTE_BLOCKS_OF(cudaMallocPitch, (void **address, size_t *pitch, size_t width, size_t height),
               (address, pitch, width, height))

// Frees what the program has left, after its own destructors, so that the next one gets the same addresses.
__attribute__((destructor(101))) static void free_blocks(void) {
    enum { MEMORY_TYPE = 2, RANGE_START = 11, OF_HOST = 1 };
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*describe)(unsigned, int *, void **, void *) = dlsym(driver, "cuPointerGetAttributes");
    for (struct block *block; (block = blocks); free(block)) {
        blocks = block->next;
        unsigned type = 0;
        void *start = NULL;
        describe(2, (int[]){MEMORY_TYPE, RANGE_START}, (void *[]){&type, &start}, block->address);
        int (*free_block)(void *) = dlsym(driver, type == OF_HOST ? "cuMemFreeHost" : "cuMemFree_v2");
        if (type && start == block->address)
            free_block(start);
    }
}
