#include "common/base/safe_text.h"

#include <jansson.h>
#include <stdint.h>
#include <string.h>

enum { STRAY = -1 };

struct character {
    const char *bytes;
    size_t len;
    int32_t code; // or STRAY
};

// Jansson judges what is UTF-8, so that it accepts whatever passes here.
static struct character character_at(const char *text, const char *end) {
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return (struct character){text, 1, lead};
    size_t len = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    json_t *valid = len <= (size_t)(end - text) ? json_stringn(text, len) : NULL;
    if (!valid)
        return (struct character){text, 1, STRAY};
    json_decref(valid);
    int32_t code = lead & 0x7f >> len;
    for (size_t i = 1; i < len; i++)
        code = code << 6 | (text[i] & 0x3f);
    return (struct character){text, len, code};
}

// With those that reorder a line, and the two that XML forbids.
static bool is_control(int32_t code) {
    return (code >= 0 && code < ' ') || (code >= 0x7f && code <= 0x9f) ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) || code == 0xfffe ||
           code == 0xffff;
}

static void add_utf8(struct strbuf *out, struct character c) {
    if (c.code == STRAY)
        strbuf_add_str(out, "\xef\xbf\xbd");
    else
        strbuf_add(out, c.bytes, c.len);
}

static void add_masked(struct strbuf *out, struct character c) {
    if (is_control(c.code))
        strbuf_add_char(out, '?');
    else
        add_utf8(out, c);
}

static void add_text(struct strbuf *out, struct character c) {
    if (c.code == '\n' || c.code == '\t')
        add_utf8(out, c);
    else
        add_masked(out, c);
}

static void add_markup(struct strbuf *out, struct character c) {
    if (c.code > 0 && c.code < 0x80 && strchr("<>&\"'", c.code))
        strbuf_addf(out, "&#%d;", c.code);
    else
        add_text(out, c);
}

// Those below the space are escapes already, or the layout.
static void add_json(struct strbuf *out, struct character c) {
    if (c.code > ' ' && is_control(c.code))
        strbuf_addf(out, "\\u%04X", (unsigned)c.code);
    else
        add_utf8(out, c);
}

static void add_spelled_out(struct strbuf *out, struct character c) {
    if (c.code == '\n')
        strbuf_add_str(out, "\\n");
    else if (c.code == '\'' || c.code == '\\')
        strbuf_addf(out, "\\%c", c.code);
    else if (c.code != STRAY && !is_control(c.code))
        add_utf8(out, c);
    else
        for (size_t i = 0; i < c.len; i++)
            strbuf_addf(out, "\\%03o", (unsigned char)c.bytes[i]);
}

static void add_each(struct strbuf *out, const char *text, size_t len,
                     void (*add)(struct strbuf *, struct character)) {
    strbuf_reserve(out, len);
    for (size_t done = 0; done < len;) {
        struct character c = character_at(text + done, text + len);
        add(out, c);
        done += c.len;
    }
}

static void add_lines(struct strbuf *out, const char *text, size_t len,
                      void (*add)(struct strbuf *, struct character)) {
    for (const char *crlf; len && (crlf = memmem(text, len, "\r\n", 2)); text = crlf + 1) {
        add_each(out, text, (size_t)(crlf - text), add);
        len -= (size_t)(crlf + 1 - text);
    }
    add_each(out, text, len, add);
}

void safe_add_text(struct strbuf *out, const char *text, size_t len) {
    add_lines(out, text, len, add_text);
}

void safe_add_name(struct strbuf *out, const char *name) {
    add_each(out, name, strlen(name), add_masked);
}

void safe_add_markup(struct strbuf *out, const char *text, size_t len) {
    add_lines(out, text, len, add_markup);
}

void safe_add_utf8(struct strbuf *out, const char *text, size_t len) {
    add_each(out, text, len, add_utf8);
}

void safe_add_json(struct strbuf *out, const char *json, size_t len) {
    add_each(out, json, len, add_json);
}

void safe_add_shell_word(struct strbuf *out, const char *word) {
    struct strbuf masked = {0};
    safe_add_name(&masked, word);
    if (strcmp(masked.data, word) == 0) {
        strbuf_add_shell_word(out, word);
    } else {
        strbuf_add_str(out, "$'");
        add_each(out, word, strlen(word), add_spelled_out);
        strbuf_add_char(out, '\'');
    }
    strbuf_release(&masked);
}

void safe_printf(FILE *stream, const char *format, ...) {
    struct strbuf raw = {0}, safe = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&raw, format, args);
    va_end(args);
    safe_add_text(&safe, raw.data, raw.len);
    fputs(safe.data, stream);
    strbuf_release(&safe);
    strbuf_release(&raw);
}
