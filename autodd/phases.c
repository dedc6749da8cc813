#include "autodd/phases.h"

#include "autodd/headers.h"
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/finish.h"
#include "common/base/alloc.h"

// Tests of a file with library headers are slow, and get quick once those are inlined and cut. So before
// that, only tests that are expected to remove this much of the file are worth their time.
#define WORTHWHILE_BEFORE_EXPANDING 0.01

static void fold_own_headers(struct reduction *reduction) {
    struct search *search = &reduction->search;
    struct candidate *folded = headers_fold_own(search_current(search), &reduction->oracle.command,
                                                &reduction->task->scope.trees, &reduction->task->tokens);
    if (folded && !search_adopt(search, folded, true) && search_is_going(search))
        status_note(&search->status,
                    "note: the failure goes away when its headers are folded into the file, so they "
                    "stay as they are");
}

static struct candidate *preprocess(struct reduction *reduction, struct error *why) {
    const struct candidate *current = search_current(&reduction->search);
    struct errand errand = reduction_ask(reduction, ERRAND_PREPROCESS, current);
    struct candidate *expanded =
        errand.succeeded ? candidate_from_preprocessed(current, (const char *const *)errand.words.items)
                         : NULL;
    *why = errand.error;
    errand_release(&errand);
    return expanded;
}

static bool try_expanding(struct reduction *reduction, struct error *why) {
    struct search *search = &reduction->search;
    bool confirmed = false;
    if (!search_confirm(search, &confirmed) || !search_current(search)->imports.hash)
        return true;
    status_set_activity(&search->status, "inlining headers");
    struct candidate *expanded = preprocess(reduction, why);
    if (!expanded)
        return false;
    status_note(&search->status, "Inlined the library headers: %zu tokens become %zu",
                search_current(search)->tokens, expanded->tokens);
    reduction->expanded = true;
    // What failed on the small file says nothing about a library.
    search_start_afresh(search);
    // Compilers say nothing of a system header, and clang's headers are not those that were inlined.
    soundness_set_learning(reduction->oracle.soundness, true);
    bool holds = search_adopt(search, expanded, true) && (!search_confirm(search, &confirmed) || confirmed);
    soundness_set_learning(reduction->oracle.soundness, false);
    return reduction->expanded =
               holds || error_set(why, "the failure goes away when the file is preprocessed");
}

// Returns false if there was nothing to expand, which a rollback may change.
static bool expand_library_headers(struct reduction *reduction) {
    struct search *search = &reduction->search;
    struct error why;
    if (!search_run(search, (struct goal){.least_share = WORTHWHILE_BEFORE_EXPANDING}) ||
        !search_current(search)->imports.hash || !search_run(search, (struct goal){.only = ROLE_IMPORTS}))
        return false;
    // What stood in the way may be gone once the file is as small as it gets.
    if (!try_expanding(reduction, &why) && search_run(search, (struct goal){0}) &&
        !try_expanding(reduction, &why) && search_is_going(search))
        status_note(&search->status, "note: the library headers stay included, since %s", why.message);
    return true;
}

// Comes last, so that the result fails under the user's own flags too.
static void minimise_flags(struct reduction *reduction, const struct strlist *flags) {
    struct search *search = &reduction->search;
    struct candidate *candidate = candidate_create();
    for (size_t i = 0; i < search_current(search)->files.len; i++)
        candidate_share_file(candidate, search_current(search)->files.items[i]);
    for (size_t i = 0; i < flags->len; i++)
        candidate_add_arg(candidate, flags->items[i]);
    search_drop_flags(search, candidate);
    if (search_confirmed(search)->args.len < flags->len) {
        command_release(&reduction->command);
        reduction->command = command_with_flags(&reduction->oracle.command, &search_confirmed(search)->args);
    }
    candidate_release(candidate);
}

// Returns false if the search stopped first.
static bool reduce_text(struct reduction *reduction, bool resumed, bool flags_follow) {
    struct search *search = &reduction->search;
    bool is_cuda = reduction->task->language == &cuda_language;
    if (is_cuda && !resumed && !task_is_project(reduction->task))
        fold_own_headers(reduction);
    if (search_current(search) == reduction->task->candidate)
        search_choose_level(search);
    bool may_expand = is_cuda && reduction->options->standalone && !reduction->expanded;
    for (bool confirmed = false; !confirmed;) {
        may_expand = may_expand && !expand_library_headers(reduction);
        if (!search_run(search, (struct goal){0}) || !search_explore(search))
            return false;
        search_tidy(search, reduction->oracle.signature.pattern ? reduction->oracle.signature.pattern
                                                                : reduction->signature);
        // Includes may be there only to make up for the implicit headers that a shortcut left out.
        if (search->history.current.level > 1 && search_current(search)->imports.hash &&
            !search_run(search, (struct goal){.only = ROLE_IMPORTS, .full_headers = true}))
            return false;
        if (flags_follow)
            search_try_without_flags(search);
        if (!search_confirm(search, &confirmed))
            return false;
    }
    return true;
}

void phases_run(struct reduction *reduction, bool resumed) {
    // A program's flags are part of what it means, and a hang makes each try cost the whole bound.
    bool costly = reduction->oracle.spec.run || reduction->oracle.signature.kind == SIGNATURE_HANG;
    struct strlist flags = {0};
    if (!reduction->options->keep_flags && (!costly || reduction->options->project))
        command_removable_flags(&reduction->oracle.command, &flags);
    if (reduce_text(reduction, resumed, flags.len) && flags.len)
        minimise_flags(reduction, &flags);
    strlist_release(&flags);
}
