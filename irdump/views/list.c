// irdump list: every kernel with its architectures and resources, and whether a card can run it.
#include "irdump/analysis/cards.h"
#include "irdump/text/scan.h"
#include "irdump/views/scope.h"
#include "irdump/views/study.h"

struct row {
    const char *shown;
    const struct view *view;
    const struct kernel *kernel;
};

typedef VEC(struct row) row_list;

static int by_name_and_arch(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    int order = strcmp(a->shown, b->shown);
    order = order ? order : target_has_cubin(b->view->target) - target_has_cubin(a->view->target);
    order = order ? order : strverscmp(a->view->target->arch, b->view->target->arch);
    return order ? order : (a->view > b->view) - (a->view < b->view);
}

static void collect_rows(const struct scope *scope, row_list *rows) {
    for (const struct view *view = scope->views.items; view < scope->views.items + scope->views.len; view++)
        for (size_t i = 0; i < view->target->kernels.len; i++) {
            const struct kernel *kernel = &view->target->kernels.items[i];
            if (!kernel->skipped)
                vec_push(rows, (struct row){short_name(scope->printer, kernel->name), view, kernel});
        }
    vec_sort(rows, by_name_and_arch);
}

static const char *place_of(const struct scope *scope, const struct view *view) {
    return view->target->module.name ? view->target->module.name
           : scope->is_build         ? short_path(&view->dump->sources, 0)
                                     : "";
}

static void print_shared(struct printer *printer, const struct kernel *kernel) {
    char text[32] = "-";
    if (kernel->shared_bytes >= 0)
        snprintf(text, sizeof text, kernel->reserved_shared_bytes > 0 ? "%d+%d" : "%d", kernel->shared_bytes,
                 kernel->reserved_shared_bytes);
    print(printer, STYLE_PLAIN, "%11s", text);
}

static void print_rows(const struct scope *scope, const row_list *rows) {
    struct printer *printer = scope->printer;
    int width = 0;
    bool has_launches = false;
    for (size_t i = 0; i < rows->len; i++) {
        int len = (int)strlen(place_of(scope, rows->items[i].view));
        width = len > width ? len : width;
        has_launches |= rows->items[i].kernel->launch_threads > 0;
    }
    print(printer, STYLE_HEADING,
          "arch         registers   shared B  stack B  spill st/ld B%s  %-*s%skernel\n",
          has_launches ? "  launches  threads  dynamic B" : "", width,
          !width            ? ""
          : scope->is_build ? "file"
                            : "module",
          width ? "  " : "");
    for (const struct row *row = rows->items; row < rows->items + rows->len; row++) {
        print(printer, STYLE_PLAIN, "%-12s", row->view->target->arch);
        print_figure(printer, STYLE_PLAIN, 10, row->kernel->registers);
        print_shared(printer, row->kernel);
        print_figure(printer, STYLE_WARNING, 9, row->kernel->stack_bytes);
        print_figure(printer, STYLE_BAD, 8, row->kernel->spill_store_bytes);
        print_figure(printer, STYLE_BAD, 7, row->kernel->spill_load_bytes);
        if (has_launches) {
            print_figure(printer, STYLE_PLAIN, 10, row->kernel->launches);
            print_figure(printer, STYLE_PLAIN, 9, row->kernel->launch_threads);
            print_figure(printer, STYLE_PLAIN, 11, row->kernel->dynamic_shared_bytes);
        }
        print(printer, STYLE_FAINT, "  %-*s%s", width, place_of(scope, row->view), width ? "  " : "");
        print(printer, STYLE_PLAIN, "%s\n", row->shown);
    }
}

// The driver prefers a cubin to PTX, and the newest of either. The rows are one kernel's.
static const struct target *choose_for_card(const struct row *rows, size_t count, int capability) {
    const struct target *best = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct target *target = rows[i].view->target;
        if (card_runs(capability, target->arch) &&
            (!best || target_has_cubin(target) == target_has_cubin(best)))
            best = target;
    }
    return best;
}

static void print_verdict(struct printer *printer, const struct row *rows, size_t count,
                          const struct target *used) {
    print(printer, used ? STYLE_GOOD : STYLE_BAD, "%-4s %-12s ", used ? "yes" : "NO", used ? used->arch : "");
    print(printer, STYLE_PLAIN, "%s", rows->shown);
    for (size_t i = 0; !used && i < count; i++)
        if (!i || !str_equal(rows[i].view->target->arch, rows[i - 1].view->target->arch))
            print(printer, STYLE_FAINT, "%s%s", i ? ", " : "  has only ", rows[i].view->target->arch);
    print(printer, STYLE_PLAIN, "\n");
}

static size_t rows_of_one_kernel(const row_list *rows, size_t first) {
    size_t end = first + 1;
    while (end < rows->len && str_equal(rows->items[end].kernel->name, rows->items[first].kernel->name))
        end++;
    return end - first;
}

// Returns the exit status.
static int report_card(const struct scope *scope, const row_list *rows, json_t *report) {
    int capability = scope->options->card, total = 0, compiled = 0, lacking = 0;
    json_t *kernels = json_array();
    print(scope->printer, STYLE_HEADING, "runs from         kernel\n");
    for (size_t first = 0, count; first < rows->len; first += count, total++) {
        count = rows_of_one_kernel(rows, first);
        const struct target *used = choose_for_card(&rows->items[first], count, capability);
        print_verdict(scope->printer, &rows->items[first], count, used);
        lacking += !used;
        compiled += used && !target_has_cubin(used);
        json_array_append_new(kernels,
                              json_pack("{so so}", "name", cli_json_string(rows->items[first].kernel->name),
                                        "runs_from", cli_json_string(used ? used->arch : NULL)));
    }
    print(scope->printer, STYLE_HEADING, "\nA GPU of sm_%d runs %d of the %d kernels.\n", capability,
          total - lacking, total);
    if (compiled)
        print(scope->printer, STYLE_PLAIN,
              "For %d, the driver must compile PTX, and be as new as the toolkit that made it.\n", compiled);
    if (lacking)
        print(scope->printer, STYLE_PLAIN,
              "Launching another fails with \"no kernel image is available\". Build with "
              "-gencode=arch=compute_%d,code=sm_%d.\n",
              capability, capability);
    json_object_set_new(report, "gpu", json_pack("{si so}", "capability", capability, "kernels", kernels));
    return lacking ? EXIT_NEGATIVE : 0;
}

static void print_totals(const struct scope *scope, const row_list *rows) {
    size_t names = 0, in_cubins = 0;
    for (size_t first = 0; first < rows->len; first += rows_of_one_kernel(rows, first))
        names++;
    for (size_t i = 0; i < rows->len; i++)
        in_cubins += target_has_cubin(rows->items[i].view->target);
    print(scope->printer, STYLE_HEADING, "\n%zu kernel%s: %zu in cubins and %zu as PTX\n", names,
          names == 1 ? "" : "s", in_cubins, rows->len - in_cubins);
}

void print_kernel_list(const struct scope *scope) {
    row_list rows = {0};
    collect_rows(scope, &rows);
    print_rows(scope, &rows);
    print_totals(scope, &rows);
    vec_release(&rows);
}

int view_list(const struct scope *scope) {
    const struct options *options = scope->options;
    const struct request *request = &scope->dumps.items[0]->request;
    if (options->card && !dump_has_modules(scope->dumps.items[0]) && request->driver != DRIVER_CUBIN)
        return cli_error("--gpu is for built code, since only that shows which PTX was kept: name the object "
                         "or the library");
    row_list rows = {0};
    collect_rows(scope, &rows);
    json_t *kernels = json_array(), *report = json_pack("{so}", "kernels", kernels);
    for (size_t i = 0; options->json_path && i < rows.len; i++)
        json_array_append_new(kernels, kernel_report(rows.items[i].view, rows.items[i].kernel));
    int status = 0;
    if (!rows.len) {
        status = scope_report_no_match(scope);
    } else if (options->card) {
        status = report_card(scope, &rows, report);
    } else {
        print_rows(scope, &rows);
        print_totals(scope, &rows);
    }
    vec_release(&rows);
    return scope_finish(scope, report, scope->is_incomplete ? CLI_EXIT_ERROR : status);
}
