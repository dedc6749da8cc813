#include "irdump/stages/trace.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/toolchain/demangle.h"
#include "irdump/text/scan.h"

// CuTe's names run to 300,000 characters.
enum { LONGEST_NAME = 2000 };

struct text {
    const char *start;
    size_t len;
};

struct raw_event {
    struct text name, detail, phase;
    int64_t start, duration;
    size_t order;
};

typedef VEC(struct raw_event) raw_events;

static const struct {
    const char *name;
    char kind;
} event_kinds[] = {
    {"Instantiating Template Class", EVENT_CLASS},
    {"Instantiating Template Function", EVENT_FUNCTION},
    {"Scanning Function Body", EVENT_BODY},
    {"Processing Header File", EVENT_HEADER},
    {"InstantiateClass", EVENT_CLASS},
    {"InstantiateFunction", EVENT_FUNCTION},
    {"ParseFunctionDefinition", EVENT_BODY},
    {"Source", EVENT_HEADER},
};

static bool text_is(struct text text, const char *word) {
    return text.len == strlen(word) && memcmp(text.start, word, text.len) == 0;
}

// The contents of the string that starts at `quote`.
static struct text scan_string(const char *quote, const char *end) {
    const char *start = quote + 1;
    for (const char *at = start; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *escapes = at;
        while (escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            return (struct text){start, (size_t)(at - start)};
    }
    return (struct text){start, (size_t)(end - start)};
}

static const char *scan_integer(const char *at, const char *end, int64_t *value) {
    for (*value = 0; at < end && char_is_digit(*at); at++)
        *value = *value < INT64_MAX / 100 ? *value * 10 + (*at - '0') : *value;
    return at;
}

// A JSON library would take several times as long as the compile and hold every name in full. Events are the
// objects two levels down, and their few keys mean the same at any depth.
static void scan_events(const char *at, const char *end, raw_events *events) {
    struct raw_event event = {0};
    struct text key = {0};
    bool expects_value = false;
    for (int depth = 0; at < end; at++) {
        if (*at == '"') {
            struct text string = scan_string(at, end);
            at = string.start + string.len;
            if (!expects_value)
                key = string;
            else if (text_is(key, "detail") || (text_is(key, "name") && depth > 2))
                event.detail = string;
            else if (text_is(key, "name"))
                event.name = string;
            else if (text_is(key, "ph"))
                event.phase = string;
        } else if (char_is_digit(*at) && expects_value && (text_is(key, "ts") || text_is(key, "dur"))) {
            at = scan_integer(at, end, text_is(key, "ts") ? &event.start : &event.duration) - 1;
        } else if (*at == '{' && ++depth == 2) {
            event = (struct raw_event){.order = events->len};
        } else if (*at == '}' && depth-- == 2 && text_is(event.phase, "X") && event.name.len &&
                   !(event.name.len > 6 && memcmp(event.name.start, "Total ", 6) == 0)) {
            vec_push(events, event);
        }
        if (at < end && *at != ' ')
            expects_value = *at == ':';
    }
}

// An event is written when it ends, so of two with the same times the later is the parent.
static int compare_events(const void *left, const void *right) {
    const struct raw_event *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->duration != b->duration)
        return a->duration > b->duration ? -1 : 1;
    return a->order > b->order ? -1 : 1;
}

static void add_unescaped(struct strbuf *out, struct text text) {
    for (size_t i = 0; i < text.len && out->len <= LONGEST_NAME; i++) {
        i += text.start[i] == '\\' && i + 1 < text.len && strchr("\"\\/", text.start[i + 1]);
        strbuf_add_char(out, (unsigned char)text.start[i] < ' ' ? ' ' : text.start[i]);
    }
}

// NVIDIA writes "TEMPLATE [INSTANCE]", and a lambda as "lambda [](int)".
static const char *find_instance(struct text detail) {
    for (size_t i = 0; i + 2 < detail.len; i++)
        if (detail.start[i] == ' ' && detail.start[i + 1] == '[' && detail.start[i + 2] != ']')
            return detail.start + i;
    return NULL;
}

static char describe(const struct raw_event *event, struct strbuf *name) {
    char kind = EVENT_PHASE;
    for (size_t i = 0; i < COUNT_OF(event_kinds); i++)
        if (text_is(event->name, event_kinds[i].name))
            kind = event_kinds[i].kind;
    struct text detail = event->detail;
    const char *bracket = find_instance(detail);
    if (bracket && str_starts_with(event->name.start, "Instantiating")) {
        detail = (struct text){bracket + 2, detail.len - (size_t)(bracket + 2 - detail.start)};
        detail.len -= detail.len && detail.start[detail.len - 1] == ']';
    }
    if (kind == EVENT_PHASE) {
        add_unescaped(name, event->name);
        if (detail.len && *detail.start == '/') // a temporary file
            detail.len = 0;
        if (detail.len)
            strbuf_add_str(name, ": ");
    }
    add_unescaped(name, detail);
    return kind;
}

size_t trace_convert(const char *json, size_t len, struct strbuf *table) {
    raw_events events = {0};
    VEC(int64_t) open_ends = {0};
    struct strbuf name = {0};
    scan_events(json, json + len, &events);
    vec_sort(&events, compare_events);
    for (size_t i = 0; i < events.len; i++) {
        const struct raw_event *event = &events.items[i];
        while (open_ends.len && vec_last(&open_ends) <= event->start)
            open_ends.len--;
        strbuf_set_len(&name, 0);
        char kind = describe(event, &name);
        strbuf_addf(table, "%zu\t%c\t%" PRId64 "\t%" PRId64 "\t", open_ends.len, kind,
                    event->start - events.items[0].start, event->duration);
        add_shortened(table, strbuf_text(&name), LONGEST_NAME);
        strbuf_add_char(table, '\n');
        vec_push(&open_ends, event->start + event->duration);
    }
    size_t count = events.len;
    strbuf_release(&name);
    vec_release(&open_ends);
    vec_release(&events);
    return count;
}

static bool read_event(char *text, struct event *event) {
    event->depth = scan_number(text);
    text += strspn(text, "0123456789");
    if (event->depth < 0 || text[0] != '\t' || !text[1] || text[2] != '\t')
        return false;
    event->kind = text[1];
    event->start = strtoll(text + 3, &text, 10);
    event->duration = strtoll(text, &text, 10);
    event->name = text + (*text == '\t');
    return true;
}

bool trace_load(struct trace *trace, const struct dump *dump, const struct target *target,
                struct error *error) {
    *trace = (struct trace){0};
    const char *file = target->files[STAGE_TEMPLATES];
    VEC(size_t) open = {0};
    bool ok = dump_read(dump, file, &trace->text, error);
    char *cursor = trace->text.data;
    for (char *text; ok && (text = scan_line(&cursor));) {
        struct event event = {0};
        if (!read_event(text, &event) || (size_t)event.depth > open.len) {
            ok = error_set(error, "%s/%s is damaged at line %zu", dump->name, file, trace->events.len + 1);
            break;
        }
        while (open.len > (size_t)event.depth)
            trace->events.items[vec_pop(&open)].end = trace->events.len;
        vec_push(&open, trace->events.len);
        vec_push(&trace->events, event);
    }
    while (open.len)
        trace->events.items[vec_pop(&open)].end = trace->events.len;
    vec_release(&open);
    return ok;
}

void trace_release(struct trace *trace) {
    strbuf_release(&trace->text);
    vec_release(&trace->events);
}
