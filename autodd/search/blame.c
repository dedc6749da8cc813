#include "autodd/search/blame.h"

#include "autodd/search/proposer.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/strlist.h"

enum { MAX_NAMES = 60 };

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

// Each name is a failure of its own, among the edits that removed it.
bool blame_batch(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base,
                 const struct outcome *outcome) {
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
    explained = explained || blame_file(beliefs, batch, base, &outcome->first_error);
    if (!explained)
        beliefs_note_failure(beliefs, batch, base);
    vec_release(&suspects);
    free(suspected);
    strlist_release(&names);
    return explained;
}
