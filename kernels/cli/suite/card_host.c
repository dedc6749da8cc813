// The CPU as a card.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cli/suite/card.h"

enum { ALIGNMENT = 256 };

static char *host_allocate(struct card *card, size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, ALIGNMENT, bytes) != 0) {
        card->failed = card->out_of_memory = true;
        error_set(&card->error, "out of memory");
    }
    return memory;
}

static void host_release(struct card *card, char *memory) {
    (void)card;
    free(memory);
}

static void host_upload(struct card *card, char *to, const void *from, size_t bytes) {
    (void)card;
    memcpy(to, from, bytes);
}

static void host_download(struct card *card, void *to, const char *from, size_t bytes) {
    host_upload(card, to, from, bytes);
}

static void host_copy(struct card *card, char *to, const char *from, size_t bytes) {
    host_upload(card, to, from, bytes);
}

static void host_fill(struct card *card, char *to, unsigned char value, size_t bytes,
                      struct CUstream_st *stream) {
    (void)card, (void)stream;
    memset(to, value, bytes);
}

void card_open_host(struct card *card) {
    static const struct card_memory memory = {host_allocate, host_release, host_upload, host_download,
                                              host_copy,     host_fill,    NULL};
    *card = (struct card){.memory = &memory, .lock = PTHREAD_MUTEX_INITIALIZER, .name = "the CPU"};
}
