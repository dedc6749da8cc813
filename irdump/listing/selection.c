#include "irdump/listing/selection.h"

#include "common/base/alloc.h"
#include "common/toolchain/demangle.h"
#include "irdump/text/scan.h"

bool name_matches(const struct regex *pattern, const char *mangled) {
    if (!pattern || regex_matches(pattern, mangled))
        return true;
    bool matches = false;
    for (enum name_form form = NAME_PLAIN; !matches && form <= NAME_FULL; form++) {
        char *name = demangled(mangled, form);
        matches = regex_matches(pattern, name);
        free(name);
    }
    return matches;
}

void mark_callees(const struct listing *listing, bool *functions) {
    VEC(const struct function *) pending = {0};
    for (size_t i = 0; i < listing->functions.len; i++)
        if (functions[i])
            vec_push(&pending, &listing->functions.items[i]);
    while (pending.len && listing->functions.len > 1) {
        const struct function *caller = vec_pop(&pending);
        for (size_t i = caller->first; i < caller->end; i++) {
            for (const char *at = listing->lines.items[i].text; *at;) {
                size_t len = word_length(at);
                const struct function *callee = len ? listing_find_function(listing, at, len) : NULL;
                if (callee && !callee->is_kernel && !functions[callee - listing->functions.items]) {
                    functions[callee - listing->functions.items] = true;
                    vec_push(&pending, callee);
                }
                at += len ? len : 1;
            }
        }
    }
    vec_release(&pending);
}

// One flag for each function, which the caller frees: the kernels that match and what they call, or when no
// kernel matches, the other functions that do.
static bool *select_functions(const struct listing *listing, const struct regex *pattern) {
    bool *chosen = xcalloc(listing->functions.len + 1, sizeof *chosen), any = false;
    for (size_t i = 0; pattern && i < listing->functions.len; i++) {
        const struct function *function = &listing->functions.items[i];
        chosen[i] = function->is_kernel && name_matches(pattern, function->name);
        any |= chosen[i];
    }
    if (any)
        mark_callees(listing, chosen);
    for (size_t i = 0; !any && i < listing->functions.len; i++)
        chosen[i] = name_matches(pattern, listing->functions.items[i].name);
    return chosen;
}

static bool is_named_file(const struct listing *listing, int file, const char *name) {
    if (!name) // built code has no compiled file
        return sources_file(listing->sources, 0)->copy ? file == 0
                                                       : sources_file(listing->sources, file)->own;
    const char *path = sources_file(listing->sources, file)->path;
    return str_ends_with(path, name) && (*name == '/' || path[strlen(path) - strlen(name) - 1] == '/');
}

// Code that was inlined into a line counts as that line's.
static bool comes_from_lines(const struct listing *listing, int origin, const struct filter *filter) {
    for (; origin != NO_ORIGIN; origin = listing->origins.items[origin].caller) {
        const struct origin *place = &listing->origins.items[origin];
        if (place->line >= filter->first_line && place->line <= filter->last_line &&
            is_named_file(listing, place->file, filter->file))
            return true;
    }
    return false;
}

bool *select_lines(const struct listing *listing, const struct filter *filter) {
    bool *chosen = xcalloc(listing->lines.len + 1, sizeof *chosen);
    if (filter->kernel && listing->functions.len) {
        bool *functions = select_functions(listing, filter->kernel);
        for (size_t i = 0; i < listing->functions.len; i++) {
            const struct function *function = &listing->functions.items[i];
            memset(chosen + function->first, functions[i], function->end - function->first);
        }
        free(functions);
    } else {
        memset(chosen, true, listing->lines.len);
    }
    bool folds = stage_is_cxx(listing->stage) && !filter->system;
    for (size_t i = 0; i < listing->lines.len; i++) {
        int origin = listing->lines.items[i].origin;
        if (chosen[i] && filter->first_line)
            chosen[i] = comes_from_lines(listing, origin, filter);
        else if (chosen[i] && folds)
            chosen[i] = listing_is_own(listing, origin);
    }
    return chosen;
}

struct span {
    int file, first, last;
};

// The lines of the function's own text, leaving out what was inlined into it.
static struct span span_of(const struct listing *ptx, const struct function *function) {
    struct span span = {-1, INT32_MAX, 0};
    for (size_t i = function->first; i < function->end; i++) {
        int origin = ptx->lines.items[i].origin;
        if (origin == NO_ORIGIN)
            continue;
        const struct origin *place = &ptx->origins.items[origin];
        while (place->caller != NO_ORIGIN)
            place = &ptx->origins.items[place->caller];
        if (span.file < 0)
            span.file = place->file;
        if (place->file == span.file) {
            span.first = place->line < span.first ? place->line : span.first;
            span.last = place->line > span.last ? place->line : span.last;
        }
    }
    return span;
}

void select_kernel_source(const struct listing *listing, const struct listing *ptx,
                          const struct regex *pattern, bool *lines) {
    VEC(struct span) spans = {0};
    bool *functions = select_functions(ptx, pattern);
    for (size_t i = 0; i < ptx->functions.len; i++)
        if (functions[i])
            vec_push(&spans, span_of(ptx, &ptx->functions.items[i]));
    for (size_t i = 0; i < listing->lines.len; i++) {
        const struct origin *place = lines[i] ? listing_place(listing, listing->lines.items[i].origin) : NULL;
        lines[i] = false;
        for (size_t j = 0; place && j < spans.len; j++)
            lines[i] |= place->file == spans.items[j].file && place->line >= spans.items[j].first &&
                        place->line <= spans.items[j].last;
    }
    free(functions);
    vec_release(&spans);
}
