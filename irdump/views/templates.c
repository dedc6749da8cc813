// irdump show templates: the tree of instantiations, and the templates that cost the most.
#include "irdump/analysis/instances.h"
#include "irdump/views/view.h"

enum { LONGEST_SHOWN = 240, COSTLIEST_SHOWN = 8 };

struct cost {
    const char *name;
    int count;
    int64_t time;
};

static int costliest_first(const void *left, const void *right) {
    const struct cost *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time ? -1 : 1) : strcmp(a->name, b->name);
}

static void print_costliest(struct printer *printer, const struct instances *instances) {
    VEC(struct cost) costs = {0};
    struct strmap index = {0};
    struct arena names = {0};
    struct strbuf name = {0};
    for (size_t i = 0; i < instances->rows.len; i++) {
        const struct instance *row = &instances->rows.items[i];
        if (!event_is_instantiation(row->event))
            continue;
        strbuf_set_len(&name, 0);
        add_template_name(&name, row->event->name);
        size_t slot = strmap_number(&index, strbuf_text(&name), name.len);
        if (slot >= costs.len)
            vec_push(&costs, (struct cost){arena_copy(&names, strbuf_text(&name), name.len), 0, 0});
        costs.items[slot].count++;
        costs.items[slot].time += row->own_time;
    }
    vec_sort(&costs, costliest_first);
    print(printer, STYLE_HEADING, "%9s  %9s  %s\n", "own ms", "instances", "costliest templates");
    for (size_t i = 0; i < costs.len && i < COSTLIEST_SHOWN; i++)
        print(printer, STYLE_PLAIN, "%9.2f  %9d  %s\n", (double)costs.items[i].time / 1e3,
              costs.items[i].count, costs.items[i].name);
    strbuf_release(&name);
    arena_release(&names);
    strmap_release(&index);
    vec_release(&costs);
}

static const char *kind_name(const struct event *event) {
    return event->kind == EVENT_CLASS ? "class" : event->kind == EVENT_FUNCTION ? "function" : "within";
}

static void print_tree(const struct view *view, const struct instances *instances, json_t *rows) {
    struct strbuf name = {0};
    print(view->printer, STYLE_HEADING, "\n%9s  %9s  %s\n", "total ms", "number", "instantiation");
    for (size_t i = 0; i < instances->rows.len; i++) {
        const struct instance *row = &instances->rows.items[i];
        if (view->options->depth != UNSET && row->depth >= view->options->depth)
            continue;
        double milliseconds = (double)row->event->duration / 1e3;
        strbuf_set_len(&name, 0);
        add_shortened(&name, row->event->name, LONGEST_SHOWN);
        print(view->printer, STYLE_NUMBER, "%9.2f", milliseconds);
        print(view->printer, STYLE_FAINT, "  %9d  %*s%s ", row->number, 2 * row->depth, "",
              kind_name(row->event));
        print(view->printer, STYLE_PLAIN, "%s\n", name.data);
        if (view->options->json_path)
            json_array_append_new(rows,
                                  json_pack("{si si ss so sf}", "number", row->number, "depth", row->depth,
                                            "kind", kind_name(row->event), "name",
                                            cli_json_string(row->event->name), "milliseconds", milliseconds));
    }
    strbuf_release(&name);
}

int view_templates(const struct view *view) {
    struct trace trace = {0};
    struct error error;
    if (!stage_ensure(view->dump, view->target, STAGE_TEMPLATES, &error) ||
        !trace_load(&trace, view->dump, view->target, &error)) {
        trace_release(&trace);
        return cli_error("%s", error.message);
    }
    struct instances instances;
    instances_collect(&instances, &trace, &view->dump->sources, &view->options->filter);
    json_t *rows = json_array();
    int status = 0;
    if (instances.rows.len) {
        print_costliest(view->printer, &instances);
        print_tree(view, &instances, rows);
    } else if (view->options->filter.kernel) {
        status = report_no_match(view, "templates");
    } else {
        print(view->printer, STYLE_PLAIN, "Your code instantiates no templates.\n");
    }
    if (instances.hidden)
        print(view->printer, STYLE_FAINT, "... and %zu in system and library headers (--system)\n",
              instances.hidden);
    instances_release(&instances);
    trace_release(&trace);
    return view_finish(
        view,
        json_pack("{ss ss so}", "stage", "templates", "arch", view->target->arch, "instantiations", rows),
        status);
}
