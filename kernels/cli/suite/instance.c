#include "kernels/cli/suite/instance.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"

enum { GUARD_BYTES = 1024, ALIGNMENT = 256 };

#define AT(field) offsetof(kerf_attn_args, field)

static const size_t pointer_offsets[] = {
    AT(q.data),
    AT(k.data),
    AT(v.data),
    AT(out.data),
    AT(lse),
    AT(cu_seqlens_q),
    AT(cu_seqlens_k),
    AT(alibi_slopes.data),
    AT(sinks),
    AT(q_descale.data),
    AT(k_descale.data),
    AT(v_descale.data),
    AT(cache_seqlens),
    AT(cache_batch_index),
    AT(cache_leftpad),
    AT(block_table),
    AT(k_new.data),
    AT(v_new.data),
    AT(rotary_cos),
    AT(rotary_sin),
    AT(block_indices),
    AT(block_mask),
    AT(dropout_state),
    AT(dout.data),
    AT(dq.data),
    AT(dk.data),
    AT(dv.data),
    AT(dsinks),
    AT(seqused_q),
    AT(seqused_k),
    AT(qv.data),
    AT(cu_seqlens_k_new),
    AT(rotary_seqlens),
};

static size_t with_guards(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + (size_t)2 * GUARD_BYTES;
}

size_t instance_bytes(const struct workload *work, size_t workspace_bytes) {
    size_t total = with_guards(workspace_bytes);
    for (size_t i = 0; i < work->buffer_count; i++)
        total += with_guards(work->buffers[i].bytes);
    return total;
}

static size_t size_of(const struct instance *instance, size_t index) {
    const struct workload *work = instance->work;
    return index < work->buffer_count ? work->buffers[index].bytes : instance->workspace_bytes;
}

static void move_to_device(const struct instance *instance, void *field) {
    char *pointer;
    memcpy(&pointer, field, sizeof pointer);
    if (!pointer)
        return;
    size_t index = workload_buffer_index(instance->work, pointer);
    pointer = instance->buffers[index] + (pointer - (char *)instance->work->buffers[index].host);
    memcpy(field, &pointer, sizeof pointer);
}

static void point_at_device(struct instance *instance) {
    for (size_t i = 0; i < COUNT_OF(pointer_offsets); i++)
        move_to_device(instance, (char *)&instance->args + pointer_offsets[i]);
    for (size_t i = 0; i < KERF_MAX_EXTRAS; i++) {
        instance->extras[i] = instance->work->extras[i];
        move_to_device(instance, (void *)&instance->extras[i].data);
        move_to_device(instance, (void *)&instance->extras[i].gradient);
    }
    if (instance->args.extras)
        instance->args.extras = instance->extras;
}

void instance_init(struct instance *instance, struct card *card, const struct workload *work,
                   size_t workspace_bytes, char *memory) {
    *instance = (struct instance){.card = card,
                                  .work = work,
                                  .workspace_bytes = workspace_bytes,
                                  .guard = memory ? GUARD_BYTES : 0,
                                  .args = work->args};
    for (size_t i = 0, used = 0; i <= work->buffer_count; used += with_guards(size_of(instance, i++)))
        instance->buffers[i] =
            memory ? memory + used + GUARD_BYTES : card_allocate(card, size_of(instance, i));
    if (!card->failed)
        point_at_device(instance);
}

void instance_release(struct instance *instance) {
    for (size_t i = 0; !instance->guard && i <= instance->work->buffer_count; i++)
        card_free(instance->card, instance->buffers[i]);
}

static void poison(const struct instance *instance, size_t index) {
    card_fill(instance->card, instance->buffers[index], POISON, size_of(instance, index), NULL);
}

static void upload(struct card *card, char *to, const struct buffer *buffer) {
    size_t done = buffer->period ? buffer->period : buffer->stored;
    card_upload(card, to, buffer->host, done);
    for (; done < buffer->bytes; done *= 2)
        card_copy(card, to + done, to, done < buffer->bytes - done ? done : buffer->bytes - done);
}

void instance_poison_outputs(const struct instance *instance) {
    for (size_t i = 0; i <= instance->work->buffer_count; i++)
        if (i == instance->work->buffer_count || instance->work->buffers[i].is_output)
            poison(instance, i);
}

void instance_reset(const struct instance *instance) {
    const struct workload *work = instance->work;
    if (instance->guard)
        card_fill(instance->card, instance->buffers[0] - GUARD_BYTES, POISON,
                  instance_bytes(work, instance->workspace_bytes), NULL);
    else
        instance_poison_outputs(instance);
    for (size_t i = 0; i < work->buffer_count; i++)
        if (!work->buffers[i].is_output)
            upload(instance->card, instance->buffers[i], &work->buffers[i]);
}

void instance_fetch(const struct instance *instance, const void *host_pointer) {
    size_t index = workload_buffer_index(instance->work, host_pointer);
    const struct buffer *buffer = &instance->work->buffers[index];
    card_download(instance->card, buffer->host, instance->buffers[index], buffer->stored);
}

uint64_t instance_hash_outputs(const struct instance *instance) {
    enum { HASHED_BYTES = 64 << 20 };
    uint64_t hash = 0;
    for (size_t i = 0; i < instance->work->buffer_count; i++) {
        const struct buffer *buffer = &instance->work->buffers[i];
        if (!buffer->is_output)
            continue;
        size_t bytes = buffer->bytes < HASHED_BYTES ? buffer->bytes : HASHED_BYTES;
        void *copy = xcalloc(bytes + 1, 1);
        card_download(instance->card, copy, instance->buffers[i], bytes);
        hash = XXH3_64bits_withSeed(copy, bytes, hash);
        free(copy);
    }
    return hash;
}

static void note_damage(const struct instance *instance, size_t index, int64_t offset,
                        struct observed *observed) {
    const struct workload *work = instance->work;
    if (!observed->damage[0])
        snprintf(observed->damage, sizeof observed->damage, "a stray write to byte %lld of %s, which has %zu",
                 (long long)offset, index < work->buffer_count ? work->buffers[index].name : "the workspace",
                 size_of(instance, index));
}

// `guard` holds the bytes that start `offset` bytes into the buffer.
static void check_guard(const struct instance *instance, size_t index, const unsigned char *guard,
                        int64_t offset, struct observed *observed) {
    for (size_t i = 0; i < instance->guard; i++)
        if (guard[i] != POISON)
            note_damage(instance, index, offset + (int64_t)i, observed);
}

static void observe_rows(const struct instance *instance, size_t index, const struct expected *expected,
                         struct observed *observed) {
    _Alignas(double) unsigned char bytes[REF_MAX_DIM * sizeof(uint16_t) + GUARD_BYTES] = {0};
    for (size_t i = 0; i < expected->count; i++) {
        const struct expectation *result = &expected->results[i];
        for (size_t row = 0; result->buffer == index && row < result->rows.len; row++) {
            card_download(instance->card, bytes, instance->buffers[index] + result->offsets[row],
                          expectation_row_bytes(result));
            expectation_decode_row(result, bytes, observed->values[i] + row * result->dim);
        }
    }
    const int64_t edges[] = {-(int64_t)instance->guard, (int64_t)size_of(instance, index)};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        card_download(instance->card, bytes, instance->buffers[index] + edges[i], instance->guard);
        check_guard(instance, index, bytes, edges[i], observed);
    }
}

// Takes the results out of a copy of the buffer, after which it must equal what was uploaded.
static void observe_whole(const struct instance *instance, size_t index, const struct expected *expected,
                          struct observed *observed) {
    const struct buffer *buffer = &instance->work->buffers[index];
    size_t guard = instance->guard;
    unsigned char *copy = xcalloc(buffer->bytes + 2 * guard + 1, 1), *body = copy + guard;
    card_download(instance->card, copy, instance->buffers[index] - guard, buffer->bytes + 2 * guard);
    for (size_t i = 0; i < expected->count; i++) {
        const struct expectation *result = &expected->results[i];
        for (size_t row = 0; result->buffer == index && row < result->rows.len; row++) {
            size_t offset = result->offsets[row];
            expectation_decode_row(result, body + offset, observed->values[i] + row * result->dim);
            memcpy(body + offset, buffer->host + offset, expectation_row_bytes(result));
        }
    }
    if (memcmp(body, buffer->host, buffer->bytes) != 0) {
        int64_t offset = 0;
        while (body[offset] == buffer->host[offset])
            offset++;
        note_damage(instance, index, offset, observed);
    }
    check_guard(instance, index, copy, -(int64_t)guard, observed);
    check_guard(instance, index, body + buffer->bytes, (int64_t)buffer->bytes, observed);
    free(copy);
}

void instance_observe(const struct instance *instance, const struct expected *expected,
                      struct observed *observed) {
    const struct workload *work = instance->work;
    *observed = (struct observed){0};
    for (size_t i = 0; i < expected->count; i++)
        observed->values[i] =
            xcalloc(expected->results[i].rows.len * expected->results[i].dim + 1, sizeof(double));
    for (size_t i = 0; i <= work->buffer_count; i++)
        (work->sampled || i == work->buffer_count ? observe_rows : observe_whole)(instance, i, expected,
                                                                                  observed);
}

void observed_release(struct observed *observed) {
    for (size_t i = 0; i < MAX_EXPECTATIONS; i++)
        free(observed->values[i]);
    *observed = (struct observed){0};
}
