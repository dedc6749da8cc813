// What the page shows of the compile itself: its steps, the pass slider and the flame graph.
#include "irdump/stages/passes.h"
#include "irdump/stages/trace.h"
#include "irdump/views/page_data.h"

enum { MOST_HELPERS = 40, FLAME_PARTS = 4000, LONGEST_FLAME_NAME = 400 };

typedef VEC(int) limit_list;

// The start, then evenly spread passes among those that changed a kernel, ending with the last of them.
static void choose_stops(const struct view *view, const struct pass_list *list, size_t count,
                         limit_list *stops) {
    limit_list marked = {0};
    for (size_t i = 0; i < list->passes.len; i++) {
        const struct pass *pass = &list->passes.items[i];
        if ((pass->changed || !list->has_marks) && !pass->is_machine &&
            target_find_kernel(view->target, pass->function) &&
            name_matches(view->options->filter.kernel, pass->function))
            vec_push(&marked, (int)i + 1);
    }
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
        strbuf_addf(page_item(page), "{\"pass\":[%d", limit);
        page_add_string(page, pass ? pass->name : "no optional passes");
        page_add_name(page, pass ? pass->function : "");
        strbuf_add_str(&page->json, "],");
        page_add_listing(page, &listing, lines);
        strbuf_add_char(&page->json, '}');
        free(lines);
    }
    listing_release(&listing);
}

static void add_snapshots(struct page *page, int count) {
    const struct view *view = page->view;
    struct pass_list list = {0};
    struct snapshots snapshots = {view->dump, view->target, &list, 0};
    limit_list stops = {0};
    struct error error;
    if (count && view->target->files[ARTIFACT_PASSES] &&
        pass_list_load(&list, view->dump, view->target, NULL))
        choose_stops(view, &list, (size_t)count, &stops);
    if (!snapshots_make(&snapshots, stops.items, stops.len, &error))
        cli_warning("the pass slider is incomplete: %s", error.message);
    strbuf_addf(page_item(page), "\"passCount\":%zu,\"caveat\":", list.passes.len);
    page_add_string(page, snapshots_caveat(view->dump, view->target));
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
    strbuf_add_str(page_item(page), "\"flames\":[");
    for (size_t i = 0; i < trace.events.len; i++) {
        const struct event *event = &trace.events.items[i];
        if (event->duration < total / FLAME_PARTS / (event_is_instantiation(event) ? 4 : 1))
            continue;
        strbuf_set_len(&name, 0);
        add_shortened(&name, readable_code(page->view->printer, event->name), LONGEST_FLAME_NAME);
        strbuf_addf(page_item(page), "[%d,%lld,%lld,", event->depth, (long long)event->start,
                    (long long)event->duration);
        page_add_string(page, (char[]){event->kind, '\0'});
        page_add_string(page, name.data);
        strbuf_add_char(&page->json, ']');
    }
    strbuf_add_char(&page->json, ']');
    strbuf_release(&name);
    trace_release(&trace);
}

void page_add_compile(struct page *page, const struct error *reasons, int stops) {
    const struct dump *dump = page->view->dump;
    strbuf_add_str(page_item(page), "\"steps\":[");
    for (const struct step *step = dump->steps.items; step < dump->steps.items + dump->steps.len; step++) {
        strbuf_add_char(page_item(page), '[');
        page_add_string(page, step->name);
        strbuf_addf(&page->json, ",%.3f,%s]", step->seconds, step->outcome == STEP_FAILED ? "true" : "false");
    }
    strbuf_add_str(&page->json, "],\"whyNoFlames\":");
    page_add_string(page, reasons[STAGE_TEMPLATES].message);
    add_snapshots(page, stops);
    add_flames(page);
}
