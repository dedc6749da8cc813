// irdump diff: the change in each kernel's resources and instruction mix, then in the lines of a stage.
#include "common/base/alloc.h"
#include "irdump/analysis/instances.h"
#include "irdump/analysis/mix.h"
#include "irdump/views/scope.h"

// A stage of both dumps, compared.
struct compared {
    struct listing listings[2];
    bool *lines[2];
    struct comparison comparison;
};

static int by_text(const void *left, const void *right) {
    return strcmp(((const struct line *)left)->text, ((const struct line *)right)->text);
}

// The names alone, sorted: times and order differ from run to run.
static bool *load_instantiations(const struct view *view, struct listing *listing, struct error *error) {
    *listing = (struct listing){.stage = STAGE_II, .sources = &view->dump->sources};
    struct trace trace = {0};
    bool ok = stage_ensure(view->dump, view->target, STAGE_TEMPLATES, error) &&
              trace_load(&trace, view->dump, view->target, error);
    struct instances instances;
    instances_collect(&instances, &trace, listing->sources, &view->options->filter);
    for (size_t i = 0; i < instances.rows.len; i++) {
        const struct event *event = instances.rows.items[i].event;
        if (event_is_instantiation(event))
            listing_add_line(listing, arena_copy(&listing->arena, event->name, strlen(event->name)),
                             LINE_CODE, NO_ORIGIN);
    }
    vec_sort(&listing->lines, by_text);
    instances_release(&instances);
    trace_release(&trace);
    return ok ? select_lines(listing, &(struct filter){.system = true}) : NULL;
}

// Kernels move between a library's modules from build to build, so all the modules make one listing.
static bool *load_side(const struct scope *scope, enum artifact stage, struct listing *listing,
                       struct error *error) {
    if (stage == STAGE_TEMPLATES)
        return load_instantiations(scope->views.items, listing, error);
    if (scope->views.len == 1)
        return view_load(scope->views.items, stage, listing, error);
    *listing = (struct listing){.stage = stage, .sources = &scope->dumps.items[0]->sources};
    struct progress progress;
    progress_init(&progress, stderr);
    bool ok = true;
    for (size_t i = 0; ok && i < scope->views.len; i++) {
        struct listing part;
        scope_prepare(scope, i, 1U << stage, &progress);
        ok = stage_load(&part, scope->views.items[i].dump, scope->views.items[i].target, stage, NULL, error);
        listing_append(listing, &part);
    }
    return ok ? select_lines(listing, &scope->options->filter) : NULL;
}

static bool compare_stage(struct compared *compared, const struct scope *const scopes[2], enum artifact stage,
                          struct error *error) {
    for (int side = 0; side < 2; side++) {
        compared->lines[side] = load_side(scopes[side], stage, &compared->listings[side], error);
        if (!compared->lines[side])
            return false;
    }
    comparison_make(&compared->comparison, &compared->listings[0], compared->lines[0], &compared->listings[1],
                    compared->lines[1]);
    return true;
}

static void release_compared(struct compared *compared) {
    comparison_release(&compared->comparison);
    for (int side = 0; side < 2; side++) {
        listing_release(&compared->listings[side]);
        free(compared->lines[side]);
    }
}

static void report_change(struct printer *printer, json_t *changes, const char *name, int before, int after) {
    if (before == after || before < 0 || after < 0)
        return;
    print(printer, STYLE_PLAIN, "  %-20s %7d -> %-7d ", name, before, after);
    print(printer, after > before ? STYLE_BAD : STYLE_GOOD, "%+d\n", after - before);
    json_object_set_new(changes, name + strspn(name, " "), json_pack("[ii]", before, after));
}

static void report_resources(struct printer *printer, json_t *changes, const struct kernel *a,
                             const struct kernel *b) {
    if (!a || !b)
        return;
    report_change(printer, changes, "registers", a->registers, b->registers);
    report_change(printer, changes, "shared_bytes", a->shared_bytes, b->shared_bytes);
    report_change(printer, changes, "stack_bytes", a->stack_bytes, b->stack_bytes);
    report_change(printer, changes, "spill_store_bytes", a->spill_store_bytes, b->spill_store_bytes);
    report_change(printer, changes, "spill_load_bytes", a->spill_load_bytes, b->spill_load_bytes);
}

static json_t *report_kernel(const struct view *const views[2], const struct comparison *code,
                             const struct section *section) {
    struct printer *printer = views[0]->printer;
    json_t *changes = json_object();
    print_name(printer, STYLE_HEADING, (section->a ? section->a : section->b)->name, NAME_BRIEF);
    if (section->a && section->b) {
        if (strcmp(section->a->name, section->b->name) != 0) {
            print(printer, STYLE_PLAIN, " -> ");
            print_name(printer, STYLE_HEADING, section->b->name, NAME_BRIEF);
        }
        print(printer, STYLE_PLAIN, "\n");
        report_resources(printer, changes, section->a->kernel, section->b->kernel);
        struct mix a, b;
        mix_count(&a, code->a, section->a);
        mix_count(&b, code->b, section->b);
        report_change(printer, changes, "instructions", a.total, b.total);
        for (int i = 0; i < CLASS_COUNT; i++) {
            char *name = xformat("  %s", class_names[i]);
            report_change(printer, changes, name, a.classes[i], b.classes[i]);
            free(name);
        }
        if (!json_object_size(changes))
            print(printer, STYLE_FAINT, "  same resources and instruction mix\n");
        mix_release(&a);
        mix_release(&b);
    } else {
        print(printer, STYLE_PLAIN, "\n  only in %s\n", views[section->b != NULL]->dump->name);
    }
    return json_pack("{so so so}", "a", cli_json_string(section->a ? section->a->name : NULL), "b",
                     cli_json_string(section->b ? section->b->name : NULL), "changes", changes);
}

static json_t *report_kernels(const struct view *const views[2], const struct comparison *code) {
    json_t *kernels = json_array();
    for (size_t i = 0; i < code->sections.len; i++) {
        const struct section *section = &code->sections.items[i];
        if ((section->a && section->a->is_kernel) || (section->b && section->b->is_kernel))
            json_array_append_new(kernels, report_kernel(views, code, section));
    }
    return kernels;
}

static int report(const struct view *const views[2], enum artifact stage, const struct comparison *code,
                  const struct comparison *lines) {
    struct printer *printer = views[0]->printer;
    dump_stop_using(views[0]->dump); // a pager may stay open for long
    dump_stop_using(views[1]->dump);
    for (int side = 0; side < 2; side++)
        print(printer, STYLE_HEADING, "%s %s (%s, %s)\n", side ? "+++" : "---", views[side]->dump->name,
              views[side]->target->arch, views[side]->dump->toolchain);
    json_t *kernels = report_kernels(views, code);
    bool differs = lines->added || lines->removed;
    if (differs)
        print(printer, STYLE_HEADING, "\n%s: %zu lines removed, %zu added\n", artifact_names[stage],
              lines->removed, lines->added);
    else
        print(printer, STYLE_HEADING, "\n%s: the same, apart from numbering\n", artifact_names[stage]);
    json_t *sections = print_comparison(views[0], lines);
    return view_finish(views[0],
                       json_pack("{ss sb sI sI so so?}", "stage", artifact_names[stage], "same", !differs,
                                 "removed", (json_int_t)lines->removed, "added", (json_int_t)lines->added,
                                 "kernels", kernels, "functions", sections),
                       differs ? EXIT_NEGATIVE : 0);
}

static bool selects_nothing(const struct compared *compared) {
    for (int side = 0; side < 2; side++)
        if (memchr(compared->lines[side], true, compared->listings[side].lines.len))
            return false;
    return true;
}

int view_diff(const struct scope *first, const struct scope *second) {
    if (!first->views.len || !second->views.len) {
        scope_report_no_match(first->views.len ? second : first);
        return CLI_EXIT_ERROR;
    }
    const struct scope *const scopes[] = {first, second};
    const struct view *a = first->views.items, *b = second->views.items, *const views[] = {a, b};
    const struct options *options = a->options;
    struct error error;
    bool has_sass = stage_ensure(a->dump, a->target, STAGE_SASS, &error) &&
                    stage_ensure(b->dump, b->target, STAGE_SASS, &error);
    if (!has_sass && options->stage == UNSET)
        cli_warning("%s; comparing PTX", error.message);
    enum artifact code_stage = has_sass ? STAGE_SASS : STAGE_PTX;
    enum artifact stage = options->stage == UNSET ? code_stage : (enum artifact)options->stage;
    struct compared code = {0}, other = {0};
    // An early stage can be compared even when a compile failed and left no instructions to count.
    bool has_code = compare_stage(&code, scopes, code_stage, &error);
    const struct compared *chosen = stage == code_stage ? &code : &other;
    int status = CLI_EXIT_ERROR;
    if (!(stage == code_stage ? has_code : compare_stage(&other, scopes, stage, &error)))
        cli_error("%s", error.message);
    else if ((options->filter.kernel || options->filter.first_line) && selects_nothing(chosen))
        report_no_match(a, artifact_names[stage]);
    else
        status = report(views, stage, &code.comparison, &chosen->comparison);
    release_compared(&code);
    release_compared(&other);
    return status;
}
