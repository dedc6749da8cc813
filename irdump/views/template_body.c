// irdump show templates --body: an instantiation's code, found in the device stage by its name.
#include "common/base/alloc.h"
#include "irdump/analysis/instances.h"
#include "irdump/text/edit_script.h"
#include "irdump/text/scan.h"
#include "irdump/views/view.h"

typedef VEC(int) word_list;

// The trace and the demangler spell one type differently: "const T *" and "T const*", "4U" and "4u", and
// CuTe's aliases "_4" and "C<4>". So names are compared as lists of words, with numbers reduced to values.
static void split_words(const char *name, struct strmap *known, word_list *words) {
    for (const char *at = name; *at;) {
        size_t len = word_length(at);
        const char *word = at + (len > 1 && *at == '_' && is_digit(at[1]));
        size_t word_len = is_digit(*word) ? strspn(word, "0123456789") : len;
        if (len && !(len == strlen("const") && str_starts_with(at, "const"))) {
            int *id = strmap_at(known, word, word_len);
            if (*id < 0)
                *id = (int)known->len;
            vec_push(words, *id);
        }
        at += len ? len : 1;
    }
}

static size_t distance(const char *a, const char *b) {
    struct strmap known = {0};
    word_list x = {0}, y = {0};
    split_words(a, &known, &x);
    split_words(b, &known, &y);
    bool *changed = xcalloc(x.len + y.len + 1, sizeof *changed);
    edit_script_find(x.items, x.len, y.items, y.len, changed, changed + x.len);
    size_t count = 0;
    for (size_t i = 0; i < x.len + y.len; i++)
        count += changed[i];
    free(changed);
    vec_release(&x);
    vec_release(&y);
    strmap_release(&known);
    return count;
}

// The name up to its parameters.
static char *without_parameters(const char *name) {
    const char *at = name;
    for (int depth = 0; *at && (*at != '(' || depth > 0 || (at > name && at[-1] == ':')); at++)
        depth += (*at == '<') - (*at == '>');
    return xmemdup(name, (size_t)(at - name));
}

struct search {
    const struct function *best;
    size_t distance, candidates;
};

static struct search find_instance(const struct listing *device, const char *instance_name) {
    struct search search = {NULL, SIZE_MAX, 0};
    struct strbuf wanted = {0}, found = {0};
    add_template_name(&wanted, instance_name);
    char *head = without_parameters(instance_name);
    char *first_word = xmemdup(strbuf_text(&wanted), word_length(strbuf_text(&wanted)));
    for (size_t i = 0; i < device->functions.len; i++) {
        const struct function *function = &device->functions.items[i];
        if (!str_equal(first_word, "std") && !str_equal(first_word, "operator") &&
            !strstr(function->name, first_word))
            continue;
        char *name = demangled(function->name, NAME_PLAIN);
        strbuf_set_len(&found, 0);
        add_template_name(&found, name);
        if (str_equal(strbuf_text(&found), strbuf_text(&wanted))) {
            size_t apart = distance(head, name);
            search.candidates++;
            if (apart < search.distance)
                search = (struct search){function, apart, search.candidates};
        }
        free(name);
    }
    free(first_word);
    free(head);
    strbuf_release(&wanted);
    strbuf_release(&found);
    return search;
}

static void flag_function(bool *lines, const struct function *function) {
    memset(lines + function->first, true, function->end - function->first);
}

static bool flag_by_number(const struct view *view, const struct listing *device, int64_t number, bool *lines,
                           struct error *error) {
    struct trace trace = {0};
    bool ok = stage_ensure(view->dump, view->target, STAGE_TEMPLATES, error) &&
              trace_load(&trace, view->dump, view->target, error);
    const struct event *event =
        ok && (size_t)number <= trace.events.len ? &trace.events.items[number - 1] : NULL;
    if (ok && (!event || (!event_is_instantiation(event) && event->kind != EVENT_BODY)))
        ok = error_set(error, "no instantiation has the number %d", (int)number);
    if (ok && event) {
        struct search search = find_instance(device, event->name);
        print(view->printer, STYLE_SOURCE, "// %s\n", event->name);
        if (search.best && search.distance && search.candidates > 1)
            print(view->printer, STYLE_WARNING,
                  "// The device code spells types without their aliases. This is the nearest of %zu "
                  "instances.\n",
                  search.candidates);
        if (search.best)
            flag_function(lines, search.best);
    }
    trace_release(&trace);
    return ok;
}

static bool flag_by_pattern(const struct listing *device, const char *text, bool *lines,
                            struct error *error) {
    struct regex *pattern = regex_compile(text, error);
    for (size_t i = 0; pattern && i < device->functions.len; i++)
        if (name_matches(pattern, device->functions.items[i].name))
            flag_function(lines, &device->functions.items[i]);
    regex_free(pattern);
    return pattern || error_prefix(error, "--body");
}

int view_template_body(const struct view *view) {
    const char *wanted = view->options->body;
    struct listing device = {0};
    struct error error;
    bool ok = stage_ensure(view->dump, view->target, STAGE_DEVICE, &error) &&
              listing_load(&device, view->dump, view->target, STAGE_DEVICE, &error);
    bool *lines = xcalloc(device.lines.len + 1, sizeof *lines);
    int64_t number;
    ok = ok &&
         (str_to_int(wanted, 1, INT32_MAX, &number) ? flag_by_number(view, &device, number, lines, &error)
                                                    : flag_by_pattern(&device, wanted, lines, &error));
    json_t *json_lines = json_array();
    int status = ok ? 0 : cli_error("%s", error.message);
    if (ok && !print_listing(view, &device, lines, view->options->json_path ? json_lines : NULL)) {
        cli_error("the device code has no body for '%s': it is used only on the host or at compile time",
                  wanted);
        status = EXIT_NEGATIVE;
    }
    free(lines);
    listing_release(&device);
    return view_finish(
        view, json_pack("{ss ss so}", "stage", "device", "arch", view->target->arch, "lines", json_lines),
        status);
}
