#include "irdump/views/view.h"

#include "common/base/claims.h"
#include "common/base/safe_text.h"
#include "irdump/listing/live_ranges.h"
#include "irdump/text/short_names.h"

enum { USUAL_BLOCK_SIZE = 256 };

// Before templates are instantiated there are no kernels to pick, only their source lines.
static bool narrow_to_kernel_source(const struct view *view, const struct listing *listing, bool *lines,
                                    struct error *error) {
    struct listing ptx = {0};
    bool ok = stage_load(&ptx, view->dump, view->target, STAGE_PTX, NULL, error);
    if (ok)
        select_kernel_source(listing, &ptx, view->options->filter.kernel, lines);
    listing_release(&ptx);
    return ok || error_prefix(error, "--kernel needs the PTX");
}

// Compilers from before CUDA 12.9 do not mark spills, but give each a fixed place on the stack.
static void mark_unmarked_spills(struct listing *sass, const struct function *function) {
    struct line *lines = sass->lines.items;
    bool is_marked = !function->kernel || !kernel_spills(function->kernel);
    for (size_t i = function->first; i < function->end; i++)
        is_marked |= lines[i].is_spill;
    for (size_t i = function->first; !is_marked && i < function->end; i++) {
        struct ptx_instruction instruction = line_instruction(&lines[i]);
        lines[i].is_spill = ptx_is_one_of(&instruction, "LDL STL") &&
                            (strstr(lines[i].text, "[R1+") || strstr(lines[i].text, "[R1]"));
    }
}

static bool add_samples(const struct view *view, struct listing *sass, struct error *error) {
    struct strbuf cubin = {0};
    bool ok = dump_read(view->dump, view->target->files[ARTIFACT_CUBIN], &cubin, error);
    for (size_t i = 0; ok && i < sass->functions.len; i++) {
        const struct function *function = &sass->functions.items[i];
        struct profiled_kernel *ran =
            profile_find(view->profile, function->name, (struct ptx_text){cubin.data, cubin.len});
        for (size_t j = function->first; ran && j < function->end; j++)
            sass->lines.items[j].sample = profile_sample_at(ran, sass->lines.items[j].address);
        if (ran)
            ran->is_found = true;
    }
    strbuf_release(&cubin);
    return ok;
}

bool view_load_sass(const struct view *view, struct listing *sass, bool with_live_ranges,
                    struct error *error) {
    struct target *target = view->target;
    struct strbuf table = {0};
    if (with_live_ranges) // side by side
        stages_ensure(view->dump, &target, 1, 1U << STAGE_SASS | 1U << ARTIFACT_LIVE, NULL);
    bool ok = stage_load(sass, view->dump, target, STAGE_SASS, NULL, error) &&
              (!view->profile || add_samples(view, sass, error)) &&
              (!with_live_ranges || (stage_ensure(view->dump, target, ARTIFACT_LIVE, error) &&
                                     dump_read(view->dump, target->files[ARTIFACT_LIVE], &table, error)));
    if (ok)
        live_ranges_apply(sass, table.data);
    for (size_t i = 0; i < sass->functions.len; i++)
        mark_unmarked_spills(sass, &sass->functions.items[i]);
    strbuf_release(&table);
    return ok;
}

bool *view_load(const struct view *view, enum artifact stage, struct listing *listing, struct error *error) {
    const struct options *options = view->options;
    if (!(stage == STAGE_SASS ? view_load_sass(view, listing, options->live, error)
                              : stage_load(listing, view->dump, view->target, stage, options->after, error)))
        return NULL;
    bool *lines = select_lines(listing, &options->filter);
    if (options->filter.kernel && stage_is_cxx(stage) && stage != STAGE_DEVICE &&
        !narrow_to_kernel_source(view, listing, lines, error)) {
        free(lines);
        return NULL;
    }
    return lines;
}

struct launch_shape launch_shape_of(const struct options *options, const struct kernel *kernel) {
    int threads = options->block_size != UNSET ? options->block_size
                  : kernel->launch_threads > 0 ? kernel->launch_threads
                                               : kernel->block_size;
    int shared = options->dynamic_shared != UNSET ? options->dynamic_shared : kernel->dynamic_shared_bytes;
    return (struct launch_shape){threads > 0 ? threads : USUAL_BLOCK_SIZE, shared > 0 ? shared : 0,
                                 threads <= 0};
}

bool guard_inputs(const struct options *options, const struct dump *dump, struct error *error) {
    return (!options->json_path && options->command != COMMAND_HTML) ||
           (claim_input(dump_has_modules(dump) ? NULL : dump->request.source, error) &&
            dump_claim_inputs(dump, error));
}

int write_report(const struct options *options, json_t *report, int status) {
    struct error error;
    if (!json_object_get(report, "format")) // the manifest has its own
        json_object_set_new(report, "format", json_integer(REPORT_FORMAT));
    if (options->json_path && status != CLI_EXIT_ERROR && !cli_write_json(options->json_path, report, &error))
        status = cli_error("%s", error.message);
    json_decref(report);
    return status;
}

int view_finish(const struct view *view, json_t *report, int status) {
    struct error error;
    if (status != CLI_EXIT_ERROR && !guard_inputs(view->options, view->dump, &error))
        status = cli_error("%s", error.message);
    return write_report(view->options, report, status);
}

void report_kernel_names(const struct options *options, const struct strlist *names) {
    struct strlist shown = {0};
    short_names_make(names, NAME_ROOM, &shown);
    cli_error("no kernel matches '%s'%s", options->kernel_pattern, names->len ? "; there are:" : "");
    for (size_t i = 0; i < shown.len && i <= NAMES_SHOWN; i++)
        safe_printf(stderr, "  %s\n",
                    i < NAMES_SHOWN ? shown.items[i] : "and more, which `irdump list` gives");
    strlist_release(&shown);
}

void report_failed_compile(const struct dump *dump) {
    const struct step *step = dump_failed_step(dump);
    struct strbuf text = {0};
    dump_read(dump, MESSAGES_FILE, &text, NULL);
    fflush(stdout);
    safe_printf(stderr, "%s", strbuf_text(&text));
    cli_error("the compile failed: %s%s%s %s", step->name, step->arch ? " for " : "",
              step->arch ? step->arch : "", step->failure ? step->failure : "failed");
    strbuf_set_len(&text, 0);
    request_add_autodd_command(&dump->request, &text);
    safe_printf(stderr, "To shrink the file to a minimal case:\n  %s\n", text.data);
    strbuf_release(&text);
}

int report_no_match(const struct view *view, const char *where) {
    const struct options *options = view->options;
    const struct filter *filter = &options->filter;
    const struct target *target = view->target;
    bool any_kernel = false;
    for (size_t i = 0; i < target->kernels.len; i++)
        any_kernel |= name_matches(filter->kernel, target->kernels.items[i].name);
    if (filter->kernel && !any_kernel) {
        struct strlist names = {0};
        for (size_t i = 0; i < target->kernels.len; i++)
            strlist_add(&names, target->kernels.items[i].name);
        report_kernel_names(options, &names);
        strlist_release(&names);
    } else if (filter->first_line) {
        cli_error("nothing in %s comes from line %d of %s", where, filter->first_line,
                  filter->file ? filter->file : view->dump->request.source_word);
    } else if (options->after) {
        cli_error(
            "no pass with '%s' in its name changed the machine IR; `irdump show mir --raw` has them all",
            options->after);
    } else {
        cli_error("there is nothing to show in %s", where);
    }
    return EXIT_NEGATIVE;
}
