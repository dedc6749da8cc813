#include "autodd/phases.h"

#include "autodd/headers.h"
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/finish.h"
#include "common/base/alloc.h"

// Tests of a file with library headers are slow, and get quick once those are inlined and cut. So before
// that, only tests that are expected to remove this much of the file are worth their time.
#define WORTHWHILE_BEFORE_EXPANDING 0.01
#define WORTHWHILE_BEFORE_GROWING 0.0005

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
    search_expect_ending(search, (struct ending){0});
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
    bool holds = search_adopt_and_confirm(search, expanded);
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
    search_drop_flags(search);
    if (search_confirmed(search)->args.len < flags->len) {
        command_release(&reduction->command);
        reduction->command = command_with_flags(&reduction->oracle.command, &search_confirmed(search)->args);
    }
}

// Returns false if the search stopped first.
static bool reduce_text(struct reduction *reduction, bool resumed, const struct strlist *flags) {
    struct search *search = &reduction->search;
    bool is_cuda = reduction->task->language == &cuda_language;
    if (is_cuda && !resumed && !task_is_project(reduction->task))
        fold_own_headers(reduction);
    if (search_current(search) == reduction->task->candidate)
        search_choose_level(search);
    bool may_expand = is_cuda && reduction->options->standalone && !reduction->expanded;
    const char *pattern = reduction->oracle.signature.pattern;
    for (bool confirmed = false; !confirmed;) {
        search_expect_ending(search, (struct ending){.is_untidied = true});
        may_expand = may_expand && !expand_library_headers(reduction);
        search_expect_ending(
            search, (struct ending){.kept_names = pattern ? pattern : reduction->signature, .flags = flags});
        // A program's tests are slow, and the last sweep takes most of them.
        if (reduction->oracle.spec.run &&
            (!search_run(search, (struct goal){.least_share = WORTHWHILE_BEFORE_GROWING}) ||
             !search_explore(search)))
            return false;
        if (!search_run(search, (struct goal){0}) || !search_explore(search))
            return false;
        search_tidy(search);
        // Includes may be there only to make up for the implicit headers that a shortcut left out.
        if (search->history.current.level > 1 && search_current(search)->imports.hash &&
            !search_run(search, (struct goal){.only = ROLE_IMPORTS, .full_headers = true}))
            return false;
        search_rehearse(search);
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
    if (reduce_text(reduction, resumed, &flags) && flags.len)
        minimise_flags(reduction, &flags);
    search_expect_ending(&reduction->search, (struct ending){0});
    strlist_release(&flags);
}
