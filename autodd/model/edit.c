#include "autodd/model/edit.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "autodd/model/language.h"
#include "common/base/alloc.h"
#include "common/syntax/lexer.h"

struct change {
    const struct replacement *replacement;
    uint32_t edit;
    uint64_t origin; // of the new text
};
typedef VEC(struct change) change_vec;

// A file being rebuilt.
struct splice {
    const struct source *old;
    uint32_t taken; // how much of the old text is dealt with
    size_t run;     // the old origin run at `taken`
    struct strbuf text;
    VEC(struct origin_run) origins;
};

void edit_list_release(struct edit_list *list) {
    vec_release(&list->edits);
    arena_release(&list->arena);
}

// Outer changes come before those inside them, and an insertion before what starts at the same place.
static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    const struct replacement *x = a->replacement, *y = b->replacement;
    if (x->file != y->file)
        return x->file < y->file ? -1 : 1;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    if (x->end != y->end)
        return x->end == x->start || (y->end != y->start && x->end > y->end) ? -1 : 1;
    if (a->edit != b->edit)
        return a->edit < b->edit ? -1 : 1;
    return (x > y) - (x < y);
}

static bool clash(const struct replacement *outer, const struct replacement *next) {
    if (!outer->len && !next->len)
        return false;
    if (next->start == outer->start && next->end == outer->end)
        return outer->len != next->len || memcmp(outer->text, next->text, next->len) != 0;
    return next->end > outer->end;
}

static void reject_clashes(const change_vec *changes, bool *applied) {
    const struct change *outer = NULL;
    for (size_t i = 0; i < changes->len; i++) {
        const struct change *next = &changes->items[i];
        if (!applied[next->edit])
            continue;
        bool overlaps = outer && applied[outer->edit] &&
                        outer->replacement->file == next->replacement->file &&
                        next->replacement->start < outer->replacement->end;
        if (overlaps && outer->edit != next->edit && clash(outer->replacement, next->replacement))
            applied[outer->edit > next->edit ? outer->edit : next->edit] = false;
        if (applied[next->edit] &&
            (!overlaps || !applied[outer->edit] || next->replacement->end > outer->replacement->end))
            outer = next;
    }
}

static void append(struct splice *splice, const char *text, size_t len, uint64_t origin) {
    vec_push(&splice->origins, (struct origin_run){(uint32_t)splice->text.len, origin});
    strbuf_add(&splice->text, text, len);
}

static void keep_apart(struct splice *splice, char next) {
    bool (*would_fuse)(char, char) = splice->old->language->would_fuse;
    if (splice->text.len &&
        (would_fuse ? would_fuse : lexemes_would_fuse)(splice->text.data[splice->text.len - 1], next))
        strbuf_add_char(&splice->text, ' ');
}

static void copy_until(struct splice *splice, uint32_t end) {
    const struct source *old = splice->old;
    if (splice->taken < end)
        keep_apart(splice, old->text[splice->taken]);
    while (splice->taken < end) {
        while (splice->run + 1 < old->origins.len &&
               old->origins.items[splice->run + 1].offset <= splice->taken)
            splice->run++;
        const struct origin_run *run = &old->origins.items[splice->run];
        uint32_t stop = splice->run + 1 < old->origins.len && run[1].offset < end ? run[1].offset : end;
        append(splice, old->text + splice->taken, stop - splice->taken,
               run->origin + (splice->taken - run->offset));
        splice->taken = stop;
    }
}

static void shorten(struct splice *splice, size_t len) {
    strbuf_set_len(&splice->text, len);
    while (splice->origins.len && vec_last(&splice->origins).offset >= len)
        splice->origins.len--;
}

static void drop_comma(struct splice *splice) {
    const char *old = splice->old->text;
    uint32_t next = splice->taken + (uint32_t)strspn(old + splice->taken, " \t\r\n");
    if (old[next] == ',') {
        splice->taken = next + 1 + (old[next + 1] == ' ');
        return;
    }
    size_t len = splice->text.len;
    while (len && isspace((unsigned char)splice->text.data[len - 1]))
        len--;
    // With the last base or member initializer goes the colon before them.
    if (len && (splice->text.data[len - 1] == ',' || (splice->text.data[len - 1] == ':' && old[next] == '{')))
        shorten(splice, len - 1);
}

static void drop_emptied_line(struct splice *splice) {
    const char *old = splice->old->text;
    uint32_t next = splice->taken + (uint32_t)strspn(old + splice->taken, " \t\r");
    if (old[next] != '\n')
        return;
    size_t len = splice->text.len;
    while (len && (splice->text.data[len - 1] == ' ' || splice->text.data[len - 1] == '\t'))
        len--;
    if (len && splice->text.data[len - 1] != '\n')
        return;
    shorten(splice, len);
    splice->taken = next + 1;
}

static void rebuild(struct candidate *result, const struct source *old, const struct change *changes,
                    size_t count) {
    struct splice splice = {.old = old};
    strbuf_reserve(&splice.text, old->len);
    uint32_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        const struct replacement *change = changes[i].replacement;
        if (change->start < covered && change->end <= covered)
            continue;
        copy_until(&splice, change->start);
        if (change->len) {
            keep_apart(&splice, change->text[0]);
            append(&splice, change->text, change->len, changes[i].origin);
        }
        covered = change->end;
        if (splice.taken > covered)
            continue;
        splice.taken = covered;
        if (change->kind == REPLACE_LIST_ITEM)
            drop_comma(&splice);
        if (!change->len)
            drop_emptied_line(&splice);
    }
    copy_until(&splice, (uint32_t)old->len);
    candidate_add_file(result, old->language, old->name, splice.text.data, splice.text.len);
    source_set_origins(vec_last(&result->files), splice.origins.items, splice.origins.len);
    vec_release(&splice.origins);
    strbuf_release(&splice.text);
}

static change_vec sorted_changes(const struct candidate *base, const struct edit *const *edits,
                                 size_t count) {
    change_vec changes = {0};
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < edits[i]->count; j++) {
            const struct replacement *replacement = &edits[i]->replacements[j];
            uint64_t identity[] = {edits[i]->key, j};
            uint64_t origin =
                replacement->len ? XXH3_64bits_withSeed(identity, sizeof identity, base->hash) : 0;
            if (replacement->kind <= REPLACE_LIST_ITEM)
                vec_push(&changes, (struct change){replacement, i, origin});
        }
    vec_sort(&changes, compare_changes);
    return changes;
}

static void mark_dropped_args(const struct edit *edit, bool *dropped) {
    for (uint32_t i = 0; i < edit->count; i++) {
        const struct replacement *replacement = &edit->replacements[i];

        for (uint32_t arg = replacement->start;
             replacement->kind == REPLACE_DROP_ARGS && arg < replacement->end;)
            dropped[arg++] = true;
    }
}

struct candidate *candidate_apply(const struct candidate *base, const struct edit *const *edits, size_t count,
                                  bool *applied) {
    bool *taken = xmalloc(count + 1), *dropped = xcalloc(base->args.len + 1, 1);
    memset(taken, true, count);
    change_vec changes = sorted_changes(base, edits, count);
    reject_clashes(&changes, taken);
    size_t kept = 0;
    for (size_t i = 0; i < changes.len; i++)
        if (taken[changes.items[i].edit])
            changes.items[kept++] = changes.items[i];
    for (size_t i = 0; i < count; i++)
        if (taken[i])
            mark_dropped_args(edits[i], dropped);

    struct candidate *result = candidate_create();
    for (size_t file = 0, next = 0; file < base->files.len; file++) {
        size_t first = next;
        while (next < kept && changes.items[next].replacement->file == file)
            next++;

        if (next == first)
            candidate_share_file(result, base->files.items[file]);
        else
            rebuild(result, base->files.items[file], changes.items + first, next - first);
    }
    for (size_t i = 0; i < base->args.len; i++)
        if (!dropped[i])
            candidate_add_arg(result, base->args.items[i]);

    if (applied)
        memcpy(applied, taken, count);
    vec_release(&changes);
    free(dropped);
    free(taken);
    return result;
}
