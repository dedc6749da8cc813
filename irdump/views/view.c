#include "irdump/views/view.h"

#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"

enum { REPORT_FORMAT = 1 };

// Before templates are instantiated there are no kernels to pick, only their source lines.
static bool narrow_to_kernel_source(const struct view *view, const struct listing *listing, bool *lines,
                                    struct error *error) {
    struct listing ptx = {0};
    bool ok = stage_ensure(view->dump, view->target, STAGE_PTX, error) &&
              listing_load(&ptx, view->dump, view->target, STAGE_PTX, error);
    if (ok)
        select_kernel_source(listing, &ptx, view->options->filter.kernel, lines);
    listing_release(&ptx);
    return ok || error_prefix(error, "--kernel needs the PTX");
}

bool *view_load(const struct view *view, enum artifact stage, struct listing *listing, struct error *error) {
    const struct options *options = view->options;
    struct strbuf text = {0};
    *listing = (struct listing){0};
    if (!stage_ensure(view->dump, view->target, stage, error) ||
        !dump_read(view->dump, view->target->files[stage], &text, error)) {
        strbuf_release(&text);
        return NULL;
    }
    listing_parse(listing, view->dump, view->target, stage, &text, options->after);
    bool *lines = select_lines(listing, &options->filter);
    if (options->filter.kernel && stage_is_cxx(stage) && stage != STAGE_DEVICE &&
        !narrow_to_kernel_source(view, listing, lines, error)) {
        free(lines);
        return NULL;
    }
    return lines;
}

bool view_guard_inputs(const struct view *view, struct error *error) {
    const struct options *options = view->options;
    if (!options->json_path && options->command != COMMAND_HTML)
        return true;
    const char *database = options->request.database;
    char *listed = database && dir_exists(database) ? path_join(database, "compile_commands.json") : NULL;
    bool ok = claim_input(listed ? listed : database, error) && dump_claim_inputs(view->dump, error);
    free(listed);
    return ok;
}

int view_finish(const struct view *view, json_t *report, int status) {
    struct error error;
    if (!json_object_get(report, "format")) // the manifest has its own
        json_object_set_new(report, "format", json_integer(REPORT_FORMAT));
    if (view->options->json_path && status != CLI_EXIT_ERROR &&
        !(view_guard_inputs(view, &error) && cli_write_json(view->options->json_path, report, &error)))
        status = cli_error("%s", error.message);
    json_decref(report);
    return status;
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
        cli_error("no kernel matches '%s'%s", options->kernel_pattern,
                  target->kernels.len ? "; there are:" : "");
        for (size_t i = 0; i < target->kernels.len; i++)
            safe_printf(stderr, "  %s\n", short_name(view->printer, target->kernels.items[i].name));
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
