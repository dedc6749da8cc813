// irdump html: the dump as JSON inside a page that draws it. See page/data.js for the layout of the data.
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/embedded.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "irdump/stages/passes.h"
#include "irdump/stages/trace.h"
#include "irdump/text/scan.h"
#include "irdump/views/view.h"

extern const struct embedded_file page_files[];

enum {
    SLIDER_SECONDS = 20,
    FEWEST_STOPS = 3,
    MOST_STOPS = 40,
    MOST_HELPERS = 40,
    FLAME_PARTS = 4000,
    LONGEST_FLAME_NAME = 400
};

// Lines refer to shared tables, since snapshots repeat most of their lines and lines most of their origins.
struct page {
    const struct view *view;
    struct strbuf json, texts, origins;
    struct strmap text_index, origin_index;
};

// Written by hand: a tree of json_t for a million lines would take longer than all the rest. Escaping "<"
// keeps "</script>" and "<!--" in the user's text from meaning anything to the browser.
static void add_string(struct strbuf *out, const char *text) {
    struct strbuf safe = {0};
    safe_add_text(&safe, text, strlen(text));
    strbuf_add_char(out, '"');
    for (const char *at = strbuf_text(&safe); *at;) {
        size_t plain = strcspn(at, "\"\\<\t\n");
        strbuf_add(out, at, plain);
        if (*(at += plain))
            strbuf_addf(out, "\\u%04x", *at++);
    }
    strbuf_add_char(out, '"');
    strbuf_release(&safe);
}

// Separates the items of an array or object.
static struct strbuf *next_item(struct strbuf *out) {
    if (out->len && !strchr("[{:", out->data[out->len - 1]))
        strbuf_add_char(out, ',');
    return out;
}

static void add_name(struct page *page, const char *mangled) {
    add_string(next_item(&page->json), readable_code(page->view->printer, mangled));
}

static int text_id(struct page *page, const char *text) {
    int unused = (int)page->text_index.len, id = (int)strmap_number(&page->text_index, text, strlen(text));
    if (id == unused)
        add_string(next_item(&page->texts), readable_code(page->view->printer, text));
    return id;
}

// `ids` remembers the answers for this listing, as id + 2.
static int origin_id(struct page *page, const struct listing *listing, int origin, int *ids) {
    if (origin == NO_ORIGIN)
        return -1;
    if (!ids[origin]) {
        struct origin key = listing->origins.items[origin];
        key.caller = origin_id(page, listing, key.caller, ids);
        int unused = (int)page->origin_index.len,
            id = (int)strmap_number(&page->origin_index, &key, sizeof key);
        if (id == unused)
            strbuf_addf(next_item(&page->origins), "%d,%d,%d", key.file, key.line, key.caller);
        ids[origin] = id + 2;
    }
    return ids[origin] - 2;
}

static void add_listing(struct page *page, const struct listing *listing, const bool *lines) {
    struct strbuf *json = &page->json;
    int *ids = xcalloc(listing->origins.len + 1, sizeof *ids);
    size_t *rows_before = xcalloc(listing->lines.len + 1, sizeof *rows_before);
    strbuf_add_str(json, "\"lines\":[");
    for (size_t i = 0; i < listing->lines.len; i++) {
        const struct line *line = &listing->lines.items[i];
        rows_before[i + 1] = rows_before[i] + lines[i];
        if (lines[i])
            strbuf_addf(next_item(json), "%d,%d,%d,%d", text_id(page, line->text),
                        origin_id(page, listing, line->origin, ids), line->indent, line->address);
    }
    strbuf_add_str(json, "],\"functions\":[");
    for (size_t i = 0; i < listing->functions.len; i++) {
        const struct function *function = &listing->functions.items[i];
        if (rows_before[function->first] == rows_before[function->end])
            continue;
        strbuf_addf(next_item(json), "[%zu,%zu", rows_before[function->first], rows_before[function->end]);
        add_name(page, function->name);
        add_string(next_item(json), function->is_kernel ? function->name : "");
        strbuf_add_char(json, ']');
    }
    strbuf_add_char(json, ']');
    free(rows_before);
    free(ids);
}

static void add_stages(struct page *page, const struct error *reasons) {
    strbuf_add_str(next_item(&page->json), "\"stages\":{");
    for (enum artifact stage = 0; stage < STAGE_COUNT; stage++) {
        if (stage == STAGE_TEMPLATES)
            continue;
        struct listing listing = {0};
        struct error error = reasons[stage];
        bool *lines = *error.message ? NULL : view_load(page->view, stage, &listing, &error);
        strbuf_addf(next_item(&page->json), "\"%s\":{%s", artifact_names[stage], lines ? "" : "\"missing\":");
        if (lines)
            add_listing(page, &listing, lines);
        else
            add_string(&page->json, error.message);
        strbuf_add_char(&page->json, '}');
        free(lines);
        listing_release(&listing);
    }
    strbuf_add_char(&page->json, '}');
}

static int stop_count(const struct view *view) {
    if (view->options->snapshots != UNSET)
        return view->options->snapshots;
    double seconds = 0;
    for (size_t i = 0; i < view->dump->steps.len; i++) {
        const struct step *step = &view->dump->steps.items[i];
        if (step->output && str_ends_with(step->output, ".ptx") && step->seconds > seconds)
            seconds = step->seconds;
    }
    double fitting = seconds > 0 ? SLIDER_SECONDS / seconds : MOST_STOPS;
    return fitting < FEWEST_STOPS ? FEWEST_STOPS : fitting > MOST_STOPS ? MOST_STOPS : (int)fitting;
}

typedef VEC(int) limit_list;

// The start, then evenly spread passes among those that changed a kernel, ending with the last of them.
static void choose_stops(const struct view *view, const struct pass_list *list, limit_list *stops) {
    limit_list marked = {0};
    for (size_t i = 0; i < list->passes.len; i++) {
        const struct pass *pass = &list->passes.items[i];
        if ((pass->changed || !list->has_marks) && !pass->is_machine &&
            target_find_kernel(view->target, pass->function) &&
            name_matches(view->options->filter.kernel, pass->function))
            vec_push(&marked, (int)i + 1);
    }
    size_t count = (size_t)stop_count(view);
    count = count < marked.len + 1 ? count : marked.len + 1;
    for (size_t i = 0; i < count; i++)
        vec_push(stops, i && marked.len ? marked.items[i * marked.len / (count - 1) - 1] : 0);
    vec_release(&marked);
}

// Before inlining, a template library leaves thousands of one-line functions.
static void keep_only_kernels(const struct listing *listing, bool *lines) {
    size_t first = 0;
    for (size_t i = 0; i <= listing->functions.len; i++) {
        const struct function *function = i < listing->functions.len ? &listing->functions.items[i] : NULL;
        if (function && !function->is_kernel)
            continue;
        memset(lines + first, false, (function ? function->first : listing->lines.len) - first);
        first = function ? function->end : first;
    }
}

static void add_snapshot(struct page *page, struct snapshots *snapshots, int limit) {
    struct listing listing;
    if (snapshot_load(snapshots, limit, STAGE_NVVM, &listing, NULL)) {
        const struct pass *pass = limit ? &snapshots->list->passes.items[limit - 1] : NULL;
        bool *lines = select_lines(&listing, &page->view->options->filter);
        if (listing.functions.len > page->view->target->kernels.len + MOST_HELPERS)
            keep_only_kernels(&listing, lines);
        strbuf_addf(next_item(&page->json), "{\"pass\":[%d", limit);
        add_string(next_item(&page->json), pass ? pass->name : "no optional passes");
        add_name(page, pass ? pass->function : "");
        strbuf_add_str(&page->json, "],");
        add_listing(page, &listing, lines);
        strbuf_add_char(&page->json, '}');
        free(lines);
    }
    listing_release(&listing);
}

static void add_snapshots(struct page *page) {
    const struct view *view = page->view;
    struct pass_list list = {0};
    struct snapshots snapshots = {view->dump, view->target, &list, 0};
    limit_list stops = {0};
    struct error error;
    if (view->target->files[ARTIFACT_PASSES] && pass_list_load(&list, view->dump, view->target, NULL))
        choose_stops(view, &list, &stops);
    if (!snapshots_make(&snapshots, stops.items, stops.len, &error))
        cli_warning("the pass slider is incomplete: %s", error.message);
    strbuf_addf(next_item(&page->json), "\"passCount\":%zu,\"caveat\":", list.passes.len);
    add_string(&page->json, snapshots_caveat(view->dump, view->target));
    strbuf_add_str(&page->json, ",\"snapshots\":[");
    for (size_t i = 0; i < stops.len; i++)
        if (snapshot_exists(&snapshots, stops.items[i]))
            add_snapshot(page, &snapshots, stops.items[i]);
    strbuf_add_char(&page->json, ']');
    vec_release(&stops);
    pass_list_release(&list);
}

// Events too short to see even when zoomed in are left out.
static void add_flames(struct page *page) {
    struct trace trace = {0};
    struct strbuf name = {0};
    if (page->view->target->files[STAGE_TEMPLATES])
        trace_load(&trace, page->view->dump, page->view->target, NULL);
    int64_t total = 0;
    for (size_t i = 0; i < trace.events.len; i++)
        total += trace.events.items[i].depth == 0 ? trace.events.items[i].duration : 0;
    strbuf_add_str(next_item(&page->json), "\"flames\":[");
    for (size_t i = 0; i < trace.events.len; i++) {
        const struct event *event = &trace.events.items[i];
        if (event->duration < total / FLAME_PARTS / (event_is_instantiation(event) ? 4 : 1))
            continue;
        strbuf_set_len(&name, 0);
        add_shortened(&name, readable_code(page->view->printer, event->name), LONGEST_FLAME_NAME);
        strbuf_addf(next_item(&page->json), "[%d,%lld,%lld,", event->depth, (long long)event->start,
                    (long long)event->duration);
        add_string(&page->json, (char[]){event->kind, '\0'});
        add_string(next_item(&page->json), name.data);
        strbuf_add_char(&page->json, ']');
    }
    strbuf_add_char(&page->json, ']');
    strbuf_release(&name);
    trace_release(&trace);
}

static void add_kernels_and_steps(struct page *page) {
    const struct view *view = page->view;
    struct strbuf *json = &page->json;
    strbuf_add_str(next_item(json), "\"kernels\":[");
    for (size_t i = 0; i < view->target->kernels.len; i++) {
        const struct kernel *kernel = &view->target->kernels.items[i];
        if (!name_matches(view->options->filter.kernel, kernel->name))
            continue;
        strbuf_add_char(next_item(json), '[');
        add_string(json, kernel->name);
        add_name(page, kernel->name);
        strbuf_addf(json, ",%d,%d,%d,%d]", kernel->registers, kernel->shared_bytes, kernel->stack_bytes,
                    kernel->spill_store_bytes);
    }
    strbuf_add_str(json, "],\"steps\":[");
    for (size_t i = 0; i < view->dump->steps.len; i++) {
        const struct step *step = &view->dump->steps.items[i];
        strbuf_add_char(next_item(json), '[');
        add_string(json, step->name);
        strbuf_addf(json, ",%.3f,%s]", step->seconds, step->outcome == STEP_FAILED ? "true" : "false");
    }
    strbuf_add_char(json, ']');
}

static void add_files(struct page *page) {
    struct sources *sources = &page->view->dump->sources;
    strbuf_add_str(next_item(&page->json), "\"files\":[");
    for (int i = 0; i < (int)sources->files.len; i++) {
        strbuf_addf(next_item(&page->json), "[%s,", sources_file(sources, i)->own ? "true" : "false");
        add_string(&page->json, short_path(sources, i));
        strbuf_add_str(&page->json, ",[");
        const char *text;
        for (int line = 1; (text = sources_line(sources, i, line)); line++)
            add_string(next_item(&page->json), text);
        strbuf_add_str(&page->json, "]]");
    }
    strbuf_add_char(&page->json, ']');
}

static void add_data(struct page *page, const struct error *reasons) {
    const struct view *view = page->view;
    struct strbuf *json = &page->json;
    strbuf_add_str(json, "{\"about\":[");
    add_string(json, path_basename(view->dump->request.source));
    add_string(next_item(json), view->target->arch);
    add_string(next_item(json), view->dump->toolchain);
    add_string(next_item(json), reasons[STAGE_TEMPLATES].message);
    strbuf_add_char(json, ']');
    add_kernels_and_steps(page);
    add_stages(page, reasons);
    add_snapshots(page);
    add_flames(page);
    add_files(page);
    strbuf_addf(json, ",\"origins\":[%s],\"texts\":[%s]}", strbuf_text(&page->origins),
                strbuf_text(&page->texts));
}

// Replaces each {{NAME}} in the template with that file of page/, or with the data.
static void assemble(const struct page *page, struct strbuf *html) {
    const char *text = embedded_find(page_files, "page.html");
    for (const char *hole; (hole = strstr(text, "{{")); text = skip_past(hole, "}}")) {
        char *name = xmemdup(hole + 2, strcspn(hole + 2, "}"));
        strbuf_add(html, text, (size_t)(hole - text));
        strbuf_add_str(html, str_equal(name, "data") ? page->json.data : embedded_find(page_files, name));
        free(name);
    }
    strbuf_add_str(html, text);
}

static bool write_page(const struct view *view, const struct strbuf *html, struct error *error) {
    const char *given = view->options->page_path;
    char *path = given ? xstrdup(given) : xformat("%s.html", path_basename(view->dump->request.source));
    bool ok = view_guard_inputs(view, error) && claim_output(path, "the page", error) &&
              output_write(path, html->data, html->len, error);
    char size[16];
    if (ok)
        print(view->printer, STYLE_PLAIN, "%s (%s)\n", path, format_size(size, (int64_t)html->len));
    free(path);
    return ok;
}

int view_html(const struct view *view) {
    bool any_kernel = !view->options->filter.kernel;
    for (size_t i = 0; i < view->target->kernels.len; i++)
        any_kernel |= name_matches(view->options->filter.kernel, view->target->kernels.items[i].name);
    if (!any_kernel)
        return report_no_match(view, "the page");
    struct error reasons[ARTIFACT_COUNT], error;
    stages_ensure_all(view->dump, view->target, reasons);
    struct page page = {.view = view};
    struct strbuf html = {0};
    add_data(&page, reasons);
    assemble(&page, &html);
    bool ok = write_page(view, &html, &error);
    strbuf_release(&html);
    strbuf_release(&page.json);
    strbuf_release(&page.texts);
    strbuf_release(&page.origins);
    strmap_release(&page.text_index);
    strmap_release(&page.origin_index);
    return ok ? 0 : cli_error("%s", error.message);
}
