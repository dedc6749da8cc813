#include "common/toolchain/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "common/base/str.h"

// The demangler keeps some 80 bytes of stack for each character.
enum { LONGEST_MANGLED = 16384, LONGEST_BRIEF = 160, LONGEST_FULL = 32768 };

struct sink {
    struct strbuf *out;
    size_t room;
    jmp_buf full;
};

// Back-references let a short name expand exponentially. The callback interface allocates nothing, so it can
// be left half way.
static void take(const char *text, size_t len, void *context) {
    struct sink *sink = context;
    strbuf_add(sink->out, text, len < sink->room ? len : sink->room);
    if (len > sink->room)
        longjmp(sink->full, 1);
    sink->room -= len;
}

static bool add_demangled(const char *name, enum name_form form, struct strbuf *out) {
    struct sink sink = {.out = out, .room = form == NAME_BRIEF ? LONGEST_BRIEF : LONGEST_FULL};
    if (setjmp(sink.full)) {
        strbuf_add_str(out, "...");
        return true;
    }
    int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (form == NAME_FULL ? DMGL_PARAMS : 0);
    return cplus_demangle_v3_callback(name, options, take, &sink);
}

// PTX names a parameter after its function: NAME_param_0.
static size_t length_without_param(const char *name, size_t len) {
    static const char marker[] = "_param_";
    size_t end = len, marker_len = sizeof marker - 1;
    while (end > 0 && char_is_digit(name[end - 1]))
        end--;
    bool found = end < len && end > marker_len && memcmp(name + end - marker_len, marker, marker_len) == 0;
    return found ? end - marker_len : len;
}

void demangle(const char *name, size_t len, enum name_form form, struct strbuf *out) {
    size_t start = out->len, used = 0;
    strbuf_reserve(out, len);
    if (len > 2 && len < LONGEST_MANGLED && name[0] == '_' && name[1] == 'Z') {
        char copy[LONGEST_MANGLED];
        used = length_without_param(name, len);
        memcpy(copy, name, used);
        copy[used] = '\0';
        if (!add_demangled(copy, form, out)) {
            strbuf_set_len(out, start);
            used = 0;
        }
    }
    strbuf_add(out, name + used, len - used);
}

char *demangled(const char *name, enum name_form form) {
    struct strbuf out = {0};
    demangle(name, strlen(name), form, &out);
    return strbuf_detach(&out);
}

void add_shortened(struct strbuf *out, const char *text, size_t limit) {
    size_t len = strnlen(text, limit);
    bool cut = text[len] != '\0';
    while (cut && len > 0 && (text[len] & 0xc0) == 0x80)
        len--;
    strbuf_add(out, text, len);
    if (cut)
        strbuf_add_str(out, "...");
}
