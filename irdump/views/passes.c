// irdump passes: the list, a snapshot, or what one pass changed.
#include "common/base/alloc.h"
#include "irdump/analysis/pass_search.h"
#include "irdump/views/pass_view.h"

static const struct pass *pass_at(const struct pass_view *passes, int number) {
    return &passes->snapshots.list->passes.items[number - 1];
}

static json_t *pass_to_json(const struct pass *pass, int number) {
    return json_pack("{si so so sb so so}", "number", number, "name", cli_json_string(pass->name), "function",
                     cli_json_string(*pass->function ? pass->function : NULL), "machine", pass->is_machine,
                     "size", pass->size < 0 ? json_null() : json_integer(pass->size), "live_registers",
                     pass->live_registers < 0 ? json_null() : json_integer(pass->live_registers));
}

void passes_name(struct pass_view *passes, int number) {
    struct printer *printer = passes->view->printer;
    const struct pass *pass = pass_at(passes, number);
    print(printer, STYLE_HEADING, "pass %d, %s, on ", number, pass->name);
    print_name(printer, STYLE_HEADING, *pass->function ? pass->function : "the module", NAME_BRIEF);
    print(printer, STYLE_PLAIN, "\n");
    json_object_set_new(passes->report, "pass", pass_to_json(pass, number));
}

static void print_row(struct printer *printer, const struct pass *pass, int number, bool changed) {
    enum style style = changed ? STYLE_PLAIN : STYLE_FAINT;
    print(printer, style, "%6d ", number);
    print(printer, STYLE_WARNING, changed ? "*" : " ");
    if (pass->size >= 0)
        print(printer, style, " %6d %5d", pass->size, pass->live_registers);
    else
        print(printer, style, "%13s", "");
    print(printer, style, "  %-44s  %s\n", pass->name,
          *pass->function ? readable_code(printer, pass->function) : "(module)");
}

static bool concerns_kernel(struct strmap *verdicts, const struct regex *kernel, const char *function) {
    int *verdict = strmap_at(verdicts, function, strlen(function));
    if (*verdict < 0)
        *verdict = !*function || name_matches(kernel, function);
    return *verdict;
}

static void print_list(struct pass_view *passes, const bool *changed) {
    const struct options *options = passes->view->options;
    struct printer *printer = passes->view->printer;
    struct strmap verdicts = {0};
    json_t *rows = json_array();
    int listed = 0, marked = 0;
    print(printer, STYLE_HEADING, "%6s   %6s %5s  %-44s  %s\n", "pass", "size", "live", "name", "function");
    for (int number = passes->first + 1; number <= passes->last; number++) {
        const struct pass *pass = pass_at(passes, number);
        bool is_marked = changed[number - 1];
        if (!(is_marked && options->exact) &&
            !concerns_kernel(&verdicts, options->filter.kernel, pass->function))
            continue;
        listed++;
        marked += is_marked;
        if (options->changed && !is_marked)
            continue;
        print_row(printer, pass, number, is_marked);
        if (options->json_path) {
            json_t *row = pass_to_json(pass, number);
            json_object_set_new(row, "changed", json_boolean(is_marked));
            json_array_append_new(rows, row);
        }
    }
    bool estimated = !options->exact && passes->view->dump->request.driver != DRIVER_CLANG;
    if (estimated && !passes->snapshots.list->has_marks)
        print(printer, STYLE_WARNING,
              "\n%d passes; %s does not report what each did, so only --exact can mark them\n", listed,
              passes->view->dump->toolchain);
    else
        print(printer, STYLE_PLAIN, "\n%d passes; the %d marked * changed %s\n", listed, marked,
              estimated ? "the size or the live registers (--exact compares the code itself)" : "the code");
    json_object_set_new(passes->report, "passes", rows);
    json_object_set_new(passes->report, "estimated", json_boolean(estimated));
    strmap_release(&verdicts);
}

static int list_passes(struct pass_view *passes) {
    const struct options *options = passes->view->options;
    const struct pass_list *list = passes->snapshots.list;
    bool *changed = xcalloc(list->passes.len, sizeof *changed);
    for (size_t i = 0; !options->exact && i < list->passes.len; i++)
        changed[i] = list->has_marks && list->passes.items[i].changed;
    struct error error;
    bool ok = !options->exact || find_changing_passes(&passes->snapshots, options->filter.kernel,
                                                      passes->first, passes->last, changed, &error);
    if (ok)
        print_list(passes, changed);
    free(changed);
    return ok ? 0 : cli_error("%s", error.message);
}

static int show_snapshot(struct pass_view *passes, int number) {
    const struct view *view = passes->view;
    bool is_machine = number > 0 && pass_at(passes, number)->is_machine;
    enum artifact stage = view->options->stage != UNSET ? view->options->stage
                          : is_machine                  ? STAGE_PTX
                                                        : STAGE_NVVM;
    struct listing listing;
    struct error error;
    int status = snapshot_load(&passes->snapshots, number, stage, &listing, &error)
                     ? 0
                     : cli_error("%s", error.message);
    if (!status) {
        print(view->printer, STYLE_HEADING, number ? "After " : "Before any optional pass\n");
        if (number)
            passes_name(passes, number);
        bool *lines = select_lines(&listing, &view->options->filter);
        json_t *json_lines = json_array();
        if (!print_listing(view, &listing, lines, view->options->json_path ? json_lines : NULL))
            status = report_no_match(view, "this snapshot");
        json_object_set_new(passes->report, "lines", json_lines);
        free(lines);
    }
    listing_release(&listing);
    return status;
}

static bool diff_stage(struct pass_view *passes, int number, enum artifact stage, bool *differs,
                       struct error *error) {
    const struct view *view = passes->view;
    struct listing before = {0}, after = {0};
    bool ok = snapshots_make(&passes->snapshots, (int[]){number - 1, number}, 2, error) &&
              snapshot_load(&passes->snapshots, number - 1, stage, &before, error) &&
              snapshot_load(&passes->snapshots, number, stage, &after, error);
    if (ok) {
        bool *before_lines = select_lines(&before, &view->options->filter);
        bool *after_lines = select_lines(&after, &view->options->filter);
        struct comparison comparison;
        comparison_make(&comparison, &before, before_lines, &after, after_lines);
        *differs = comparison.added || comparison.removed;
        if (*differs)
            print(view->printer, STYLE_PLAIN, "%s: %zu lines removed, %zu added\n", artifact_names[stage],
                  comparison.removed, comparison.added);
        else
            print(view->printer, STYLE_PLAIN, "%s: no change\n", artifact_names[stage]);
        json_object_set_new(passes->report, "stage", json_string(artifact_names[stage]));
        json_object_set_new(passes->report, "functions", print_comparison(view, &comparison));
        comparison_release(&comparison);
        free(before_lines);
        free(after_lines);
    }
    listing_release(&before);
    listing_release(&after);
    return ok;
}

int passes_diff(struct pass_view *passes, int number, int stage) {
    struct error error;
    bool differs = false;
    bool ok = diff_stage(passes, number, stage == UNSET ? STAGE_NVVM : stage, &differs, &error) &&
              (differs || stage != UNSET || diff_stage(passes, number, STAGE_PTX, &differs, &error));
    return ok ? 0 : cli_error("%s", error.message);
}

static bool kernel_is_known(const struct pass_view *passes) {
    const struct pass_list *list = passes->snapshots.list;
    for (size_t i = list->passes.len; i-- > 0;)
        if (name_matches(passes->view->options->filter.kernel, list->passes.items[i].function))
            return true;
    return false;
}

static int run(struct pass_view *passes) {
    const struct options *options = passes->view->options;
    int count = (int)passes->snapshots.list->passes.len;
    if (options->at > count || options->diff_at > count || options->last_pass > count)
        return cli_error("there are only %d passes", count);
    if (!kernel_is_known(passes))
        return report_no_match(passes->view, "the passes");
    passes->first = options->first_pass == UNSET ? 0 : options->first_pass;
    passes->last = options->last_pass == UNSET ? count : options->last_pass;
    const char *caveat = snapshots_caveat(passes->view->dump, passes->view->target);
    print(passes->view->printer, STYLE_FAINT, "%s\n\n", caveat);
    json_object_set_new(passes->report, "snapshot_meaning", json_string(caveat));
    if (options->find || options->test)
        return options->find ? passes_find(passes) : passes_test(passes);
    if (options->at != UNSET)
        return show_snapshot(passes, options->at);
    if (options->diff_at == UNSET)
        return list_passes(passes);
    passes_name(passes, options->diff_at);
    return passes_diff(passes, options->diff_at, options->stage);
}

int view_passes(const struct view *view) {
    struct pass_list list = {0};
    struct pass_view passes = {.view = view,
                               .snapshots = {view->dump, view->target, &list, 0},
                               .report = json_pack("{ss}", "arch", view->target->arch)};
    struct error error;
    bool ok = stage_ensure(view->dump, view->target, ARTIFACT_PASSES, &error) &&
              pass_list_load(&list, view->dump, view->target, &error);
    int status = ok ? run(&passes) : cli_error("%s", error.message);
    json_object_set_new(passes.report, "pass_count", json_integer((json_int_t)list.passes.len));
    json_object_set_new(passes.report, "compiles", json_integer(passes.snapshots.compiles));
    pass_list_release(&list);
    return view_finish(view, passes.report, status);
}
