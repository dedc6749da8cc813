// The GPU as the suite uses it. After a call fails the others do nothing, so one test of `failed` serves a
// whole sequence. Copies and fills are ordered with the work on every stream.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

enum { GPU_STREAMS = 8 };

struct gpu {
    bool failed;
    bool out_of_memory; // the only failure that gpu_forgive() clears
    struct error error;
    struct CUctx_st *context;
    struct CUstream_st *streams[GPU_STREAMS];
    char *arena;
    size_t arena_bytes;
};

// Opens the first GPU that CUDA_VISIBLE_DEVICES leaves.
bool gpu_open(struct gpu *gpu);
// Each thread calls this before it uses the GPU.
void gpu_enter(struct gpu *gpu);
void gpu_forgive(struct gpu *gpu);

// Memory that is reused from call to call, since allocating is slow.
char *gpu_arena(struct gpu *gpu, size_t bytes);
char *gpu_allocate(struct gpu *gpu, size_t bytes);
void gpu_free(char *memory);

void gpu_upload(struct gpu *gpu, char *to, const void *from, size_t bytes);
void gpu_download(struct gpu *gpu, void *to, const char *from, size_t bytes);
void gpu_copy(struct gpu *gpu, char *to, const char *from, size_t bytes);
// On `stream`, or with NULL in order with all of them.
void gpu_fill(struct gpu *gpu, char *to, unsigned char value, size_t bytes, struct CUstream_st *stream);
void gpu_wait(struct gpu *gpu);

struct CUevent_st *gpu_record_event(struct gpu *gpu, struct CUstream_st *stream);
// Destroys both events, which must have happened.
double gpu_seconds_between(struct gpu *gpu, struct CUevent_st *start, struct CUevent_st *end);

void gpu_begin_capture(struct gpu *gpu, struct CUstream_st *stream);
struct CUgraphExec_st *gpu_end_capture(struct gpu *gpu, struct CUstream_st *stream);
void gpu_launch_graph(struct gpu *gpu, struct CUgraphExec_st *graph, struct CUstream_st *stream);
void gpu_destroy_graph(struct CUgraphExec_st *graph);
