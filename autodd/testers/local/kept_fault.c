#include "autodd/testers/local/kept_fault.h"

#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/path.h"
#include "common/base/str.h"

struct origin_range {
    uint64_t first, len;
};

struct kept_fault {
    const char *main_name;
    char *what, *kernel, *description;
    enum address_kind address;
    // Bits of addresses that will do too. Which threads a partial log tells of is up to chance.
    unsigned other_addresses;

    pthread_mutex_t lock;
    struct number_map pins;         // the origins of the statement's bytes
    size_t depth;                   // frames inside the pinned one, which lie in other files
    VEC(struct origin_range) roots; // the texts that the pins were taken from
};

const struct frame *frame_in_candidate(const frame_vec *frames, const struct candidate *candidate,
                                       const char *main_name, size_t *file) {
    for (size_t i = 0; i < frames->len; i++)
        for (*file = 0; *file < candidate->files.len; ++*file)
            if (str_equal(frames->items[i].file,
                          *file ? path_basename(candidate->files.items[*file]->name) : main_name))
                return &frames->items[i];
    return NULL;
}

// Where an access lies in a candidate.
struct site {
    const struct source *file; // NULL if it is not in it
    uint32_t start, end;       // of the line
    size_t depth;
};

static struct site site_of(const struct kept_fault *kept, const frame_vec *frames,
                           const struct candidate *candidate) {
    size_t index;
    const struct frame *frame = frame_in_candidate(frames, candidate, kept->main_name, &index);
    if (!frame)
        return (struct site){.depth = SIZE_MAX};
    const struct source *file = candidate->files.items[index];
    struct line line = line_numbered((struct line){file->text, file->len}, (size_t)frame->line);
    uint32_t start = line.text ? (uint32_t)(line.text - file->text) : 0;
    return (struct site){file, start, start + (uint32_t)line.len, (size_t)(frame - frames->items)};
}

// The compiler may blame any line of a statement that has several.
static void pin(struct kept_fault *kept, struct site site) {
    if (!site.file)
        return;
    const char *text = site.file->text;
    uint32_t start = site.start, end = site.end;
    while (start && !strchr(";{}", text[start - 1]))
        start--;
    while (end > start && isspace((unsigned char)text[end - 1]))
        end--;
    if (!memchr(text + site.start, ';', site.end - site.start) && end && !strchr("{}", text[end - 1]))
        end += (uint32_t)strcspn(text + end, ";{}");
    for (uint32_t at = start; at < end; at++)
        if (!isspace((unsigned char)text[at]) && !strchr("{}", text[at]))
            number_map_put(&kept->pins, source_origin(site.file, at), 1);
}

static void pin_fault(struct kept_fault *kept, const struct fault *fault, const struct candidate *candidate) {
    struct site site = site_of(kept, &fault->frames, candidate);
    pin(kept, site);
    pin(kept, site_of(kept, &fault->partner, candidate));
    kept->depth = site.depth;
    for (size_t i = 0; i < candidate->files.len; i++) {
        const struct source *file = candidate->files.items[i];
        for (size_t run = 0; run < file->origins.len; run++) {
            const struct origin_run *at = &file->origins.items[run];
            vec_push(&kept->roots,
                     (struct origin_range){
                         at->origin, (run + 1 < file->origins.len ? at[1].offset : file->len) - at->offset});
        }
    }
}

static bool is_pinned(const struct kept_fault *kept, struct site site) {
    for (uint32_t at = site.start; at < site.end; at++)
        if (number_map_get(&kept->pins, source_origin(site.file, at)))
            return true;
    return false;
}

static bool is_known(const struct kept_fault *kept, uint64_t origin) {
    for (size_t i = 0; i < kept->roots.len; i++)
        if (origin - kept->roots.items[i].first < kept->roots.items[i].len)
            return true;
    return false;
}

// Renaming, laying out and preprocessing give a text of new bytes, which means what the old one did.
static bool is_new_text(const struct kept_fault *kept, const struct source *file) {
    for (size_t run = 0; run < file->origins.len; run++)
        if (is_known(kept, file->origins.items[run].origin))
            return false;
    return true;
}

// The pins follow the statement into a new text, and into a header that has been folded in.
static bool is_at_statement(struct kept_fault *kept, const struct fault *fault,
                            const struct candidate *candidate, bool follow) {
    struct site site = site_of(kept, &fault->frames, candidate),
                partner = site_of(kept, &fault->partner, candidate);
    if (!site.file)
        return kept->depth == SIZE_MAX;
    if (is_pinned(kept, site))
        return !partner.file || is_pinned(kept, partner);
    if (!follow || !(is_new_text(kept, site.file) ||
                     (site.depth < kept->depth && !is_known(kept, source_origin(site.file, site.end - 1)))))
        return false;
    pin_fault(kept, fault, candidate);
    return true;
}

static bool is_like(const char *what, const char *kernel, const struct fault *fault) {
    return str_equal(what, fault->what) &&
           str_equal(kernel ? kernel : "", fault->kernel ? fault->kernel : "");
}

static bool is_out_of_bounds(enum address_kind address) {
    return address >= ADDRESS_FREED && address <= ADDRESS_FAR;
}

static bool has_same_line(const struct fault *a, const struct fault *b) {
    return a->frames.len && b->frames.len && a->frames.items[0].line == b->frames.items[0].line &&
           str_equal(a->frames.items[0].file, b->frames.items[0].file);
}

static const struct fault *described_in(const struct faults *faults, const char *known) {
    for (size_t i = 0; known && i < faults->list.len; i++) {
        char *description = fault_describe(&faults->list.items[i]);
        bool found = str_ends_with(known, description);
        free(description);
        if (found)
            return &faults->list.items[i];
    }
    return NULL;
}

struct kept_fault *kept_fault_create(const struct faults *faults, const struct candidate *candidate,
                                     const char *main_name, const char *known) {
    if (!faults->list.items)
        return NULL;
    const struct fault *first = faults->list.items, *end = first + faults->list.len, *chosen = first;
    while (chosen < end && !chosen->frames.len)
        chosen++;
    chosen = chosen < end ? chosen : first;
    const struct fault *again = described_in(faults, known);
    chosen = again ? again : chosen;
    struct kept_fault *kept = xcalloc(1, sizeof *kept);
    // The threads of an overrun stray by different amounts, and the nearest tells its story.
    for (const struct fault *other = chosen; other < end; other++) {
        if (!is_like(chosen->what, chosen->kernel, other) || !has_same_line(chosen, other) ||
            !is_out_of_bounds(chosen->address) || !is_out_of_bounds(other->address))
            continue;
        kept->other_addresses |= 1U << other->address;
        chosen = !again && other->address < chosen->address ? other : chosen;
    }
    kept->main_name = main_name;
    kept->what = xstrdup(chosen->what);
    kept->kernel = chosen->kernel ? xstrdup(chosen->kernel) : NULL;
    kept->description = fault_describe(chosen);
    kept->address = chosen->address;
    pthread_mutex_init(&kept->lock, NULL);
    pin_fault(kept, chosen, candidate);
    return kept;
}

void kept_fault_free(struct kept_fault *kept) {
    if (!kept)
        return;
    pthread_mutex_destroy(&kept->lock);
    number_map_release(&kept->pins);
    vec_release(&kept->roots);
    free(kept->what);
    free(kept->kernel);
    free(kept->description);
    free(kept);
}

const char *kept_fault_description(const struct kept_fault *kept) {
    return kept->description;
}

bool kept_fault_is_after_free(const struct kept_fault *kept) {
    return kept->address == ADDRESS_FREED;
}

static bool is_at_statement_locked(struct kept_fault *kept, const struct fault *fault,
                                   const struct candidate *candidate, bool follow) {
    pthread_mutex_lock(&kept->lock);
    bool is_there = is_at_statement(kept, fault, candidate, follow);
    pthread_mutex_unlock(&kept->lock);
    return is_there;
}

const struct fault *kept_fault_find(struct kept_fault *kept, const struct faults *faults,
                                    const struct candidate *candidate) {
    unsigned addresses = 1U << kept->address | (faults->is_partial ? kept->other_addresses : 0);
    for (size_t i = 0; i < faults->list.len; i++) {
        const struct fault *fault = &faults->list.items[i];
        if (addresses >> fault->address & 1 && is_like(kept->what, kept->kernel, fault) &&
            is_at_statement_locked(kept, fault, candidate, true))
            return fault;
    }
    return NULL;
}

bool kept_fault_covers(struct kept_fault *kept, const struct fault *fault,
                       const struct candidate *candidate) {
    return (fault->address == kept->address ||
            (is_out_of_bounds(fault->address) && is_out_of_bounds(kept->address))) &&
           is_like(kept->what, kept->kernel, fault) && is_at_statement_locked(kept, fault, candidate, false);
}
