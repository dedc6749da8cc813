// irdump show templates --body: an instantiation's code, from the device stage or else from libclang.
#include "common/base/alloc.h"
#include "irdump/analysis/instances.h"
#include "irdump/stages/bodies.h"
#include "irdump/text/edit_script.h"
#include "irdump/text/scan.h"
#include "irdump/views/view.h"

typedef VEC(int) word_list;

// The trace and the demangler spell one type differently: "const T *" and "T const*", "4U" and "4u", and
// CuTe's aliases "_4" and "C<4>". So names are compared as lists of words, with numbers reduced to values.
static void split_words(const char *name, struct strmap *known, word_list *words) {
    for (const char *at = name; *at;) {
        size_t len = word_length(at);
        const char *word = at + (len > 1 && *at == '_' && char_is_digit(at[1]));
        size_t word_len = char_is_digit(*word) ? strspn(word, "0123456789") : len;
        if (len && !(len == strlen("const") && str_starts_with(at, "const")))
            vec_push(words, (int)strmap_number(known, word, word_len));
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

// The symbol's readable name, if it is an instance of the template. The cheap test spares most of the
// demangling.
static char *name_if_instance(const char *symbol, const char *template_name) {
    size_t first_len = word_length(template_name);
    if (!str_starts_with(template_name, "std::") && !str_starts_with(template_name, "operator") &&
        !memmem(symbol, strlen(symbol), template_name, first_len))
        return NULL;
    char *name = demangled(symbol, NAME_PLAIN);
    struct strbuf found = {0};
    add_template_name(&found, name);
    if (!str_equal(strbuf_text(&found), template_name)) {
        free(name);
        name = NULL;
    }
    strbuf_release(&found);
    return name;
}

// What --body asks for: a pattern, or one instantiation of the trace.
struct wish {
    struct regex *pattern;
    char *instance;
    struct strbuf template_name;
    bool is_class;
};

static bool is_candidate(const char *symbol, const void *context) {
    const struct wish *wish = context;
    if (wish->pattern)
        return name_matches(wish->pattern, symbol);
    char *name = name_if_instance(symbol, strbuf_text(&wish->template_name));
    bool found = name != NULL;
    free(name);
    return found;
}

// The bodies that one source has for a wish.
struct answer {
    struct listing listing;
    bool *lines;
    size_t distance; // from the wanted name; SIZE_MAX when there is no body
};

static void flag_function(bool *lines, const struct function *function) {
    memset(lines + function->first, true, function->end - function->first);
}

static void choose(struct answer *answer, const struct wish *wish) {
    const struct listing *listing = &answer->listing;
    const struct function *nearest = NULL;
    char *head = wish->instance ? without_parameters(wish->instance) : NULL;
    answer->lines = xcalloc(listing->lines.len + 1, sizeof *answer->lines);
    answer->distance = SIZE_MAX;
    for (size_t i = 0; i < listing->functions.len; i++) {
        const struct function *function = &listing->functions.items[i];
        char *name = head ? name_if_instance(function->name, strbuf_text(&wish->template_name)) : NULL;
        size_t apart = name ? distance(head, name) : SIZE_MAX;
        if (apart < answer->distance) {
            nearest = function;
            answer->distance = apart;
        } else if (!head && is_candidate(function->name, wish)) {
            flag_function(answer->lines, function);
            answer->distance = 0;
        }
        free(name);
    }
    if (nearest)
        flag_function(answer->lines, nearest);
    free(head);
}

static bool read_wish(const struct view *view, struct wish *wish, struct error *error) {
    int64_t number;
    if (!str_to_int(view->options->body, 1, INT32_MAX, &number))
        return (wish->pattern = regex_compile(view->options->body, error)) || error_prefix(error, "--body");
    struct trace trace = {0};
    bool ok = stage_ensure(view->dump, view->target, STAGE_TEMPLATES, error) &&
              trace_load(&trace, view->dump, view->target, error);
    const struct event *event =
        ok && (size_t)number <= trace.events.len ? &trace.events.items[number - 1] : NULL;
    if (event && (event_is_instantiation(event) || event->kind == EVENT_BODY)) {
        wish->instance = xstrdup(event->name);
        wish->is_class = event->kind == EVENT_CLASS;
        add_template_name(&wish->template_name, event->name);
    } else if (ok) {
        ok = error_set(error, "no instantiation has the number %d", (int)number);
    }
    trace_release(&trace);
    return ok;
}

static int print_answer(const struct view *view, const struct wish *wish, const struct answer *answer,
                        const char *source) {
    if (wish->instance)
        print(view->printer, STYLE_SOURCE, "// %s\n", wish->instance);
    print(view->printer, STYLE_FAINT, "// As %s has it.\n", source);
    if (answer->distance)
        print(view->printer, STYLE_WARNING,
              "// No body has that very name, which may use aliases; this is the one with the nearest.\n");
    json_t *lines = json_array();
    print_listing(view, &answer->listing, answer->lines, view->options->json_path ? lines : NULL);
    return view_finish(view,
                       json_pack("{ss ss ss sb so}", "stage", "templates", "arch", view->target->arch,
                                 "source", source, "exact", !answer->distance, "lines", lines),
                       0);
}

static int show_bodies(const struct view *view, const struct wish *wish) {
    struct answer device = {0}, clang = {0};
    if (view->target->files[STAGE_DEVICE])
        listing_load(&device.listing, view->dump, view->target, STAGE_DEVICE, NULL, NULL);
    choose(&device, wish);
    // In the device code a class is only its fields.
    struct error error = {"it may never be instantiated"};
    struct body_query query = {is_candidate, wish, wish->is_class ? wish->instance : NULL};
    if (device.distance || wish->is_class)
        bodies_load(&clang.listing, view->dump, view->target, &query, &error);
    choose(&clang, wish);
    int status = EXIT_NEGATIVE;
    if (clang.distance < device.distance || (clang.distance == 0 && wish->is_class))
        status = print_answer(view, wish, &clang, "libclang");
    else if (device.distance != SIZE_MAX)
        status = print_answer(view, wish, &device, "cicc");
    else
        cli_error("found no body for '%s' in the device code or with libclang: %s", view->options->body,
                  error.message);
    free(device.lines);
    free(clang.lines);
    listing_release(&device.listing);
    listing_release(&clang.listing);
    return status;
}

int view_template_body(const struct view *view) {
    struct wish wish = {0};
    struct error error;
    int status = read_wish(view, &wish, &error) ? show_bodies(view, &wish) : cli_error("%s", error.message);
    regex_free(wish.pattern);
    free(wish.instance);
    strbuf_release(&wish.template_name);
    return status;
}
