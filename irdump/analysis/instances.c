#include "irdump/analysis/instances.h"

#include "irdump/text/scan.h"

void add_template_name(struct strbuf *out, const char *instance_name) {
    int depth = 0;
    for (const char *at = instance_name; *at; at++) {
        const char *symbol = depth == 0 && *at == 'o' ? skip_prefix(at, "operator") : NULL;
        if (symbol && !char_is_word(*symbol)) {
            size_t len = skip_prefix(symbol, "()") ? 2 : strspn(symbol, "+-*/%^&|~!=<>[],");
            len -= len > 1 && symbol[len - 1] == '<' && char_is_word(symbol[len]); // opens the arguments
            strbuf_add(out, at, (size_t)(symbol - at) + len);
            return;
        }
        if (*at == '(' && depth == 0 && at > instance_name && at[-1] != ':')
            return;
        if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -1;
        else if (depth == 0)
            strbuf_add_char(out, *at);
    }
}

typedef VEC(const struct event *) event_list;

struct collector {
    const struct trace *trace;
    struct sources *sources;
    const struct filter *filter;
    struct instances *instances;
    event_list roots;
};

static const struct event *end_of(const struct trace *trace, const struct event *event) {
    return trace->events.items + event->end;
}

static size_t count_instantiations(const struct trace *trace, const struct event *event) {
    size_t count = 0;
    for (const struct event *at = event; at < end_of(trace, event); at++)
        count += event_is_instantiation(at);
    return count;
}

// Function templates are instantiated at the end of the file, so only the name tells whose they are.
static bool has_library_name(const char *name) {
    static const char *const prefixes[] = {"std::", "__", "cuda::", "nv::", NULL};
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        if (str_starts_with(name, *prefix))
            return true;
    return false;
}

static void find_roots(struct collector *collector) {
    const struct trace *trace = collector->trace;
    const struct filter *filter = collector->filter;
    event_list headers = {0};
    for (const struct event *at = trace->events.items; at < trace->events.items + trace->events.len;) {
        while (headers.len && end_of(trace, vec_last(&headers)) <= at)
            headers.len--;
        if (at->kind == EVENT_HEADER)
            vec_push(&headers, at);
        bool is_root =
            event_is_instantiation(at) || (at->kind == EVENT_BODY && count_instantiations(trace, at));
        if (!is_root || (filter->kernel && !regex_matches(filter->kernel, at->name))) {
            at++;
            continue;
        }
        int header = headers.len ? sources_find(collector->sources, vec_last(&headers)->name) : 0;
        if (filter->system || filter->kernel ||
            (sources_file(collector->sources, header)->own && !has_library_name(at->name)))
            vec_push(&collector->roots, at);
        else
            collector->instances->hidden += count_instantiations(trace, at);
        at = end_of(trace, at);
    }
    vec_release(&headers);
}

static int slowest_first(const void *left, const void *right) {
    const struct event *a = *(const struct event *const *)left, *b = *(const struct event *const *)right;
    return a->duration != b->duration ? (a->duration > b->duration ? -1 : 1) : (a < b ? -1 : 1);
}

static void add_rows(struct collector *collector, event_list *siblings, int depth) {
    const struct trace *trace = collector->trace;
    vec_sort(siblings, slowest_first);
    for (size_t i = 0; i < siblings->len; i++) {
        const struct event *event = siblings->items[i];
        struct instance row = {event, (int)(event - trace->events.items) + 1, depth, event->duration};
        event_list children = {0};
        for (const struct event *at = event + 1; at < end_of(trace, event);) {
            if (event_is_instantiation(at)) {
                vec_push(&children, at);
                row.own_time -= at->duration;
            }
            at = event_is_instantiation(at) ? end_of(trace, at) : at + 1;
        }
        vec_push(&collector->instances->rows, row);
        add_rows(collector, &children, depth + 1);
    }
    vec_release(siblings);
}

void instances_collect(struct instances *instances, const struct trace *trace, struct sources *sources,
                       const struct filter *filter) {
    *instances = (struct instances){0};
    struct collector collector = {trace, sources, filter, instances, {0}};
    if (trace->events.len)
        find_roots(&collector);
    add_rows(&collector, &collector.roots, 0);
}

void instances_release(struct instances *instances) {
    vec_release(&instances->rows);
}
