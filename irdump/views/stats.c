// irdump stats: resources, occupancy, instruction mix and findings for each kernel.
#include "irdump/analysis/findings.h"
#include "irdump/analysis/mix.h"
#include "irdump/analysis/occupancy.h"
#include "irdump/text/scan.h"
#include "irdump/views/view.h"

enum { USUAL_BLOCK_SIZE = 256, OPCODES_SHOWN = 8, SITES_SHOWN = 8 };

static void print_resources(struct printer *printer, const struct kernel *kernel) {
    if (kernel->registers < 0)
        return;
    print(printer, STYLE_PLAIN, "  resources     %d registers, %d B shared, %d B stack", kernel->registers,
          kernel->shared_bytes, kernel->stack_bytes);
    if (kernel->spill_store_bytes >= 0)
        print(printer, STYLE_PLAIN, ", %d B spill stores, %d B spill loads", kernel->spill_store_bytes,
              kernel->spill_load_bytes);
    print(printer, STYLE_PLAIN, "\n");
}

static json_t *report_occupancy(const struct view *view, const struct kernel *kernel) {
    const struct options *options = view->options;
    bool assumed = options->block_size == UNSET && kernel->block_size <= 0;
    int block_size = assumed                        ? USUAL_BLOCK_SIZE
                     : options->block_size != UNSET ? options->block_size
                                                    : kernel->block_size;
    int dynamic_shared = options->dynamic_shared == UNSET ? 0 : options->dynamic_shared;
    struct occupancy occupancy;
    if (!occupancy_compute(view->target->arch, kernel, block_size, dynamic_shared, &occupancy))
        return json_null();
    double fraction = (double)occupancy.warps / occupancy.max_warps;
    print(view->printer, STYLE_PLAIN,
          "  occupancy     %.0f%%: %d of %d warps in %d block%s of %d threads, limited by %s", 100 * fraction,
          occupancy.warps, occupancy.max_warps, occupancy.blocks, occupancy.blocks == 1 ? "" : "s",
          block_size, occupancy.limiter);
    print(view->printer, STYLE_FAINT, "%s\n", assumed ? " (set --block-size)" : "");
    return json_pack("{sf si si si si si ss}", "fraction", fraction, "blocks", occupancy.blocks, "warps",
                     occupancy.warps, "max_warps", occupancy.max_warps, "block_size", block_size,
                     "dynamic_shared_bytes", dynamic_shared, "limiter", occupancy.limiter);
}

static json_t *report_mix(struct printer *printer, const struct listing *listing, const char *kernel) {
    struct mix mix;
    mix_count(&mix, listing, listing_find_function(listing, kernel, strlen(kernel)));
    json_t *classes = json_object(), *opcodes = json_object();
    print(printer, STYLE_PLAIN, "  instructions  %d in %s", mix.total,
          listing->stage == STAGE_SASS ? "SASS" : "PTX");
    const char *separator = ": ";
    for (int class = 0; class < CLASS_COUNT; class ++) {
        json_object_set_new(classes, class_names[class], json_integer(mix.classes[class]));
        if (mix.classes[class]) {
            print(printer, STYLE_PLAIN, "%s%d %s", separator, mix.classes[class], class_names[class]);
            separator = ", ";
        }
    }
    for (size_t i = 0; i < mix.opcodes.len; i++) {
        const struct opcode_count *opcode = &mix.opcodes.items[i];
        json_object_set_new(opcodes, opcode->name, json_integer(opcode->count));
        if (i < OPCODES_SHOWN)
            print(printer, STYLE_PLAIN, "%s%d %s", i ? ", " : "\n  commonest     ", opcode->count,
                  opcode->name);
    }
    print(printer, STYLE_PLAIN, "\n");
    json_t *report = json_pack("{ss si so so}", "stage", artifact_names[listing->stage], "total", mix.total,
                               "classes", classes, "opcodes", opcodes);
    mix_release(&mix);
    return report;
}

static json_t *report_finding(const struct view *view, enum finding_kind kind,
                              const struct finding *finding) {
    struct printer *printer = view->printer;
    struct sources *sources = &view->dump->sources;
    json_t *sites = json_array();
    print(printer, STYLE_WARNING, "  [%s]", finding_names[kind]);
    print(printer, STYLE_PLAIN, " %s\n", finding->message.data);
    for (size_t i = 0; i < finding->sites.len; i++) {
        const struct site *site = &finding->sites.items[i];
        json_array_append_new(sites, json_pack("{so si si}", "file",
                                               cli_json_string(sources_file(sources, site->file)->path),
                                               "line", site->line, "instructions", site->instructions));
        if (i >= SITES_SHOWN)
            continue;
        const char *text = sources_line(sources, site->file, site->line);
        print(printer, STYLE_PLAIN, "      %s:%d: ", short_path(sources, site->file), site->line);
        print(printer, STYLE_SOURCE, "%s", text ? scan_blanks(text) : "");
        print(printer, STYLE_FAINT, "  (%d instruction%s)\n", site->instructions,
              site->instructions == 1 ? "" : "s");
    }
    if (finding->sites.len > SITES_SHOWN)
        print(printer, STYLE_FAINT, "      ... and %zu more lines\n", finding->sites.len - SITES_SHOWN);
    return json_pack("{ss so so}", "kind", finding_names[kind], "message",
                     cli_json_string(finding->message.data), "sites", sites);
}

// Adds the kinds of finding to `found`, a bit for each.
static json_t *report_kernel(const struct view *view, const struct evidence *evidence,
                             const struct kernel *kernel, unsigned *found) {
    print_name(view->printer, STYLE_HEADING, kernel->name, NAME_BRIEF);
    print(view->printer, STYLE_PLAIN, " (%s)\n", view->target->arch);
    print_resources(view->printer, kernel);
    json_t *report = kernel_to_json(kernel), *list = json_array();
    char *readable = demangled(kernel->name, NAME_FULL);
    json_object_set_new(report, "demangled", cli_json_string(readable));
    free(readable);
    json_object_set_new(report, "arch", json_string(view->target->arch));
    json_object_set_new(report, "occupancy", report_occupancy(view, kernel));
    json_object_set_new(
        report, "instructions",
        report_mix(view->printer, evidence->sass ? evidence->sass : evidence->ptx, kernel->name));
    struct findings findings;
    findings_collect(&findings, evidence, kernel);
    for (enum finding_kind kind = 0; kind < FINDING_COUNT; kind++) {
        if (findings.of[kind].found)
            json_array_append_new(list, report_finding(view, kind, &findings.of[kind]));
        *found |= (unsigned)findings.of[kind].found << kind;
    }
    findings_release(&findings);
    json_object_set_new(report, "findings", list);
    return report;
}

static bool report_target(const struct view *view, json_t *kernels, unsigned *found, struct error *error) {
    struct target *target = view->target;
    struct listing ptx = {0}, sass = {0};
    struct strbuf log = {0};
    bool has_ptx = target->files[STAGE_PTX], has_sass = stage_ensure(view->dump, target, STAGE_SASS, error);
    if (!has_sass && has_ptx && target->files[ARTIFACT_CUBIN])
        cli_warning("%s; counting PTX instead", error->message);
    const char *log_file = target->files[ARTIFACT_PTXAS_LOG];
    bool ok = (has_ptx || has_sass) &&
              (!has_ptx || listing_load(&ptx, view->dump, target, STAGE_PTX, error)) &&
              (!has_sass || listing_load(&sass, view->dump, target, STAGE_SASS, error)) &&
              (!log_file || dump_read(view->dump, log_file, &log, error));
    struct evidence evidence = {has_ptx ? &ptx : NULL, has_sass ? &sass : NULL, log.data};
    for (size_t i = 0; ok && i < target->kernels.len; i++) {
        if (!name_matches(view->options->filter.kernel, target->kernels.items[i].name))
            continue;
        if (json_array_size(kernels))
            print(view->printer, STYLE_PLAIN, "\n");
        json_array_append_new(kernels, report_kernel(view, &evidence, &target->kernels.items[i], found));
    }
    strbuf_release(&log);
    listing_release(&ptx);
    listing_release(&sass);
    return ok;
}

// Every architecture unless --arch picks some, so that a check in CI misses none.
static bool is_wanted(const struct view *view, const struct target *target) {
    const struct strlist *archs = &view->options->request.archs;
    return archs->len ? strlist_contains(archs, target->arch)
                      : target == view->target || target->files[ARTIFACT_CUBIN];
}

// A check must not pass because there was nothing to check with.
static bool can_check(const struct view *view, struct error *error) {
    unsigned asked = view->options->fail_on == ~0U ? 0 : view->options->fail_on;
    unsigned from_ptxas = 1U << FINDING_SPILL | 1U << FINDING_WGMMA;
    if ((asked & from_ptxas) && !view->target->files[ARTIFACT_PTXAS_LOG])
        return error_set(error, "cannot check for spill or wgmma in %s: that takes a run of ptxas",
                         view->target->arch);
    if ((asked >> FINDING_PRINTF & 1) && !view->target->files[STAGE_PTX])
        return error_set(error, "cannot check for printf without PTX");
    return true;
}

int view_stats(const struct view *view) {
    json_t *kernels = json_array();
    unsigned found = 0;
    struct error error;
    int status = 0;
    for (size_t i = 0; !status && i < view->dump->targets.len; i++) {
        struct view one = *view;
        one.target = &view->dump->targets.items[i];
        if (is_wanted(view, one.target) &&
            !(can_check(&one, &error) && report_target(&one, kernels, &found, &error)))
            status = cli_error("%s", error.message);
    }
    if (!status && !json_array_size(kernels) && view->options->filter.kernel) {
        report_no_match(view, "the kernels");
        status = CLI_EXIT_ERROR;
    } else if (!status && !json_array_size(kernels)) {
        print(view->printer, STYLE_PLAIN, "There are no kernels.\n");
    }
    printer_flush(view->printer);
    if (dump_failed_step(view->dump)) // already reported; a check must not pass on half a compile
        status = CLI_EXIT_ERROR;
    for (int kind = 0; status != CLI_EXIT_ERROR && kind < FINDING_COUNT; kind++) {
        if ((found & view->options->fail_on) >> kind & 1) {
            cli_error("found %s, which --fail-on forbids", finding_names[kind]);
            status = EXIT_NEGATIVE;
        }
    }
    return view_finish(view, json_pack("{so}", "kernels", kernels), status);
}
