#include "kernels/cli/suite/card.h"

#include "kernels/host/gpu.h"

// Values of CUresult and CUstreamCaptureMode.
enum { OUT_OF_MEMORY = 2, CAPTURE_THREAD_LOCAL = 1 };

static void note(struct card *card, int result, const char *action) {
    card->failed = !driver_check(result, action, &card->error);
    card->out_of_memory = result == OUT_OF_MEMORY;
}

#define CALL(card, function, ...)                                                                            \
    ((card)->failed ? (void)0 : note(card, driver.function(__VA_ARGS__), #function))

static char *gpu_allocate(struct card *card, size_t bytes) {
    void *memory = NULL;
    CALL(card, cuMemAlloc, &memory, bytes);
    return memory;
}

static void gpu_release(struct card *card, char *memory) {
    (void)card;
    driver.cuMemFree(memory);
}

static void gpu_upload(struct card *card, char *to, const void *from, size_t bytes) {
    CALL(card, cuMemcpyHtoD, to, from, bytes);
}

static void gpu_download(struct card *card, void *to, const char *from, size_t bytes) {
    CALL(card, cuMemcpyDtoH, to, from, bytes);
}

static void gpu_copy(struct card *card, char *to, const char *from, size_t bytes) {
    CALL(card, cuMemcpyDtoDAsync, to, from, bytes, NULL);
}

static void gpu_fill(struct card *card, char *to, unsigned char value, size_t bytes, cu_stream stream) {
    CALL(card, cuMemsetD8Async, to, value, bytes, stream);
}

static void gpu_wait(struct card *card) {
    note(card, driver.cuCtxSynchronize(), "waiting for the GPU");
}

static const struct card_memory *memory_of(const struct card *card) {
    static const struct card_memory gpu = {gpu_allocate, gpu_release, gpu_upload, gpu_download,
                                           gpu_copy,     gpu_fill,    gpu_wait};
    return card->memory ? card->memory : &gpu;
}

bool card_open(struct card *card) {
    struct gpu gpu;
    *card = (struct card){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (!gpu_open(0, &gpu, &card->error))
        return false;
    card->context = gpu.context;
    card_enter(card);
    CALL(card, cuDeviceGetName, card->name, sizeof card->name, 0);
    // These streams are blocking, which orders them with the null stream.
    for (int i = 0; i < CARD_STREAMS; i++)
        CALL(card, cuStreamCreate, &card->streams[i], 0);
    return !card->failed;
}

void card_enter(struct card *card) {
    if (card->context)
        CALL(card, cuCtxSetCurrent, card->context);
}

void card_forgive(struct card *card) {
    if (card->out_of_memory)
        card->failed = card->out_of_memory = false;
}

char *card_allocate(struct card *card, size_t bytes) {
    char *memory = card->failed ? NULL : memory_of(card)->allocate(card, bytes ? bytes : 1);
    return card->failed ? NULL : memory;
}

void card_free(struct card *card, char *memory) {
    if (memory)
        memory_of(card)->release(card, memory);
}

void card_free_arena(struct card *card) {
    card_free(card, card->arena);
    card->arena = NULL;
    card->arena_bytes = 0;
}

char *card_arena(struct card *card, size_t bytes) {
    enum { STEP = 256 << 20 };
    if (bytes > card->arena_bytes) {
        card_free_arena(card);
        bytes = (bytes + STEP - 1) / STEP * STEP;
        card->arena = card_allocate(card, bytes);
        card->arena_bytes = card->arena ? bytes : 0;
    }
    return card->arena;
}

void card_upload(struct card *card, char *to, const void *from, size_t bytes) {
    if (bytes && !card->failed)
        memory_of(card)->upload(card, to, from, bytes);
}

void card_download(struct card *card, void *to, const char *from, size_t bytes) {
    if (bytes && !card->failed)
        memory_of(card)->download(card, to, from, bytes);
}

void card_copy(struct card *card, char *to, const char *from, size_t bytes) {
    if (bytes && !card->failed)
        memory_of(card)->copy(card, to, from, bytes);
}

void card_fill(struct card *card, char *to, unsigned char value, size_t bytes, cu_stream stream) {
    if (bytes && !card->failed)
        memory_of(card)->fill(card, to, value, bytes, stream);
}

void card_wait(struct card *card) {
    if (!card->failed && memory_of(card)->wait)
        memory_of(card)->wait(card);
}

cu_event card_record_event(struct card *card, cu_stream stream) {
    cu_event event = NULL;
    CALL(card, cuEventCreate, &event, 0);
    CALL(card, cuEventRecord, event, stream);
    return event;
}

double card_seconds_between(struct card *card, cu_event start, cu_event end) {
    float milliseconds = 0;
    CALL(card, cuEventElapsedTime, &milliseconds, start, end);
    CALL(card, cuEventDestroy, start);
    CALL(card, cuEventDestroy, end);
    return milliseconds * 1e-3;
}

void card_begin_capture(struct card *card, cu_stream stream) {
    CALL(card, cuStreamBeginCapture, stream, CAPTURE_THREAD_LOCAL);
}

cu_graph_exec card_end_capture(struct card *card, cu_stream stream) {
    cu_graph graph = NULL;
    cu_graph_exec executable = NULL;
    CALL(card, cuStreamEndCapture, stream, &graph);
    CALL(card, cuGraphInstantiateWithFlags, &executable, graph, 0);
    CALL(card, cuGraphDestroy, graph);
    return executable;
}

void card_launch_graph(struct card *card, cu_graph_exec graph, cu_stream stream) {
    CALL(card, cuGraphLaunch, graph, stream);
}

void card_destroy_graph(cu_graph_exec graph) {
    if (graph)
        driver.cuGraphExecDestroy(graph);
}
