// A copy of a workload on the GPU, with POISON on both sides of every buffer.
#pragma once

#include "kernels/cli/suite/card.h"
#include "kernels/cli/suite/expected.h"

struct instance {
    struct card *card;
    const struct workload *work;
    char *buffers[MAX_BUFFERS + 1]; // the workspace follows the workload's
    size_t workspace_bytes, guard;
    kerf_attn_args args;
    kerf_extra_value extras[KERF_MAX_EXTRAS];
};

size_t instance_bytes(const struct workload *work, size_t workspace_bytes);
// Lays the buffers out in `memory`. With NULL, each gets an allocation of its own and no guard, so that
// compute-sanitizer knows where it ends.
void instance_init(struct instance *instance, struct card *card, const struct workload *work,
                   size_t workspace_bytes, char *memory);
void instance_release(struct instance *instance);

// Uploads the inputs and poisons everything else.
void instance_reset(const struct instance *instance);
void instance_poison_outputs(const struct instance *instance);
static inline char *instance_workspace(const struct instance *instance) {
    return instance->buffers[instance->work->buffer_count];
}
// Copies a buffer that the host holds whole back over the workload's.
void instance_fetch(const struct instance *instance, const void *host_pointer);
// Of every output buffer.
uint64_t instance_hash_outputs(const struct instance *instance);

// What a run left behind.
struct observed {
    double *values[MAX_EXPECTATIONS];
    char damage[200]; // the first write outside the results, or ""
};

void instance_observe(const struct instance *instance, const struct expected *expected,
                      struct observed *observed);
void observed_release(struct observed *observed);
