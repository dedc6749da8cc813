// irdump html: the dump as JSON inside a page that draws it.
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/embedded.h"
#include "common/base/output.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "irdump/text/scan.h"
#include "irdump/text/short_names.h"
#include "irdump/views/page_data.h"

extern const struct embedded_file page_files[];

enum { PAGE_SECONDS = 15, FEWEST_STOPS = 3, MOST_STOPS = 40, MOST_MODULES = 200, SIDEBAR_NAME_ROOM = 70 };

// What to make for the page, beside what the dump has.
struct plan {
    unsigned artifacts;
    int stops;
};

static bool affords(double *seconds_left, double seconds) {
    bool fits = seconds <= *seconds_left;
    *seconds_left -= fits ? seconds : 0;
    return fits;
}

// The IR and the flame graph are always made, and the other compiles if they fit in PAGE_SECONDS. That is
// reckoned from the first compile and not by the clock, so that a dump gives the same page every time.
static struct plan plan_page(const struct view *view) {
    const double seconds_per_ptx_byte = 3e-5,
                 seconds_per_pair_of_kernels = 2e-5; // of printing MIR, and sizes
    const struct options *options = view->options;
    double compile = 0, ptx_bytes = 0, kernels = (double)view->target->kernels.len;
    for (const struct step *step = view->dump->steps.items;
         step < view->dump->steps.items + view->dump->steps.len; step++)
        if (step->output && str_ends_with(step->output, ".ptx") && step->seconds >= compile) {
            compile = step->seconds;
            ptx_bytes = (double)step->bytes;
        }
    double left = options->all ? INFINITY : PAGE_SECONDS - view->dump->seconds - compile,
           cores = usable_cores();
    struct plan plan = {~0U, options->snapshots};
    if (!affords(&left, compile + ptx_bytes * seconds_per_ptx_byte))
        plan.artifacts &= ~(1U << STAGE_MIR);
    if (!view->target->files[STAGE_HOST] && !affords(&left, compile * 1.5))
        plan.artifacts &= ~(1U << STAGE_HOST | 1U << ARTIFACT_HOST_II);
    if (plan.stops == UNSET) {
        double fitting =
            (left - compile - kernels * kernels * seconds_per_pair_of_kernels) * cores / (2 * compile + 1e-3);
        plan.stops = fitting < FEWEST_STOPS ? 0 : fitting > MOST_STOPS ? MOST_STOPS : (int)fitting;
    }
    if (!plan.stops)
        plan.artifacts &= ~(1U << ARTIFACT_PASSES);
    return plan;
}

static void make_stages(const struct view *view, struct plan plan, struct error *reasons) {
    struct target *target = view->target;
    stages_ensure(view->dump, &target, 1, plan.artifacts, reasons);
    for (enum artifact stage = 0; stage < STAGE_COUNT; stage++)
        if (!(plan.artifacts >> stage & 1) && !target->files[stage] && !target->missing[stage])
            error_set(&reasons[stage], "it takes another long compile, which `irdump html --all` runs");
}

// A name for each kernel of each view. One kernel may be in several modules.
static void name_kernels(const struct scope *scope, struct strlist *names) {
    struct strlist distinct = {0}, shortened = {0};
    struct strmap numbers = {.borrows_keys = true};
    VEC(size_t) order = {0};
    for (const struct view *view = scope->views.items; view < scope->views.items + scope->views.len; view++)
        for (size_t i = 0; i < view->target->kernels.len; i++) {
            const struct kernel *kernel = &view->target->kernels.items[i];
            if (kernel->skipped)
                continue;
            vec_push(&order, strmap_number(&numbers, kernel->name, strlen(kernel->name)));
            if (vec_last(&order) == distinct.len)
                strlist_add(&distinct, kernel->name);
        }
    short_names_make(&distinct, SIDEBAR_NAME_ROOM, &shortened);
    for (size_t i = 0; i < order.len; i++)
        strlist_add(names, shortened.items[order.items[i]]);
    vec_release(&order);
    strmap_release(&numbers);
    strlist_release(&distinct);
    strlist_release(&shortened);
}

static void add_about(struct page *page) {
    const struct view *view = page->view;
    strbuf_add_str(&page->json, "{\"about\":[");
    page_add_string(page, path_basename(view->dump->request.source));
    page_add_string(page, view->target->arch);
    page_add_string(page, view->dump->toolchain);
    strbuf_add_str(&page->json, "],\"reasons\":[");
    for (size_t i = 0; view->profile && i < view->profile->reasons.len; i++)
        page_add_string(page, view->profile->reasons.items[i]);
    strbuf_add_char(&page->json, ']');
}

static void add_data(struct page *page, const struct scope *scope, const struct strlist *names) {
    char *const *next_name = names->items;
    struct error reasons[ARTIFACT_COUNT];
    struct progress progress;
    progress_init(&progress, stderr);
    struct plan plan = plan_page(page->view);
    add_about(page);
    strbuf_add_str(page_item(page), "\"modules\":[");
    for (size_t i = 0; i < scope->views.len; i++) {
        page->view = &scope->views.items[i];
        scope_prepare(scope, i, ~0U, &progress);
        make_stages(page->view, plan, reasons);
        page_add_module(page, reasons, &next_name);
    }
    strbuf_add_char(&page->json, ']');
    page_add_compile(page, reasons, plan.stops);
    page_add_tables(page);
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
    bool ok = guard_inputs(view->options, view->dump, error) && claim_output(path, "the page", error) &&
              output_write(path, html->data, html->len, error);
    char size[16];
    if (ok)
        print(view->printer, STYLE_PLAIN, "%s (%s)\n", path, format_size(size, (int64_t)html->len));
    free(path);
    return ok;
}

int view_html(const struct scope *scope) {
    if (scope->views.len > MOST_MODULES)
        return cli_error("a page holds at most %d modules, not %zu: choose with --kernel or --module",
                         MOST_MODULES, scope->views.len);
    struct strlist names = {0};
    name_kernels(scope, &names);
    if (!scope->views.len || (!names.len && scope->options->filter.kernel))
        return scope_report_no_match(scope);
    struct page page = {.view = scope->views.items};
    struct strbuf html = {0};
    struct error error;
    add_data(&page, scope, &names);
    assemble(&page, &html);
    bool ok = scope_check_profile(scope, &error) && write_page(page.view, &html, &error);
    strbuf_release(&html);
    strlist_release(&names);
    page_release(&page);
    return ok ? 0 : cli_error("%s", error.message);
}
