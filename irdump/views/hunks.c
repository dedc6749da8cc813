// A comparison in the unified form, with source lines in place of line numbers.
#include "irdump/views/view.h"

enum { USUAL_CONTEXT = 3 };

static bool is_change(const struct pairing *pairing) {
    return !pairing->a || !pairing->b;
}

static void print_hunk_heading(struct printer *printer, const struct comparison *comparison,
                               const struct section *section, const struct pairing *change) {
    const struct listing *listing = change->b ? comparison->b : comparison->a;
    const struct origin *place = listing_place(listing, (change->b ? change->b : change->a)->origin);
    const struct function *function = section->b ? section->b : section->a;
    print(printer, STYLE_REGISTER, "@@");
    if (function) {
        print(printer, STYLE_PLAIN, " ");
        print_name(printer, STYLE_REGISTER, function->name, NAME_BRIEF);
    }
    if (place)
        print(printer, STYLE_REGISTER, " %s:%d", short_path(listing->sources, place->file), place->line);
    print(printer, STYLE_PLAIN, "\n");
}

static void print_pairing(struct printer *printer, enum artifact stage, const struct pairing *pairing,
                          json_t *json) {
    const struct line *line = pairing->b ? pairing->b : pairing->a;
    enum style style = !pairing->a ? STYLE_GOOD : !pairing->b ? STYLE_BAD : STYLE_FAINT;
    const char *sign = !pairing->a ? "+" : !pairing->b ? "-" : " ";
    print(printer, style, "%s%*s", sign, line->indent, "");
    print_code(printer, style, stage, line);
    print(printer, STYLE_PLAIN, "\n");
    if (json)
        json_array_append_new(json, json_pack("{ss so}", "sign", sign, "text", cli_json_string(line->text)));
}

static void print_section(const struct view *view, const struct comparison *comparison,
                          const struct section *section, json_t *json) {
    size_t context = view->options->context == UNSET ? USUAL_CONTEXT : (size_t)view->options->context;
    const struct pairing *lines = section->lines.items;
    size_t printed = 0; // the lines before this one are done with
    bool in_hunk = false;
    for (size_t i = 0; i < section->lines.len; i++) {
        if (!is_change(&lines[i]))
            continue;
        if (!in_hunk || i - printed > context) {
            print_hunk_heading(view->printer, comparison, section, &lines[i]);
            printed = i > context ? i - context : 0;
        }
        in_hunk = true;
        for (; printed < section->lines.len && printed <= i + context &&
               (printed <= i || !is_change(&lines[printed]));
             printed++)
            print_pairing(view->printer, comparison->a->stage, &lines[printed], json);
    }
}

json_t *print_comparison(const struct view *view, const struct comparison *comparison) {
    json_t *sections = view->options->json_path ? json_array() : NULL;
    for (size_t i = 0; i < comparison->sections.len; i++) {
        const struct section *section = &comparison->sections.items[i];
        if (!section->added && !section->removed)
            continue;
        json_t *lines = sections ? json_array() : NULL;
        print_section(view, comparison, section, lines);
        if (sections)
            json_array_append_new(
                sections,
                json_pack("{so so so}", "a", cli_json_string(section->a ? section->a->name : NULL), "b",
                          cli_json_string(section->b ? section->b->name : NULL), "lines", lines));
    }
    return sections;
}
