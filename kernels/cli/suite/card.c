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

bool card_open(struct card *card) {
    struct gpu gpu;
    *card = (struct card){0};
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
    CALL(card, cuCtxSetCurrent, card->context);
}

void card_forgive(struct card *card) {
    if (card->out_of_memory)
        card->failed = card->out_of_memory = false;
}

char *card_allocate(struct card *card, size_t bytes) {
    void *memory = NULL;
    CALL(card, cuMemAlloc, &memory, bytes ? bytes : 1);
    return card->failed ? NULL : memory;
}

void card_free(char *memory) {
    if (memory)
        driver.cuMemFree(memory);
}

char *card_arena(struct card *card, size_t bytes) {
    enum { STEP = 256 << 20 };
    if (bytes > card->arena_bytes) {
        card_free(card->arena);
        bytes = (bytes + STEP - 1) / STEP * STEP;
        card->arena = card_allocate(card, bytes);
        card->arena_bytes = card->arena ? bytes : 0;
    }
    return card->arena;
}

void card_upload(struct card *card, char *to, const void *from, size_t bytes) {
    if (bytes)
        CALL(card, cuMemcpyHtoD, to, from, bytes);
}

void card_download(struct card *card, void *to, const char *from, size_t bytes) {
    if (bytes)
        CALL(card, cuMemcpyDtoH, to, from, bytes);
}

void card_copy(struct card *card, char *to, const char *from, size_t bytes) {
    CALL(card, cuMemcpyDtoDAsync, to, from, bytes, NULL);
}

void card_fill(struct card *card, char *to, unsigned char value, size_t bytes, cu_stream stream) {
    if (bytes)
        CALL(card, cuMemsetD8Async, to, value, bytes, stream);
}

void card_wait(struct card *card) {
    if (!card->failed)
        note(card, driver.cuCtxSynchronize(), "waiting for the GPU");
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
