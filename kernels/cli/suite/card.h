// The GPU as the suite uses it. After a call fails the others do nothing, so one test of `failed` serves a
// whole sequence. Copies and fills are ordered with the work on every stream.
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "common/base/error.h"

enum { CARD_STREAMS = 8 };

struct card;
struct CUstream_st;

// Where the memory is: on the GPU, on the host, or in another process. Sizes are never 0.
struct card_memory {
    char *(*allocate)(struct card *card, size_t bytes);
    void (*release)(struct card *card, char *memory);
    void (*upload)(struct card *card, char *to, const void *from, size_t bytes);
    void (*download)(struct card *card, void *to, const char *from, size_t bytes);
    void (*copy)(struct card *card, char *to, const char *from, size_t bytes);
    void (*fill)(struct card *card, char *to, unsigned char value, size_t bytes, struct CUstream_st *stream);
    void (*wait)(struct card *card); // may be NULL
};

struct card {
    const struct card_memory *memory; // NULL: the GPU's
    pthread_mutex_t lock;             // held for a job's turn
    bool failed;
    bool out_of_memory; // the only failure that card_forgive() clears
    bool hung;
    struct error error;
    char name[128];
    struct CUctx_st *context; // NULL unless the card has streams, events and graphs
    struct CUstream_st *streams[CARD_STREAMS];
    char *arena;
    size_t arena_bytes;
};

// Opens the first GPU that CUDA_VISIBLE_DEVICES leaves.
bool card_open(struct card *card);
// For a kernel that runs on the CPU.
void card_open_host(struct card *card);
// Each thread calls this before it uses the GPU.
void card_enter(struct card *card);
void card_forgive(struct card *card);

// Memory that is reused from call to call, since allocating is slow.
char *card_arena(struct card *card, size_t bytes);
char *card_allocate(struct card *card, size_t bytes);
void card_free(struct card *card, char *memory);
void card_free_arena(struct card *card);

void card_upload(struct card *card, char *to, const void *from, size_t bytes);
void card_download(struct card *card, void *to, const char *from, size_t bytes);
void card_copy(struct card *card, char *to, const char *from, size_t bytes);
// On `stream`, or with NULL in order with all of them.
void card_fill(struct card *card, char *to, unsigned char value, size_t bytes, struct CUstream_st *stream);
void card_wait(struct card *card);

struct CUevent_st *card_record_event(struct card *card, struct CUstream_st *stream);
// Destroys both events, which must have happened.
double card_seconds_between(struct card *card, struct CUevent_st *start, struct CUevent_st *end);

void card_begin_capture(struct card *card, struct CUstream_st *stream);
struct CUgraphExec_st *card_end_capture(struct card *card, struct CUstream_st *stream);
void card_launch_graph(struct card *card, struct CUgraphExec_st *graph, struct CUstream_st *stream);
void card_destroy_graph(struct CUgraphExec_st *graph);
