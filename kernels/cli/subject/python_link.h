// The connection to one Python worker (kernels/python/kerf_runner), whose memory serves as a card. Once the
// worker has died, faulted or hung, the card has failed, and the link must be closed.
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/strbuf.h"
#include "kernels/cli/suite/card.h"

struct python_link {
    struct card card;
    int socket, log; // -1 while it is closed
    pid_t worker;
    double patience; // the seconds that a reply may take, apart from compiling
    struct strbuf unread;
    // A copy of the worker's memory from `fetched_at` on, until the next request.
    struct strbuf fetched;
    const char *fetched_at;
};

// Forks a worker from the server that listens in `folder`.
void link_open(struct python_link *link, const char *folder);
void link_close(struct python_link *link);

// Takes over the request. The caller frees the reply, which is NULL once the card has failed.
json_t *link_ask(struct python_link *link, json_t *request, const void *payload, size_t payload_bytes);
// Adds what the worker has printed since the last time.
void link_take_output(struct python_link *link, struct strbuf *out);

// A field of a reply, or "".
const char *reply_text(const json_t *reply, const char *key);
bool reply_is(const json_t *reply, const char *status);

static inline json_int_t address_json(const char *address) {
    return (json_int_t)(uintptr_t)address;
}
