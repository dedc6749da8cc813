// Replaces each #include of one of the candidate's files by that file, leaving one file; or in a project,
// moves a header to where it is included.
#include <string.h>

#include "autodd/languages/cuda/finish.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/directives.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { MAX_INCLUDE_DEPTH = 200 };

struct folder {
    const struct candidate *candidate;
    bool *is_open, *was_seen, *is_done; // done: it guards itself, and has been included for certain
    int depth;
    size_t written;
    struct strbuf text;
    VEC(struct origin_run) origins; // of the text
};

static struct folder folder_for(const struct candidate *candidate) {
    size_t files = candidate->files.len;
    return (struct folder){candidate, xcalloc(files, 1), xcalloc(files, 1), .is_done = xcalloc(files, 1)};
}

static void folder_release(struct folder *folder) {
    free(folder->is_open);
    free(folder->was_seen);
    free(folder->is_done);
    strbuf_release(&folder->text);
    vec_release(&folder->origins);
}

// Takes the "." and ".." out of a path.
static void normalize(char *path) {
    char *out = path + (*path == '/'), *root = out;
    for (const char *at = out; *at;) {
        size_t len = strcspn(at, "/");
        bool goes_up = len == 2 && at[0] == '.' && at[1] == '.' && out > root &&
                       !(out - root >= 3 && !memcmp(out - 3, "../", 3));
        if (goes_up) {
            for (out--; out > root && out[-1] != '/';)
                out--;
        } else if (len && !(len == 1 && *at == '.')) {
            memmove(out, at, len + (at[len] == '/'));
            out += len + (at[len] == '/');
        }
        at += len + (at[len] == '/');
    }
    *out = '\0';
}

// The file that an #include names: the one beside the includer, or else the first whose path ends that way.
static size_t find_included(const struct candidate *candidate, size_t includer, const char *operand) {
    if (!operand || (*operand != '"' && *operand != '<'))
        return 0;
    char *name = xmemdup(operand + 1, strcspn(operand + 1, *operand == '"' ? "\"\n" : ">\n"));
    char *dir = path_dirname(candidate->files.items[includer]->name), *beside = path_join(dir, name);
    normalize(beside);
    normalize(name);
    const char *tail = name;
    while (str_starts_with(tail, "../"))
        tail += 3;
    size_t found = 0;
    for (size_t i = candidate->files.len - 1; i > 0; i--) {
        const char *path = candidate->files.items[i]->name;
        if (*operand == '"' && str_equal(path, beside)) {
            found = i;
            break;
        }
        if (i != includer && str_ends_with(path, tail) &&
            (str_equal(path, tail) || path[strlen(path) - strlen(tail) - 1] == '/'))
            found = i;
    }
    free(beside);
    free(dir);
    free(name);
    return found;
}

static bool is_pragma_once(const struct tokens *tokens, uint32_t t) {
    const char *rest = directive_rest(tokens, t, "pragma");
    return rest && str_starts_with(rest, "once");
}

static int nesting_change(const struct tokens *tokens, uint32_t t) {
    enum conditional_role role = conditional_role(tokens, t);
    return (role == CONDITIONAL_IF) - (role == CONDITIONAL_END);
}

static bool has_guard(const struct tokens *tokens) {
    if (!directive_rest(tokens, 1, "ifndef") || !directive_rest(tokens, 2, "define"))
        return false;
    uint32_t t = 2;
    for (int depth = 1; t < tokens->end && (depth += nesting_change(tokens, t));)
        t++;
    return t == tokens->end - 1;
}

static void add_bytes(struct folder *folder, const struct source *source, uint32_t start, uint32_t end) {
    uint32_t place = (uint32_t)folder->text.len;
    vec_push(&folder->origins, (struct origin_run){place, source_origin(source, start)});
    for (size_t i = 0; i < source->origins.len; i++) {
        struct origin_run run = source->origins.items[i];
        if (run.offset > start && run.offset < end)
            vec_push(&folder->origins, (struct origin_run){place + run.offset - start, run.origin});
    }
    strbuf_add(&folder->text, source->text + start, end - start);
}

static void add_file(struct folder *folder, size_t file, bool is_certain);

static void add_body(struct folder *folder, size_t file, const struct tokens *tokens, int depth) {
    const struct source *source = folder->candidate->files.items[file];
    uint32_t copied = str_starts_with(source->text, "\xef\xbb\xbf") ? 3 : 0;
    for (uint32_t t = 1; t < tokens->end; t++) {
        depth += nesting_change(tokens, t);
        size_t included = find_included(folder->candidate, file, directive_rest(tokens, t, "include"));
        if (!included && !is_pragma_once(tokens, t))
            continue;
        add_bytes(folder, source, copied, tokens->at[t].start);
        copied = token_stop(tokens, t);
        if (included)
            add_file(folder, included, depth <= 0);
    }
    add_bytes(folder, source, copied, (uint32_t)source->len);
    strbuf_add_char(&folder->text, '\n');
}

static void add_file(struct folder *folder, size_t file, bool is_certain) {
    const struct source *source = folder->candidate->files.items[file];
    if (folder->is_done[file] || folder->is_open[file] || folder->depth > MAX_INCLUDE_DEPTH ||
        folder->written > SOURCE_MAX_BYTES)
        return;
    struct tokens tokens;
    tokens_read(&tokens, LANGUAGE_CUDA, source->text, source->len);
    bool once = false, guarded = has_guard(&tokens);
    for (uint32_t t = 1; t < tokens.end; t++)
        once |= is_pragma_once(&tokens, t);
    // Under an #if, "#pragma once" has to become a guard, since the file may be needed again.
    bool needs_guard = once && (!is_certain || folder->was_seen[file]);
    folder->was_seen[file] = folder->is_open[file] = true;
    folder->is_done[file] = is_certain && (once || guarded);
    folder->written += source->len;
    folder->depth++;
    if (needs_guard)
        strbuf_addf(&folder->text, "#ifndef FOLDED_HEADER_%zu\n#define FOLDED_HEADER_%zu\n", file, file);
    add_body(folder, file, &tokens, !is_certain - guarded);
    if (needs_guard)
        strbuf_add_str(&folder->text, "#endif\n");
    folder->depth--;
    folder->is_open[file] = false;
    tokens_release(&tokens);
}

static void draft_folds(struct pass_context *c) {
    const struct candidate *candidate = c->unit->candidate;
    struct folder folder = folder_for(candidate);
    int depth = 0;
    for (uint32_t t = token_at_offset(c->tokens, c->unit->parts.items[0].first); t < c->tokens->end; t++) {
        depth += nesting_change(c->tokens, t);
        size_t included = find_included(candidate, 0, directive_rest(c->tokens, t, "include"));
        if (!included)
            continue;
        add_file(&folder, included, depth <= 0);
        draft_replace(c, t, t + 1, text_format(c, "%s", strbuf_text(&folder.text)));
        strbuf_release(&folder.text);
    }
    folder_release(&folder);
}

// With several includers it goes to each in turn, and the others go without it.
void propose_move_headers(struct pass_context *c) {
    enum { MAX_INCLUDERS = 4 };
    const struct candidate *candidate = c->unit->candidate;
    index_vec *includes = xcalloc(candidate->files.len, sizeof *includes);
    for (uint32_t t = 1; candidate->files.len > 1 && t < c->tokens->end; t++) {
        const char *operand = directive_rest(c->tokens, t, "include");
        size_t header =
            operand ? find_included(candidate, unit_file_at(c->unit, c->at[t].start), operand) : 0;
        if (header)
            vec_push(&includes[header], t);
    }
    for (size_t header = 1; header < candidate->files.len; header++) {
        const index_vec *places = &includes[header];
        struct span bytes = c->unit->parts.items[header];
        for (size_t host = 0; host < places->len && places->len <= MAX_INCLUDERS; host++) {
            for (size_t i = 0; i < places->len; i++)
                draft_replace(c, places->items[i], places->items[i] + 1,
                              i == host ? candidate->files.items[header]->text : "");
            draft_replace_bytes(c, bytes.first, bytes.end, "");
            draft_emit(c, places->items[host], 0, places->len == 1 ? 0.9f : 0.3f);
        }
        vec_release(&includes[header]);
    }
    free(includes);
}

struct candidate *candidate_fold_headers(struct candidate *files) {
    static const struct pass folding = {.name = "fold-headers", .stage = STAGE_OPEN};
    struct unit *unit = unit_parse(files, NULL);
    struct edit_list edits = {0};
    struct pass_context c = pass_context_for(unit, &folding, &edits);
    c.may_thaw = true;
    draft_folds(&c);
    const struct edit *edit = draft_emit(&c, 0, 0, 1);
    struct candidate *all = candidate_apply(files, &edit, edit != NULL, NULL), *folded = candidate_create();
    candidate_share_file(folded, all->files.items[0]);
    candidate_release(all);
    pass_context_release(&c);
    edit_list_release(&edits);
    unit_free(unit);
    return folded;
}

struct candidate *candidate_translation_unit(const struct candidate *files, size_t file) {
    struct folder folder = folder_for(files);
    add_file(&folder, file, true);
    struct candidate *whole =
        candidate_of_text(files->files.items[file]->language, files->files.items[file]->name,
                          strbuf_text(&folder.text), folder.text.len);
    source_set_origins(whole->files.items[0], folder.origins.items, folder.origins.len);
    folder_release(&folder);
    return whole;
}
