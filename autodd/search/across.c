#include "autodd/search/across.h"

#include <math.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/base/strmap.h"

// A guess of how many files a failure needs. Large ones are likelier to be among them.
#define NEEDED_FILES 2.0f
#define SHARED_NAME_PRIOR 0.4f

enum { MAX_PLACES = 64 };

// An empty file no longer has to be built, nor its many small edits tested.
const struct pass empty_files_pass = {.name = "empty-files", .stage = STAGE_COARSE, .bonus = 2};
const struct pass shared_names_pass = {.name = "shared-names", .stage = STAGE_MEDIUM};

void across_propose_empty_files(const struct candidate *candidate, struct edit_list *out) {
    float even_share = 1 / (float)(1 + candidate_count_needed(candidate));
    for (uint32_t i = 0; i < candidate->files.len; i++) {
        const struct source *file = candidate->files.items[i];
        if (!file->len || strstr(file->text, "autodd:")) // which may freeze some of it
            continue;
        float share = (even_share + (float)file->tokens / (float)(1 + candidate->tokens)) / 2,
              prior = fmaxf(0.3f, 1 - NEEDED_FILES * share);
        struct replacement *all = arena_alloc(&out->arena, sizeof *all);
        *all = (struct replacement){.file = i, .end = (uint32_t)file->len, .text = ""};
        vec_push(&out->edits,
                 (struct edit){XXH3_64bits(file->name, strlen(file->name)) | 1, &empty_files_pass, all, 1,
                               (int32_t)file->tokens, prior, .alone = false});
    }
}

// Where a declared name is spelled, and the smallest edit that removes it there.
struct place {
    uint32_t file, offset, len;
    size_t name;
    const struct edit *edit;
};

typedef VEC(struct place) place_vec;

static void list_declared(const struct candidate *candidate, struct strmap *names) {
    for (size_t i = 0; i < candidate->files.len; i++) {
        const struct source *file = candidate->files.items[i];
        struct regex *declaration =
            file->language->declaration ? regex_compile(file->language->declaration, NULL) : NULL;
        struct regex_span groups[2];
        for (size_t at = 0; declaration && regex_search_from(declaration, file->text, file->len, at, groups,
                                                             COUNT_OF(groups));
             at = (size_t)(groups[1].start - file->text) + groups[1].len)
            strmap_number(names, groups[1].start, groups[1].len);
        regex_free(declaration);
    }
}

// In the order of files and offsets.
static place_vec find_places(const struct candidate *candidate, const struct strmap *names) {
    place_vec places = {0};
    for (uint32_t file = 0; file < candidate->files.len; file++) {
        const char *text = candidate->files.items[file]->text;
        for (uint32_t start = 0, end; text[start]; start = end + (end == start)) {
            for (end = start; char_is_word(text[end]);)
                end++;
            int name = end > start ? strmap_get(names, text + start, end - start) : -1;
            if (name >= 0)
                vec_push(&places, (struct place){file, start, end - start, (size_t)name, NULL});
        }
    }
    return places;
}

static size_t first_place_in(const place_vec *places, const struct replacement *change) {
    size_t low = 0, high = places->len;
    while (low < high) {
        const struct place *middle = &places->items[(low + high) / 2];
        if (middle->file < change->file || (middle->file == change->file && middle->offset < change->start))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static void offer_edit(place_vec *places, const struct candidate *candidate, const struct edit *edit) {
    for (const struct replacement *change = edit->replacements; change < edit->replacements + edit->count;
         change++) {
        for (size_t i = first_place_in(places, change);
             i < places->len && places->items[i].file == change->file &&
             places->items[i].offset < change->end;
             i++) {
            struct place *place = &places->items[i];
            const char *name = candidate->files.items[place->file]->text + place->offset;
            if ((!place->edit || edit->gain < place->edit->gain) &&
                !memmem(change->text, change->len, name, place->len))
                place->edit = edit;
        }
    }
}

static int by_name(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    return a->file != b->file ? (a->file > b->file) - (a->file < b->file)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

static bool is_repeat(const struct place *places, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (places[i].edit == places[index].edit)
            return true;
    return false;
}

// A place that no edit removes is taken to be in a comment or a string.
static void join_edits(const struct candidate *candidate, const struct place *places, size_t count,
                       struct edit_list *out) {
    VEC(struct replacement) changes = {0};
    const struct source *first = candidate->files.items[places->file];
    int32_t gain = 0;
    bool crosses = false;
    for (size_t i = 0; i < count; i++) {
        const struct edit *edit = places[i].edit;
        if (!edit || is_repeat(places, i))
            continue;
        crosses |= changes.len && changes.items[0].file != places[i].file;
        gain += edit->gain;
        for (uint32_t j = 0; j < edit->count; j++) {
            vec_push(&changes, edit->replacements[j]);
            vec_last(&changes).text =
                arena_copy(&out->arena, edit->replacements[j].text, edit->replacements[j].len);
        }
    }
    if (crosses) {
        size_t bytes = changes.len * sizeof *changes.items;
        vec_push(&out->edits,
                 (struct edit){XXH3_64bits(first->text + places->offset, places->len) | 1, &shared_names_pass,
                               memcpy(arena_alloc(&out->arena, bytes), changes.items, bytes),
                               (uint32_t)changes.len, gain, SHARED_NAME_PRIOR, .alone = false});
    }
    vec_release(&changes);
}

void across_propose_shared_names(const struct candidate *candidate, const struct edit_list *edits,
                                 struct edit_list *out) {
    struct strmap names = {.borrows_keys = true};
    list_declared(candidate, &names);
    place_vec places = find_places(candidate, &names);
    for (size_t i = 0; i < edits->edits.len; i++)
        offer_edit(&places, candidate, &edits->edits.items[i]);
    vec_sort(&places, by_name);
    for (size_t first = 0, end; first < places.len; first = end) {
        for (end = first; end < places.len && places.items[end].name == places.items[first].name;)
            end++;
        if (end - first <= MAX_PLACES)
            join_edits(candidate, places.items + first, end - first, out);
    }
    vec_release(&places);
    strmap_release(&names);
}
