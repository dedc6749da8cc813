#include "autodd/testers/slurm/wire.h"

#include <string.h>

void wire_raw(struct wire *wire, void *data, size_t size) {
    if (!size)
        return;
    if (!wire->reading) {
        strbuf_add(&wire->bytes, data, size);
        return;
    }
    wire->damaged |= size > wire->bytes.len - wire->at;
    if (wire->damaged) {
        memset(data, 0, size);
        return;
    }
    memcpy(data, wire->bytes.data + wire->at, size);
    wire->at += size;
}

size_t wire_count(struct wire *wire, size_t count) {
    wire_value(wire, count);
    wire->damaged |= wire->reading && count > wire->bytes.len - wire->at;
    return wire->damaged ? 0 : count;
}

void wire_buffer(struct wire *wire, struct strbuf *buffer) {
    size_t len = wire_count(wire, buffer->len);
    if (wire->reading)
        strbuf_release(buffer);
    if (wire->reading && len) {
        strbuf_reserve(buffer, len);
        strbuf_set_len(buffer, len);
    }
    wire_raw(wire, buffer->data, len);
}

void wire_text(struct wire *wire, char **text) {
    bool exists = *text;
    struct strbuf buffer = {*text, exists ? strlen(*text) : 0, 0};
    wire_value(wire, exists);
    wire_buffer(wire, &buffer);
    if (!wire->reading)
        return;
    *text = exists ? strbuf_detach(&buffer) : NULL;
    strbuf_release(&buffer);
}

void wire_list(struct wire *wire, struct strlist *list) {
    size_t count = wire_count(wire, list->len);
    struct strbuf item = {0};
    if (wire->reading)
        strlist_release(list);
    for (size_t i = 0; i < count; i++) {
        if (wire->reading) {
            wire_buffer(wire, &item);
            strlist_add(list, strbuf_text(&item));
        } else {
            wire_buffer(wire, &(struct strbuf){list->items[i], strlen(list->items[i]), 0});
        }
    }
    strbuf_release(&item);
}

void wire_error(struct wire *wire, struct error *error) {
    size_t len = wire_count(wire, wire->reading ? 0 : strlen(error->message)) % sizeof error->message;
    wire_raw(wire, error->message, len);
    error->message[len] = '\0';
}

void wire_release(struct wire *wire) {
    strbuf_release(&wire->bytes);
    *wire = (struct wire){0};
}
