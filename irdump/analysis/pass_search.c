#include "irdump/analysis/pass_search.h"

#include "common/base/progress.h"
#include "irdump/listing/comparison.h"

bool bisect_passes(int first, int last, snapshot_question *question, void *context, struct bisection *result,
                   struct error *error) {
    *result = (struct bisection){.questions = 2};
    if (!question(context, first, &result->at_first, error) ||
        !question(context, last, &result->at_last, error))
        return false;
    if (result->at_first == result->at_last)
        return true;
    while (last - first > 1) {
        int middle = first + (last - first) / 2;
        bool answer;
        result->questions++;
        if (!question(context, middle, &answer, error))
            return false;
        *(answer == result->at_first ? &first : &last) = middle;
    }
    result->pass = last;
    return true;
}

bool snapshot_text(struct snapshots *snapshots, int limit, enum artifact stage, const struct regex *kernel,
                   struct strbuf *text, struct error *error) {
    struct listing listing;
    bool ok = snapshot_load(snapshots, limit, stage, &listing, error);
    bool *chosen = select_lines(&listing, &(struct filter){.kernel = kernel});
    for (size_t i = 0; i < listing.lines.len; i++)
        if (chosen[i])
            strbuf_addf(text, "%s\n", listing.lines.items[i].text);
    free(chosen);
    listing_release(&listing);
    return ok;
}

static bool stage_differs(struct snapshots *snapshots, const struct regex *kernel, const int limits[2],
                          enum artifact stage, bool *differs, struct error *error) {
    struct listing a = {0}, b = {0};
    bool ok = snapshot_load(snapshots, limits[0], stage, &a, error) &&
              snapshot_load(snapshots, limits[1], stage, &b, error);
    if (ok) {
        struct filter filter = {.kernel = kernel};
        bool *a_lines = select_lines(&a, &filter), *b_lines = select_lines(&b, &filter);
        struct comparison comparison;
        comparison_make(&comparison, &a, a_lines, &b, b_lines);
        *differs = comparison.added || comparison.removed;
        comparison_release(&comparison);
        free(a_lines);
        free(b_lines);
    }
    listing_release(&a);
    listing_release(&b);
    return ok;
}

struct range {
    int ends[2];
};

typedef VEC(struct range) range_list;

// Settles or halves each range. The new middles are compiled together, which keeps every core busy.
static bool refine(struct snapshots *snapshots, const struct regex *kernel, range_list *ranges, bool *changed,
                   struct error *error) {
    range_list halves = {0};
    VEC(int) middles = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < ranges->len; i++) {
        const int *ends = ranges->items[i].ends;
        bool differs = false;
        ok = stage_differs(snapshots, kernel, ends, STAGE_NVVM, &differs, error) &&
             (differs || stage_differs(snapshots, kernel, ends, STAGE_PTX, &differs, error));
        int middle = ends[0] + (ends[1] - ends[0]) / 2;
        if (differs && middle == ends[0]) {
            changed[ends[1] - 1] = true;
        } else if (differs) {
            vec_push(&middles, middle);
            vec_push(&halves, (struct range){{ends[0], middle}});
            vec_push(&halves, (struct range){{middle, ends[1]}});
        }
    }
    ok = ok && snapshots_make(snapshots, middles.items, middles.len, error);
    vec_release(&middles);
    vec_release(ranges);
    *ranges = halves;
    return ok;
}

bool find_changing_passes(struct snapshots *snapshots, const struct regex *kernel, int first, int last,
                          bool *changed, struct error *error) {
    struct progress progress;
    progress_init(&progress, stderr);
    range_list ranges = {0};
    vec_push(&ranges, (struct range){{first, last}});
    bool ok = snapshots_make(snapshots, ranges.items[0].ends, 2, error);
    while (ok && ranges.len) {
        progress_update(&progress, "%d compiles so far; %zu ranges of passes to look into",
                        snapshots->compiles, ranges.len);
        ok = refine(snapshots, kernel, &ranges, changed, error);
    }
    progress_clear(&progress);
    vec_release(&ranges);
    return ok;
}
