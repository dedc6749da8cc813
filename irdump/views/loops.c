// irdump loops: each kernel's nest of loops, and what each loop does.
#include "irdump/text/scan.h"
#include "irdump/views/scope.h"
#include "irdump/views/study.h"

static void print_loop_heading(const struct view *view, const struct flow *flow, int index) {
    const struct loop *loop = &flow->loops.items[index];
    struct printer *printer = view->printer;
    int copies = 1;
    while (index + copies < (int)flow->loops.len && loop_repeats_wait(flow, index + copies))
        copies++;
    struct sources *sources = flow->listing->sources;
    const struct origin *place = listing_place(flow->listing, loop->origin);
    const char *text = place ? sources_line(sources, place->file, place->line) : NULL;
    print(printer, loop->waits ? STYLE_FAINT : STYLE_HEADING, "%*s%s", 4 * loop->depth - 2, "",
          loop_title(loop));
    if (place)
        print(printer, STYLE_PLAIN, " at %s:%d", short_path(sources, place->file), place->line);
    if (copies > 1)
        print(printer, STYLE_FAINT, " (%d copies)", copies);
    else if (loop_address(flow, loop) >= 0)
        print(printer, STYLE_FAINT, " (%04x)", loop_address(flow, loop));
    print(printer, STYLE_SOURCE, "%s%s\n", text ? "  " : "", text ? scan_blanks(text) : "");
}

static json_t *report_samples(const struct view *view, const struct flow *flow, const struct sample *sums,
                              int loop, struct printer *printer) {
    struct sample whole = sums[0], own = sums[loop + 1];
    if (!whole.count)
        return json_null();
    struct strbuf stalls = {0};
    describe_stalls(view->profile, &own, &stalls);
    double share = (double)own.count / (double)whole.count;
    print(printer, STYLE_PLAIN, "%*ssamples       %.1f%% of the kernel's%s%s\n",
          4 * flow->loops.items[loop].depth, "", 100 * share, stalls.len ? ": " : "", strbuf_text(&stalls));
    strbuf_release(&stalls);
    json_t *reasons = json_object();
    for (size_t i = 0; i < view->profile->reasons.len; i++)
        if (own.stalls[i])
            json_object_set_new(reasons, view->profile->reasons.items[i],
                                json_integer((json_int_t)own.stalls[i]));
    return json_pack("{sI sf so}", "count", (json_int_t)own.count, "fraction", share, "stalls", reasons);
}

static json_t *optional_number(int value, bool is_known) {
    return is_known ? json_integer(value) : json_null();
}

static json_t *report_loop(const struct view *view, const struct flow *flow, const struct sample *sums,
                           int index) {
    const struct loop *loop = &flow->loops.items[index];
    const struct origin *place = listing_place(flow->listing, loop->origin);
    struct printer nowhere = {.silent = true}, *printer = loop->waits ? &nowhere : view->printer;
    if (!loop_repeats_wait(flow, index))
        print_loop_heading(view, flow, index);
    json_t *mix = report_mix(printer, &loop->mix, flow->listing->stage, 4 * loop->depth, GROUP_LOADS);
    if (loop->mix.peak_live)
        print(printer, STYLE_PLAIN, "%*slive          %d register%s at the peak\n", 4 * loop->depth, "",
              loop->mix.peak_live, loop->mix.peak_live == 1 ? "" : "s");
    json_t *samples = report_samples(view, flow, sums, index, printer);
    printer_finish(&nowhere);
    return json_pack("{si so so so so sb sb so so so}", "depth", loop->depth, "parent",
                     optional_number(loop->parent, loop->parent != NO_LOOP), "file",
                     cli_json_string(place ? sources_file(flow->listing->sources, place->file)->path : NULL),
                     "line", optional_number(place ? place->line : 0, place), "address",
                     optional_number(loop_address(flow, loop), loop_address(flow, loop) >= 0), "main",
                     loop->is_main, "waits", loop->waits, "instructions", mix, "peak_live_registers",
                     optional_number(loop->mix.peak_live, loop->mix.peak_live), "samples", samples);
}

static json_t *report_kernel(const struct view *view, const struct listing *code,
                             const struct kernel *kernel) {
    struct flow flow;
    flow_make(&flow, code, listing_find_function(code, kernel->name, strlen(kernel->name)));
    struct sample *sums = flow_samples(&flow);
    json_t *report = kernel_report(view, kernel), *loops = json_array();
    for (int i = 0; i < (int)flow.loops.len; i++)
        json_array_append_new(loops, report_loop(view, &flow, sums, i));
    if (!flow.loops.len)
        print(view->printer, STYLE_FAINT, "  no loops\n");
    json_object_set_new(report, "loops", loops);
    free(sums);
    flow_release(&flow);
    return report;
}

int view_loops(const struct scope *scope) {
    json_t *kernels = json_array();
    struct progress progress;
    progress_init(&progress, stderr);
    struct error error;
    bool ok = true, wants_ptx = scope->options->stage == STAGE_PTX;
    for (size_t i = 0; ok && i < scope->views.len; i++) {
        const struct view *view = &scope->views.items[i];
        struct study study;
        scope_prepare(scope, i, 1U << STAGE_SASS | 1U << ARTIFACT_LIVE, &progress);
        ok = study_open(&study, view, true, &error) &&
             (!wants_ptx || stage_ensure(view->dump, view->target, STAGE_PTX, &error));
        for (size_t j = 0; ok && j < view->target->kernels.len; j++) {
            const struct kernel *kernel = &view->target->kernels.items[j];
            if (kernel->skipped)
                continue;
            print(view->printer, STYLE_PLAIN, "%s", json_array_size(kernels) ? "\n" : "");
            print_kernel_heading(view, kernel, scope->is_build);
            json_array_append_new(kernels, report_kernel(view, wants_ptx ? &study.ptx : study.code, kernel));
        }
        study_release(&study);
    }
    int status = !ok ? cli_error("%s", error.message) : scope->is_incomplete ? CLI_EXIT_ERROR : 0;
    if (!status && !json_array_size(kernels))
        status = scope_report_no_match(scope);
    return scope_finish(scope, json_pack("{so}", "kernels", kernels), status);
}
