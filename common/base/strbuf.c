#include "common/base/strbuf.h"

#include <stdio.h>
#include <string.h>

#include "common/base/vec.h"

void strbuf_release(struct strbuf *buf) {
    free(buf->data);
    *buf = (struct strbuf){0};
}

const char *strbuf_text(const struct strbuf *buf) {
    return buf->data ? buf->data : "";
}

char *strbuf_detach(struct strbuf *buf) {
    strbuf_reserve(buf, 0);
    char *data = buf->data;
    *buf = (struct strbuf){0};
    return data;
}

void strbuf_reserve(struct strbuf *buf, size_t extra) {
    buf->data = vec_grow(buf->data, &buf->capacity, buf->len + extra + 1, 1);
    buf->data[buf->len] = '\0';
}

void strbuf_set_len(struct strbuf *buf, size_t len) {
    if (len && len >= buf->capacity)
        BUG("length %zu is past the buffer", len);
    buf->len = len;
    if (buf->data)
        buf->data[len] = '\0';
}

void strbuf_drop_front(struct strbuf *buf, size_t len) {
    if (len)
        memmove(buf->data, buf->data + len, buf->len - len);
    strbuf_set_len(buf, buf->len - len);
}

void strbuf_add(struct strbuf *buf, const void *bytes, size_t len) {
    strbuf_reserve(buf, len);
    if (len)
        memcpy(buf->data + buf->len, bytes, len);
    strbuf_set_len(buf, buf->len + len);
}

void strbuf_add_char(struct strbuf *buf, char c) {
    strbuf_add(buf, &c, 1);
}

void strbuf_add_str(struct strbuf *buf, const char *text) {
    strbuf_add(buf, text, strlen(text));
}

void strbuf_vaddf(struct strbuf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, args);
    if (len < 0)
        BUG("cannot format \"%s\"", format);
    strbuf_reserve(buf, (size_t)len);
    buf->len += (size_t)vsnprintf(buf->data + buf->len, (size_t)len + 1, format, again);
    va_end(again);
}

void strbuf_addf(struct strbuf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    strbuf_vaddf(buf, format, args);
    va_end(args);
}

void strbuf_add_shell_word(struct strbuf *buf, const char *word) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)]) {
        strbuf_add_str(buf, word);
        return;
    }
    strbuf_add_char(buf, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            strbuf_add_str(buf, "'\\''");
        else
            strbuf_add_char(buf, *word);
    }
    strbuf_add_char(buf, '\'');
}
