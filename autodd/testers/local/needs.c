#include "autodd/testers/local/needs.h"

#include <dirent.h>
#include <stdio.h>

#include "autodd/testers/local/mirror.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// After this many, whatever is still in question stays.
enum { MAX_TESTS = 48 };

struct sifting {
    struct oracle *oracle;
    struct test test;
    struct strlist entries;
    char *attic; // where they are while hidden
    int tests;
    struct progress *progress;
};

// Without one of these, a build tree would start to configure itself anew.
static bool configures_cmake(const char *path) {
    return str_equal(path_basename(path), "CMakeLists.txt") || path_extension_is_among(path, ".cmake .in ");
}

// What lies beside the way to the files. A build tree is kept whole.
static void list_entries(struct sandbox_layout *layout, const char *real_dir, struct strlist *entries) {
    struct dirent **names;
    int count =
        build_tree_around(&layout->scope->trees, real_dir) ? -1 : scandir(real_dir, &names, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = path_join(real_dir, names[i]->d_name);
        if (sandbox_layout_leads_through(layout, path))
            list_entries(layout, path, entries);
        else if (!mirror_leaves_out(layout, path))
            strlist_add(layout->scope->trees.len && configures_cmake(path) ? &layout->needed : entries, path);
        free(path);
        free(names[i]);
    }
    if (count >= 0)
        free(names);
}

static void move_entries(const struct sifting *sifting, const struct sandbox *sandbox, size_t first,
                         size_t end, bool away) {
    for (size_t i = first; i < end && sandbox->root; i++) {
        char *place = sandbox_path(sandbox, sifting->entries.items[i]);
        char *stored = xformat("%s/%s-%zu", sifting->attic, path_basename(sandbox->root), i);
        rename(away ? place : stored, away ? stored : place);
        free(stored);
        free(place);
    }
}

// No guard need judge a text that is known, but a flaky failure needs its repeats, and the command of
// --valid-with its own files.
static bool still_fails(const struct sifting *sifting) {
    struct oracle *oracle = sifting->oracle;
    return (oracle->rate < 1 || oracle->spec.valid_with
                ? oracle_test(oracle, oracle->workers, &sifting->test, NULL)
                : oracle_sample(oracle, oracle->workers, &sifting->test)) == VERDICT_KEPT;
}

// They are gone from the first sandbox already.
static void hide_for_good(const struct sifting *sifting, size_t first, size_t end) {
    struct oracle *oracle = sifting->oracle;
    for (int other = 1; other < oracle->worker_count; other++)
        move_entries(sifting, &oracle->workers[other].sandbox, first, end, true);
    for (size_t i = first; i < end; i++)
        strlist_add(&oracle->layout.hidden, sifting->entries.items[i]);
}

// `is_needed`: something among them is known to be. Returns whether all of them went.
static bool sift(struct sifting *sifting, size_t first, size_t end, bool is_needed) {
    struct oracle *oracle = sifting->oracle;
    struct worker *worker = &oracle->workers[0];
    if (first == end || sifting->tests == MAX_TESTS || worker_stopped(worker))
        return false;
    if (!is_needed) {
        progress_update(sifting->progress, "finding out which other files the command needs: %zu of %zu",
                        first, sifting->entries.len);
        sifting->tests++;
        move_entries(sifting, &worker->sandbox, first, end, true);
        if (still_fails(sifting)) {
            hide_for_good(sifting, first, end);
            return true;
        }
        move_entries(sifting, &worker->sandbox, first, end, false);
    }
    size_t middle = (first + end) / 2;
    if (middle == first && !worker_stopped(worker))
        strlist_add(&oracle->layout.needed, sifting->entries.items[first]);
    if (middle > first)
        sift(sifting, middle, end, sift(sifting, first, middle, false));
    return false;
}

// A build tree notices a missing file without building all the others again.
static void choose_level(struct sifting *sifting) {
    struct oracle *oracle = sifting->oracle;
    if (oracle->level_count < 2 || !oracle->levels[1].incremental)
        return;
    sifting->tests++;
    sifting->test.level = 1;
    sifting->test.level = oracle_sample(oracle, oracle->workers, &sifting->test) == VERDICT_KEPT;
}

// It is kept to the end, since a sandbox knows its furniture by inode, and a new file might get a freed one.
static char *new_attic(const struct oracle *oracle) {
    return xformat("%s/hidden%zu", oracle->dir, oracle->layout.hidden.len);
}

int needs_hide_the_rest(struct oracle *oracle, const struct candidate *candidate, struct progress *progress) {
    struct sifting sifting = {
        oracle, {.candidate = candidate}, .progress = progress, .attic = new_attic(oracle)};
    strlist_release(&oracle->layout.needed);
    list_entries(&oracle->layout, oracle->layout.scope->top, &sifting.entries);
    choose_level(&sifting);
    if (dir_make_all(sifting.attic, NULL))
        sift(&sifting, 0, sifting.entries.len, false);
    strlist_release(&sifting.entries);
    free(sifting.attic);
    return sifting.tests;
}

void needs_hide(struct oracle *oracle, const struct strlist *paths) {
    struct sifting sifting = {.oracle = oracle, .attic = new_attic(oracle)};
    for (size_t i = 0; i < paths->len; i++)
        if (!strlist_contains(&oracle->layout.hidden, paths->items[i]))
            strlist_add(&sifting.entries, paths->items[i]);
    dir_make_all(sifting.attic, NULL);
    move_entries(&sifting, &oracle->workers[0].sandbox, 0, sifting.entries.len, true);
    hide_for_good(&sifting, 0, sifting.entries.len);
    strlist_release(&sifting.entries);
    free(sifting.attic);
}
