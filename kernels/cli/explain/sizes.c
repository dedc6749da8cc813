#include "kernels/cli/explain/sizes.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"

const int edge_values[] = {1,  2,  3,   4,   8,   9,   16,  17,  24,  32,  33,  48,  63,  64,  65, 80,
                           96, 97, 127, 128, 129, 160, 192, 200, 256, 257, 320, 384, 512, 513, 0};

static bool is_ragged(const struct shape *shape) {
    for (int i = 1; i < shape->batch; i++)
        if (shape->lens_q[i] != shape->lens_q[0] || shape->lens_k[i] != shape->lens_k[0])
            return true;
    return false;
}

int size_in(const struct shape *shape, int sequence, enum size size) {
    const kerf_attn_problem *p = &shape->problem;
    if (size == SIZE_RAGGED)
        return is_ragged(shape);
    const int values[SIZES] = {
        [SIZE_SEQ_K] = shape->lens_k[sequence],
        [SIZE_SEQ_Q] = shape->lens_q[sequence],
        [SIZE_EXTRA_KEYS] = shape->lens_k[sequence] - shape->lens_q[sequence],
        [SIZE_GROUP] = p->heads / p->kv_heads,
        [SIZE_BATCH] = shape->batch,
        [SIZE_HEADS] = p->heads,
        [SIZE_KV_HEADS] = p->kv_heads,
        [SIZE_DIM] = p->head_dim,
        [SIZE_DIM_V] = p->head_dim_v,
        [SIZE_EXTRA_DIM] = p->head_dim - p->head_dim_v,
    };
    return values[size];
}

// Returns the longest length.
static int set_list(char *list, const int32_t *lengths, int count, int appended) {
    struct strbuf text = {0};
    int longest = 0;
    for (int i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && lengths[i + run] == lengths[i];)
            run++;
        strbuf_add_str(&text, i ? "," : "");
        if (run > 1)
            strbuf_addf(&text, "%dx", run);
        strbuf_addf(&text, "%d", lengths[i] > appended ? lengths[i] - appended : 0);
        longest = lengths[i] > longest ? lengths[i] : longest;
    }
    if (text.len < CASE_TEXT_SIZE)
        memcpy(list, strbuf_text(&text), text.len + 1);
    strbuf_release(&text);
    return longest;
}

// A bound on a list keeps the room that it left over.
static void set_side(char *list, int *bound, int room, const int32_t *lengths, int count, int appended) {
    if (!list[0]) {
        *bound = lengths[0];
        return;
    }
    int longest = set_list(list, lengths, count, appended);
    *bound = *bound < 0 ? *bound : longest + room;
}

static int room_beyond(int bound, const int32_t *lengths, int count) {
    int room = bound;
    for (int i = 0; i < count; i++)
        room = bound - lengths[i] < room ? bound - lengths[i] : room;
    return room;
}

void case_set_lengths(struct attn_case *c, const int32_t *lens_q, const int32_t *lens_k, int count) {
    struct shape old;
    if (!shape_init(&old, c, NULL))
        return;
    set_side(c->lens_q, &c->seq_q, room_beyond(old.seq_q, old.lens_q, old.batch), lens_q, count, 0);
    set_side(c->lens_k, &c->seq_k, room_beyond(old.seq_k, old.lens_k, old.batch), lens_k, count, c->append);
    c->batch = c->lens_q[0] || c->lens_k[0] ? 0 : count;
    shape_release(&old);
}

static void set_sequences(struct attn_case *c, const struct shape *shape, enum size size, int value) {
    int count = size == SIZE_BATCH ? value : shape->batch;
    int32_t *lens_q = xcalloc(2 * (size_t)count, sizeof *lens_q), *lens_k = lens_q + count;
    for (int i = 0; i < count; i++) {
        int from = size == SIZE_RAGGED ? 0 : i % shape->batch, more = size == SIZE_RAGGED ? i * value : 0;
        lens_q[i] = size == SIZE_SEQ_Q ? value : shape->lens_q[from] + more;
        lens_k[i] = size == SIZE_SEQ_K ? value : shape->lens_k[from] + more;
        if (size == SIZE_EXTRA_KEYS && value >= 0)
            lens_k[i] = lens_q[i] + value;
        else if (size == SIZE_EXTRA_KEYS)
            lens_q[i] = lens_k[i] - value;
    }
    case_set_lengths(c, lens_q, lens_k, count);
    free(lens_q);
}

static void set_heads(struct attn_case *c, int kv_heads, int group) {
    c->heads = kv_heads * group;
    c->kv_heads = group > 1 ? kv_heads : 0;
}

void case_set_size(struct attn_case *c, enum size size, int value) {
    struct shape shape;
    bool may_be_empty = size <= SIZE_EXTRA_KEYS || size >= SIZE_EXTRA_DIM;
    bool is_difference = size == SIZE_EXTRA_KEYS || size == SIZE_EXTRA_DIM;
    if ((value < 0 && !is_difference) || (value == 0 && !may_be_empty) || !shape_init(&shape, c, NULL))
        return;
    int kv_heads = shape.problem.kv_heads, group = c->heads / kv_heads;
    if (size == SIZE_GROUP)
        set_heads(c, kv_heads, value);
    else if (size == SIZE_KV_HEADS)
        set_heads(c, value, group);
    else if (size == SIZE_HEADS)
        set_heads(c, value % group ? value : value / group, value % group ? 1 : group);
    else if (size == SIZE_DIM)
        c->dim = value;
    else if (size == SIZE_DIM_V)
        c->dim_v = value;
    else if (size == SIZE_EXTRA_DIM)
        c->dim_v = value && value < c->dim ? c->dim - value : 0;
    else
        set_sequences(c, &shape, size, value);
    shape_release(&shape);
}
