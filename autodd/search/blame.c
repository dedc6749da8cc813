#include "autodd/search/blame.h"

#include "autodd/model/citation.h"
#include "autodd/search/proposer.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/strlist.h"

enum { MAX_NAMES = 60, MAX_LINES = 20 };

// An edit that lays code bare only moves names about.
static bool removes_name(const struct edit *edit, const struct candidate *base, const char *name) {
    for (uint32_t i = 0; i < edit->count && edit->pass->stage != STAGE_OPEN; i++) {
        const struct replacement *change = &edit->replacements[i];
        const struct source *file = base->files.items[change->file];
        if (change->kind <= REPLACE_LIST_ITEM &&
            line_has_word((struct line){file->text + change->start, change->end - change->start}, name))
            return true;
    }
    return false;
}

static struct strlist missing_names(const struct candidate *base, const struct strbuf *output) {
    struct strlist names = {0};
    for (struct line rest = {output->data, output->len}, line;
         names.len < MAX_NAMES && line_next(&rest, &line);) {
        char *name = candidate_missing_name(base, line);
        if (name && !strlist_contains(&names, name))
            strlist_add(&names, name);
        free(name);
    }
    return names;
}

static bool misses_a_name(const struct candidate *base, const struct strbuf *error) {
    char *name = candidate_missing_name(base, (struct line){strbuf_text(error), error->len});
    bool is_missed = name;
    free(name);
    return is_missed;
}

static bool edits_cited_file(const struct edit *edit, const struct candidate *base,
                             const struct strbuf *error) {
    for (uint32_t i = 0; i < edit->count; i++)
        if (line_has_word((struct line){strbuf_text(error), error->len},
                          path_basename(base->files.items[edit->replacements[i].file]->name)))
            return true;
    return false;
}

static bool blame_file(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base,
                       const struct strbuf *error) {
    edit_set suspects = {0};
    for (size_t i = 0; i < batch->len && base->files.len > 1; i++)
        if (edits_cited_file(batch->items[i], base, error))
            vec_push(&suspects, batch->items[i]);
    bool narrows = suspects.len && suspects.len < batch->len;
    if (narrows)
        beliefs_note_suspects(beliefs, &suspects, base);
    vec_release(&suspects);
    return narrows;
}

// The offset in `base` of a byte of its edited copy, or -1 if an edit wrote it.
static int64_t offset_in(const struct source *base, const struct source *edited, uint32_t offset) {
    uint64_t origin = source_origin(edited, offset);
    for (size_t run = 0; run < base->origins.len; run++) {
        const struct origin_run *at = &base->origins.items[run];
        if (origin - at->origin < (run + 1 < base->origins.len ? at[1].offset : base->len) - at->offset)
            return (int64_t)(at->offset + (origin - at->origin));
    }
    return -1;
}

// Adds the edits that changed a line of the first file, as it was tested.
static void find_authors(const edit_set *batch, const struct source *base, const struct source *edited,
                         size_t number, edit_set *authors) {
    struct line line = line_numbered((struct line){edited->text, edited->len}, number);
    if (!line.text)
        return;
    int64_t low = -1, high = -1;
    for (size_t at = (size_t)(line.text - edited->text); low < 0 && at--;)
        low = offset_in(base, edited, (uint32_t)at);
    for (size_t at = (size_t)(line.text + line.len - edited->text); high < 0 && at < edited->len; at++)
        high = offset_in(base, edited, (uint32_t)at);
    for (size_t i = 0; i < batch->len; i++) {
        bool is_there = false;
        for (uint32_t j = 0; j < batch->items[i]->count; j++) {
            const struct replacement *change = &batch->items[i]->replacements[j];
            is_there |= !change->file && change->start > low && (high < 0 || change->end <= high);
        }
        if (is_there)
            vec_push(authors, batch->items[i]);
    }
}

// Exact edits go in batches so large that halving them would take long.
static bool blame_lines(struct beliefs *beliefs, const struct job *job) {
    const struct candidate *base = job->proposal->base;
    const struct strbuf *output = &job->outcome.output;
    const char *name = path_basename(base->files.items[0]->name);
    edit_set innocent = {0}, authors = {0};
    for (size_t i = 0; i < job->batch.len; i++)
        vec_push(&innocent, job->batch.items[i]);
    int errors = 0;
    for (struct line rest = {output->data, output->len}, line;
         errors < MAX_LINES && line_next(&rest, &line);) {
        if (!line_has_word(line, "error"))
            continue;
        errors++;
        authors.len = 0;
        find_authors(&innocent, base->files.items[0], job->candidate->files.items[0], cited_line(line, name),
                     &authors);
        if (authors.len)
            beliefs_note_suspects(beliefs, &authors, base);
        size_t kept = 0;
        for (size_t i = 0, next = 0; i < innocent.len; i++)
            if (next < authors.len && innocent.items[i] == authors.items[next])
                next++;
            else
                innocent.items[kept++] = innocent.items[i];
        innocent.len = kept;
    }
    bool explained = innocent.len < job->batch.len;
    vec_release(&authors);
    vec_release(&innocent);
    return explained;
}

// Each name is a failure of its own, among the edits that removed it.
bool blame_batch(struct beliefs *beliefs, const struct job *job) {
    const edit_set *batch = &job->batch;
    const struct candidate *base = job->proposal->base;
    const struct outcome *outcome = &job->outcome;
    struct strlist names = batch->len > 1 ? missing_names(base, &outcome->output) : (struct strlist){0};
    bool *suspected = xcalloc(batch->len, sizeof *suspected), explained = false;
    edit_set suspects = {0};
    for (size_t n = 0; n < names.len; n++) {
        bool is_news = true;
        suspects.len = 0;
        for (size_t i = 0; i < batch->len; i++) {
            if (removes_name(batch->items[i], base, names.items[n])) {
                vec_push(&suspects, batch->items[i]);
                is_news &= !suspected[i];
            }
        }
        // An error that a suspect may have caused already could be a mere consequence.
        if (!suspects.len || !is_news)
            continue;
        for (size_t i = 0, next = 0; next < suspects.len; i++)
            if (batch->items[i] == suspects.items[next] && ++next)
                suspected[i] = true;
        beliefs_note_suspects(beliefs, &suspects, base);
        explained = true;
    }
    // The names may be missed only because of an earlier error.
    bool is_in_doubt = explained && !misses_a_name(base, &outcome->first_error);
    explained = explained || (batch->len > 1 && batch->items[0]->exact && blame_lines(beliefs, job));
    explained = explained || blame_file(beliefs, batch, base, &outcome->first_error);
    if (!explained)
        beliefs_note_failure(beliefs, batch, base);
    vec_release(&suspects);
    free(suspected);
    strlist_release(&names);
    return explained && !is_in_doubt;
}
