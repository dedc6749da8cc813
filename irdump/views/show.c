// irdump show: one stage with its source lines.
#include <unistd.h>

#include "irdump/text/scan.h"
#include "irdump/views/scope.h"
#include "irdump/views/study.h"

struct cursor {
    const struct view *view;
    const struct listing *listing;
    const struct function *function; // whose heading was printed last
    struct origin place;             // whose source line was printed last
    size_t printed;
    uint64_t samples; // of that function
};

static const char *comment_mark(enum artifact stage) {
    return stage_is_llvm(stage) ? ";" : stage == STAGE_MIR ? "#" : "//";
}

static const struct origin *shown_place(const struct cursor *cursor, const struct line *line) {
    if (line->origin != NO_ORIGIN && cursor->view->options->filter.system)
        return &cursor->listing->origins.items[line->origin];
    return listing_place(cursor->listing, line->origin);
}

static void print_heading(struct cursor *cursor, const struct function *function) {
    struct printer *printer = cursor->view->printer;
    if (cursor->printed)
        print(printer, STYLE_PLAIN, "\n");
    cursor->function = function;
    cursor->place.line = 0;
    cursor->samples = 0;
    if (!function)
        return;
    for (size_t i = function->first; i < function->end; i++)
        cursor->samples +=
            cursor->listing->lines.items[i].sample ? cursor->listing->lines.items[i].sample->count : 0;
    print(printer, STYLE_HEADING, "%s ==== %s", comment_mark(cursor->listing->stage),
          function->is_kernel ? "kernel " : "");
    bool is_own = !stage_is_cxx(cursor->listing->stage) || cursor->view->options->body ||
                  listing_is_own(cursor->listing, cursor->listing->lines.items[function->first].origin);
    if (is_own)
        print_name(printer, STYLE_HEADING, function->name, NAME_FULL);
    else // there are thousands, and the next line has the rest
        print(printer, STYLE_HEADING, "%s", readable_code(printer, function->name));
    print(printer, STYLE_PLAIN, "\n");
}

static void print_source_line(struct cursor *cursor, const struct origin *place) {
    struct printer *printer = cursor->view->printer;
    struct sources *sources = cursor->listing->sources;
    const char *text = sources_line(sources, place->file, place->line);
    print(printer, STYLE_FAINT, "  %s %s:%d", comment_mark(cursor->listing->stage),
          short_path(sources, place->file), place->line);
    if (text)
        print(printer, STYLE_SOURCE, "  %s", scan_blanks(text));
    const char *lead = "  (inlined at";
    for (const struct origin *caller = place; (caller = listing_place(cursor->listing, caller->caller));
         lead = ",")
        print(printer, STYLE_FAINT, "%s %s:%d%s", lead, short_path(sources, caller->file), caller->line,
              caller->caller == NO_ORIGIN ? ")" : "");
    print(printer, STYLE_PLAIN, "\n");
}

// C++ is its own source, so it gets line numbers in the margin instead.
static void print_place(struct cursor *cursor, const struct origin *place) {
    struct printer *printer = cursor->view->printer;
    bool moved = place && (place->file != cursor->place.file || place->line != cursor->place.line);
    if (!stage_is_cxx(cursor->listing->stage)) {
        if (moved)
            print_source_line(cursor, place);
    } else if (moved) {
        if (place->file != cursor->place.file)
            print(printer, STYLE_FAINT, "// %s\n", short_path(cursor->listing->sources, place->file));
        print(printer, STYLE_FAINT, "%6d  ", place->line);
    } else {
        print(printer, STYLE_PLAIN, "%8s", "");
    }
    if (place)
        cursor->place = *place;
}

static json_t *line_to_json(const struct cursor *cursor, const struct line *line,
                            const struct origin *place) {
    const struct sources *sources = cursor->listing->sources;
    return json_pack("{so so so so so* so* so*}", "text", cli_json_string(line->text), "function",
                     cli_json_string(cursor->function ? cursor->function->name : NULL), "file",
                     cli_json_string(place ? sources_file(sources, place->file)->path : NULL), "line",
                     place ? json_integer(place->line) : json_null(), "address",
                     line->address < 0 ? NULL : json_integer(line->address), "live_registers",
                     line->live < 0 ? NULL : json_integer(line->live), "samples",
                     line->sample ? json_integer((json_int_t)line->sample->count) : NULL);
}

static void print_line(struct cursor *cursor, const struct line *line, json_t *json) {
    struct printer *printer = cursor->view->printer;
    const struct origin *place = shown_place(cursor, line);
    if (!cursor->view->options->no_source)
        print_place(cursor, place);
    if (line->address >= 0)
        print(printer, STYLE_FAINT, "    %04x", line->address);
    if (line->live >= 0)
        print(printer, STYLE_REGISTER, " %4d", line->live);
    double share =
        line->sample && cursor->samples ? 100.0 * (double)line->sample->count / (double)cursor->samples : 0;
    if (line->sample && cursor->samples)
        print(printer, share >= 1 ? STYLE_WARNING : STYLE_FAINT, share > 0 ? " %5.1f%%" : "       ", share);
    if (line->indent)
        print(printer, STYLE_PLAIN, "%*s", line->address >= 0 ? 2 : line->indent, "");
    print_code(printer, STYLE_PLAIN, cursor->listing->stage, line);
    struct strbuf stalls = {0};
    if (share >= 1)
        describe_stalls(cursor->view->profile, line->sample, &stalls);
    print(printer, stalls.len ? STYLE_WARNING : STYLE_PLAIN, "%s%s\n", stalls.len ? "  // " : "",
          strbuf_text(&stalls));
    strbuf_release(&stalls);
    cursor->printed++;
    if (json)
        json_array_append_new(json, line_to_json(cursor, line, place));
}

static void print_fold(const struct view *view, size_t count) {
    if (count)
        print(view->printer, STYLE_FAINT, "// ... %zu line%s from system and library headers (--system)\n",
              count, count == 1 ? "" : "s");
}

size_t print_listing(const struct view *view, const struct listing *listing, const bool *lines,
                     json_t *json) {
    const struct options *options = view->options;
    struct cursor cursor = {view, listing, NULL, {-1, 0, NO_ORIGIN}, 0, 0};
    bool notes_folds = !options->filter.kernel && !options->filter.first_line && !options->body;
    size_t next_function = 0, folded = 0;
    for (size_t i = 0; i < listing->lines.len; i++) {
        if (!lines[i]) {
            folded += notes_folds;
            continue;
        }
        if (listing->stage != STAGE_DEVICE) { // there, the user's functions are strewn among the others
            print_fold(view, folded);
            folded = 0;
        }
        while (next_function < listing->functions.len && listing->functions.items[next_function].end <= i)
            next_function++;
        bool inside =
            next_function < listing->functions.len && listing->functions.items[next_function].first <= i;
        const struct function *function = inside ? &listing->functions.items[next_function] : NULL;
        if (function != cursor.function)
            print_heading(&cursor, function);
        print_line(&cursor, &listing->lines.items[i], json);
    }
    print_fold(view, folded);
    return cursor.printed;
}

static int show_raw(const struct view *view, enum artifact stage) {
    struct strbuf text = {0};
    struct error error;
    bool ok = stage_ensure(view->dump, view->target, stage, &error) &&
              dump_read(view->dump, view->target->files[stage], &text, &error);
    if (ok && isatty(STDOUT_FILENO))
        print(view->printer, STYLE_PLAIN, "%s", text.data);
    else if (ok)
        fwrite(text.data, 1, text.len, stdout);
    strbuf_release(&text);
    return ok ? 0 : cli_error("%s", error.message);
}

struct shown {
    bool any_line, any_origin; // was printed; was there to filter by
};

// Returns the exit status.
static int show_target(const struct view *view, enum artifact stage, bool is_last, json_t *json,
                       struct shown *shown) {
    struct listing listing;
    struct error error;
    bool *lines = view_load(view, stage, &listing, &error);
    if (is_last)
        dump_stop_using(view->dump); // a pager may stay open for long
    bool has_lines = lines && memchr(lines, true, listing.lines.len);
    if (has_lines && view->target->module.name)
        print(view->printer, STYLE_FAINT, "%s%s module %s (%s)\n", shown->any_line ? "\n" : "",
              comment_mark(stage), view->target->module.name, view->target->arch);
    if (lines && stage == STAGE_MIR && view->dump->request.driver != DRIVER_CLANG && listing.lines.len)
        print(view->printer, STYLE_FAINT, "# NVIDIA's compiler prints machine IR without its opcodes.\n");
    int status = lines ? 0 : cli_error("%s", error.message);
    shown->any_line |= lines && print_listing(view, &listing, lines, json);
    shown->any_origin |= listing.origins.len > 0;
    free(lines);
    listing_release(&listing);
    return status;
}

int view_show(const struct scope *scope) {
    const struct options *options = scope->options;
    const struct view *first = scope->views.items;
    enum artifact stage = options->stage;
    if (!scope->views.len)
        return scope_report_no_match(scope);
    if (stage == STAGE_TEMPLATES && !options->raw)
        return options->body ? view_template_body(first) : view_templates(first);
    json_t *lines = json_array();
    struct progress progress;
    progress_init(&progress, stderr);
    int status = 0;
    struct shown shown = {.any_line = options->raw};
    for (size_t i = 0; !status && i < scope->views.len; i++) {
        scope_prepare(scope, i, 1U << stage | (unsigned)options->live << ARTIFACT_LIVE, &progress);
        status = options->raw ? show_raw(&first[i], stage)
                              : show_target(&first[i], stage, i + 1 == scope->views.len,
                                            options->json_path ? lines : NULL, &shown);
    }
    if (!status && !shown.any_line) {
        status = report_no_match(first, artifact_names[stage]);
        if (options->filter.first_line && !shown.any_origin)
            cli_warning("this %s names no source lines at all; another stage, or a build with -lineinfo, may",
                        artifact_names[stage]);
    }
    return scope_finish(
        scope,
        json_pack("{ss ss so}", "stage", artifact_names[stage], "arch", first->target->arch, "lines", lines),
        status);
}
