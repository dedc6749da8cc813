// irdump stats: resources, occupancy, instruction mix and findings for each kernel.
#include "irdump/analysis/occupancy.h"
#include "irdump/text/scan.h"
#include "irdump/views/scope.h"
#include "irdump/views/study.h"

enum { SITES_SHOWN = 8 };

static void print_resources(struct printer *printer, const struct kernel *kernel) {
    if (kernel->registers < 0)
        return;
    print(printer, STYLE_PLAIN, "  resources     %d registers, %d B shared, %d B stack", kernel->registers,
          kernel->shared_bytes, kernel->stack_bytes);
    if (kernel->spill_store_bytes >= 0)
        print(printer, STYLE_PLAIN, ", %d B spill stores, %d B spill loads", kernel->spill_store_bytes,
              kernel->spill_load_bytes);
    if (kernel->dynamic_shared_bytes > 0)
        print(printer, STYLE_PLAIN, ", %d B dynamic shared", kernel->dynamic_shared_bytes);
    print(printer, STYLE_PLAIN, "\n");
}

static json_t *report_occupancy(const struct view *view, const struct kernel *kernel) {
    struct launch_shape shape = launch_shape_of(view->options, kernel);
    struct occupancy occupancy;
    if (!occupancy_compute(view->target->arch, kernel, shape.threads, shape.dynamic_shared_bytes, &occupancy))
        return json_null();
    double fraction = (double)occupancy.warps / occupancy.max_warps;
    print(view->printer, STYLE_PLAIN,
          "  occupancy     %.0f%%: %d of %d warps in %d block%s of %d threads, limited by %s", 100 * fraction,
          occupancy.warps, occupancy.max_warps, occupancy.blocks, occupancy.blocks == 1 ? "" : "s",
          shape.threads, occupancy.limiter);
    print(view->printer, STYLE_FAINT, "%s\n", shape.is_assumed ? " (set --block-size)" : "");
    return json_pack("{sf si si si si si ss}", "fraction", fraction, "blocks", occupancy.blocks, "warps",
                     occupancy.warps, "max_warps", occupancy.max_warps, "block_size", shape.threads,
                     "dynamic_shared_bytes", shape.dynamic_shared_bytes, "limiter", occupancy.limiter);
}

static void print_site(const struct view *view, int file, int line, int count, const char *unit) {
    const char *text = sources_line(&view->dump->sources, file, line);
    print(view->printer, STYLE_PLAIN, "      %s:%d: ", short_path(&view->dump->sources, file), line);
    print(view->printer, STYLE_SOURCE, "%s", text ? scan_blanks(text) : "");
    print(view->printer, STYLE_FAINT, "  (%d %s%s)\n", count, unit, count == 1 ? "" : "s");
}

static void print_rest(const struct view *view, size_t sites) {
    if (sites > SITES_SHOWN)
        print(view->printer, STYLE_FAINT, "      ... and %zu more lines\n", sites - SITES_SHOWN);
}

static json_t *report_spill(const struct view *view, const struct spill_report *spill) {
    json_t *sites = json_array();
    for (size_t i = 0; i < spill->pressure.sites.len; i++) {
        const struct live_site *site = &spill->pressure.sites.items[i];
        json_array_append_new(sites,
                              json_pack("{so si si}", "file",
                                        cli_json_string(sources_file(&view->dump->sources, site->file)->path),
                                        "line", site->line, "registers", site->registers));
        if (!i)
            print(view->printer, STYLE_PLAIN, "    live at the peak:\n");
        if (i < SITES_SHOWN)
            print_site(view, site->file, site->line, site->registers, "register");
    }
    print_rest(view, spill->pressure.sites.len);
    return json_pack("{ss si so sb so}", "cause", cause_names[spill->cause], "register_limit", spill->limit,
                     "wanted_registers", spill->wanted ? json_integer(spill->wanted) : json_null(),
                     "wanted_is_exact", spill->is_exact, "live_at_peak", sites);
}

static json_t *report_finding(const struct view *view, const struct findings *findings,
                              enum finding_kind kind) {
    const struct finding *finding = &findings->of[kind];
    json_t *sites = json_array();
    print(view->printer, STYLE_WARNING, "  [%s]", finding_names[kind]);
    print(view->printer, STYLE_PLAIN, " %s\n", finding->message.data);
    json_t *report = json_pack("{ss so so}", "kind", finding_names[kind], "message",
                               cli_json_string(finding->message.data), "sites", sites);
    if (kind == FINDING_SPILL)
        json_object_update_new(report, report_spill(view, &findings->spill));
    if (kind == FINDING_SPILL && finding->sites.len)
        print(view->printer, STYLE_PLAIN, "    spilled at:\n");
    for (size_t i = 0; i < finding->sites.len; i++) {
        const struct site *site = &finding->sites.items[i];
        json_array_append_new(sites,
                              json_pack("{so si si}", "file",
                                        cli_json_string(sources_file(&view->dump->sources, site->file)->path),
                                        "line", site->line, "instructions", site->instructions));
        if (i < SITES_SHOWN)
            print_site(view, site->file, site->line, site->instructions, "instruction");
    }
    print_rest(view, finding->sites.len);
    return report;
}

// Adds the kinds of finding to `found`, a bit for each.
static json_t *report_kernel(const struct view *view, const struct study *study, const struct kernel *kernel,
                             unsigned *found) {
    print_resources(view->printer, kernel);
    json_t *report = kernel_report(view, kernel), *list = json_array();
    json_object_set_new(report, "occupancy", report_occupancy(view, kernel));
    struct mix mix;
    mix_count(&mix, study->code, listing_find_function(study->code, kernel->name, strlen(kernel->name)));
    json_object_set_new(report, "instructions",
                        report_mix(view->printer, &mix, study->code->stage, 2, GROUP_OPCODES));
    mix_release(&mix);
    struct findings findings;
    findings_collect(&findings, &study->evidence, kernel);
    for (enum finding_kind kind = 0; kind < FINDING_COUNT; kind++) {
        if (findings.of[kind].found)
            json_array_append_new(list, report_finding(view, &findings, kind));
        *found |= (unsigned)findings.of[kind].found << kind;
    }
    findings_release(&findings);
    json_object_set_new(report, "findings", list);
    return report;
}

// A check must not pass because there was nothing to check with.
static bool can_check(const struct view *view, const struct study *study, const struct kernel *kernel,
                      struct error *error) {
    unsigned asked = view->options->fail_on == ~0U ? 0 : view->options->fail_on;
    const struct listing *ptx = study->evidence.ptx;
    bool may_have_wgmma =
        !target_has_cubin(view->target) ||
        (ptx ? strstr(strbuf_text(&ptx->text), "wgmma.") != NULL : str_equal(view->target->arch, "sm_90a"));
    if ((asked >> FINDING_SPILL & 1) && kernel->spill_store_bytes < 0)
        return error_set(
            error,
            "cannot check for spill in %s: that takes a run of ptxas, or a cubin from CUDA 12.9 or later",
            view->target->arch);
    if ((asked >> FINDING_WGMMA & 1) && may_have_wgmma && !view->target->files[ARTIFACT_PTXAS_LOG])
        return error_set(error, "cannot check for wgmma in %s: that takes a run of ptxas",
                         view->target->arch);
    if ((asked >> FINDING_PRINTF & 1) && !ptx)
        return error_set(error, "cannot check for printf without PTX");
    return true;
}

static bool report_target(const struct scope *scope, const struct view *view, json_t *kernels,
                          unsigned *found, struct error *error) {
    struct study study;
    bool ok = study_open(&study, view, false, error);
    for (size_t i = 0; ok && i < view->target->kernels.len; i++) {
        const struct kernel *kernel = &view->target->kernels.items[i];
        if (kernel->skipped || !(ok = can_check(view, &study, kernel, error)))
            continue;
        print(view->printer, STYLE_PLAIN, "%s", json_array_size(kernels) ? "\n" : "");
        print_kernel_heading(view, kernel, scope->is_build);
        json_array_append_new(kernels, report_kernel(view, &study, kernel, found));
    }
    study_release(&study);
    return ok;
}

int view_stats(const struct scope *scope) {
    json_t *kernels = json_array();
    struct progress progress;
    progress_init(&progress, stderr);
    unsigned found = 0;
    struct error error;
    int status = 0;
    for (size_t i = 0; !status && i < scope->views.len; i++) {
        scope_prepare(scope, i, 1U << STAGE_SASS, &progress);
        if (!report_target(scope, &scope->views.items[i], kernels, &found, &error))
            status = cli_error("%s", error.message);
    }
    if (!status && !json_array_size(kernels) && scope->options->filter.kernel) {
        scope_report_no_match(scope);
        status = CLI_EXIT_ERROR;
    } else if (!status && !json_array_size(kernels)) {
        print(scope->printer, STYLE_PLAIN, "There are no kernels.\n");
    }
    printer_flush(scope->printer);
    if (scope->is_incomplete) // a check must not pass on half a compile
        status = CLI_EXIT_ERROR;
    for (int kind = 0; status != CLI_EXIT_ERROR && kind < FINDING_COUNT; kind++) {
        if ((found & scope->options->fail_on) >> kind & 1) {
            cli_error("found %s, which --fail-on forbids", finding_names[kind]);
            status = EXIT_NEGATIVE;
        }
    }
    return scope_finish(scope, json_pack("{so}", "kernels", kernels), status);
}
