// A growable byte string. A zeroed one is empty. Once anything was added, data[len] is NUL.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "common/base/error.h"

struct strbuf {
    char *data;
    size_t len, capacity;
};

void strbuf_release(struct strbuf *buf);
// The contents, never NULL; valid until the next change.
const char *strbuf_text(const struct strbuf *buf);
// Hands the contents to the caller, who frees them, and leaves the buffer empty.
char *strbuf_detach(struct strbuf *buf);
// Makes room for `extra` more bytes and a NUL.
void strbuf_reserve(struct strbuf *buf, size_t extra);
// Shortens the string, or takes in bytes written into reserved room.
void strbuf_set_len(struct strbuf *buf, size_t len);
void strbuf_drop_front(struct strbuf *buf, size_t len);

void strbuf_add(struct strbuf *buf, const void *bytes, size_t len);
void strbuf_add_char(struct strbuf *buf, char c);
void strbuf_add_str(struct strbuf *buf, const char *text);
void strbuf_addf(struct strbuf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void strbuf_vaddf(struct strbuf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);
// Adds `word` so that a POSIX shell reads it back as one word, quoting only where needed.
void strbuf_add_shell_word(struct strbuf *buf, const char *word);
