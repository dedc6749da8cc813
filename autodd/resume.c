#include "autodd/resume.h"

#include <stdio.h>
#include <xxhash.h>

#include "autodd/project_result.h"
#include "autodd/result.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

uint64_t identity_for(const struct reduction *reduction, const char *failure) {
    struct strbuf text = {0};
    command_describe(&reduction->oracle.command, "{}", &text);
    strbuf_add_str(&text, failure);
    const struct candidate *input = reduction->task->candidate;
    uint64_t identity = XXH3_64bits(text.data, text.len);
    for (size_t i = 0; i < input->files.len; i++)
        identity = XXH3_64bits_withSeed(input->files.items[i]->text, input->files.items[i]->len, identity);
    strbuf_release(&text);
    return identity;
}

// An earlier release may have put the same failure in other words, which its result then holds.
static bool is_own_state(const struct reduction *reduction, const struct state *state) {
    if (state->identity == reduction->identity)
        return true;
    if (state->failure || reduction->oracle.signature.kind == SIGNATURE_DIFFERS)
        return false;
    static const char label[] = "\n// Failure: ";
    struct strbuf text = {0};
    char *failure = (!reduction->oracle.signature.pattern || reduction->oracle.signature.fault) &&
                            file_read(reduction->task->output, &text, NULL)
                        ? strstr(text.data, label)
                        : NULL;
    if (failure) {
        failure += strlen(label);
        failure[strcspn(failure, "\n")] = '\0';
    }
    bool is_own = failure && state->identity == identity_for(reduction, failure);
    strbuf_release(&text);
    return is_own;
}

static bool refuse(const struct reduction *reduction, struct error *error) {
    return error_set(error, "%s is for another input, command or failure: leave out --resume to start afresh",
                     reduction->state_path);
}

bool earlier_run_read(struct earlier_run *earlier, const struct reduction *reduction, struct error *error) {
    *earlier = (struct earlier_run){0};
    if (!reduction->options->resume || !file_exists(reduction->state_path))
        return true;
    const struct candidate *input = reduction->task->candidate;
    earlier->candidate = state_read(reduction->state_path, &earlier->state, input, error);
    return earlier->candidate &&
           (earlier->candidate->files.len == input->files.len || refuse(reduction, error));
}

void earlier_run_release(struct earlier_run *earlier) {
    candidate_release(earlier->candidate);
    state_release(&earlier->state);
}

// The output of the run that is resumed may be smaller than its state, and is then still the one to beat.
static void recall_output(struct reduction *reduction) {
    struct strbuf text = {0};
    if (!reduction->saved && file_read(reduction->task->output, &text, NULL) && text.len &&
        source_check(text.data, text.len, NULL)) {
        preamble_strip(&text, reduction->task->language);
        reduction->saved = candidate_of_text(reduction->task->language, reduction->task->input,
                                             strbuf_text(&text), text.len);
    }
    strbuf_release(&text);
}

bool earlier_run_resume(const struct earlier_run *earlier, struct reduction *reduction, struct error *error) {
    struct search *search = &reduction->search;
    if (!is_own_state(reduction, &earlier->state))
        return refuse(reduction, error);
    if (task_is_project(reduction->task) && !project_result_furnish(reduction, error))
        return false;
    recall_output(reduction);
    reduction->expanded = earlier->state.expanded;
    reduction->earlier_seconds = earlier->state.seconds;
    pool_count_other_tests(&search->pool, earlier->state.tests);
    status_note(&search->status, "Resuming from %zu tokens", earlier->candidate->tokens);
    if (search_current(search) == earlier->candidate) { // the first runs were of it
        search_choose_level(search);
        return true;
    }
    // An earlier release may have let the text gain flaws.
    soundness_set_learning(reduction->oracle.soundness, true);
    bool fails = search_resume(search, candidate_retain(earlier->candidate));
    soundness_set_learning(reduction->oracle.soundness, false);
    return fails || error_set(error, "the text in %s no longer fails: leave out --resume to start afresh",
                              reduction->state_path);
}

// One that cannot be read may be a later release's.
static bool holds_progress(const struct reduction *reduction) {
    struct state state = {0};
    const struct candidate *input = reduction->task->candidate;
    struct candidate *saved = state_read(reduction->state_path, &state, input, NULL);
    bool holds = saved ? saved->hash != input->hash : file_exists(reduction->state_path);
    candidate_release(saved);
    state_release(&state);
    return holds;
}

bool earlier_run_set_aside(const struct reduction *reduction, struct error *error) {
    const struct task *task = reduction->task;
    bool unfinished = holds_progress(reduction);
    if (!unfinished && !project_result_exists(task->output))
        return true;
    const char *extension = path_extension(task->output);
    char *kept = NULL, *state = NULL;
    for (int number = 1; !kept || file_exists(kept) || file_exists(state); number++) {
        free(kept);
        free(state);
        kept = xformat("%.*s.%s%d%s", (int)(extension - task->output), task->output,
                       unfinished ? "unfinished" : "earlier", number, extension);
        state = state_path_of(kept);
    }
    bool ok =
        (rename(task->output, kept) == 0 && (!unfinished || rename(reduction->state_path, state) == 0)) ||
        error_set_errno(error, "cannot keep %s as %s", task->shown_output, kept);
    if (ok)
        cli_warning(
            unfinished
                ? "%s was unfinished, and is kept as %s; to go on from it, give that with -o, and --resume"
                : "the earlier %s is kept as %s",
            task->shown_output, kept + (strlen(task->output) - strlen(task->shown_output)));
    free(state);
    free(kept);
    return ok;
}
