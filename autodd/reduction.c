#include "autodd/reduction.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "autodd/merged.h"
#include "autodd/model/preamble.h"
#include "autodd/phases.h"
#include "autodd/project_result.h"
#include "autodd/result.h"
#include "autodd/state.h"
#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/local.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

// However short the time limit, the first runs get this long, and so does the last confirmation after it.
#define GRACE_SECONDS 2.0

enum { SHOWN_OUTPUT_LINES = 12 };

static bool write_file(const char *path, const struct candidate *candidate, const char *preamble,
                       struct error *error) {
    struct candidate *result = candidate_with_preamble(candidate, preamble);
    const struct source *file = result->files.items[0];
    bool ok = file_write_atomic(path, file->text, file->len, error);
    candidate_release(result);
    return ok;
}

static bool write_output(struct reduction *reduction, struct candidate *candidate, const char *preamble,
                         struct error *error) {
    bool ok = task_is_project(reduction->task)
                  ? project_result_write(reduction, candidate, preamble, error)
                  : write_file(reduction->task->output, candidate, preamble, error);
    if (ok) {
        candidate_retain(candidate);
        candidate_release(reduction->saved);
        reduction->saved = candidate;
    }
    return ok;
}

// The input counts with its own headers, which later results have folded in.
static size_t tokens_in_output(const struct reduction *reduction) {
    if (!reduction->saved)
        return SIZE_MAX;
    return reduction->saved == reduction->task->candidate ? reduction->task->tokens
                                                          : reduction->saved->tokens;
}

// The state follows the search even while it is larger than the best, as after expanding macros or headers.
static bool save_progress(void *context, struct error *error) {
    struct reduction *reduction = context;
    const struct search *search = &reduction->search;
    struct candidate *confirmed = search_confirmed(search);

    struct state state = {reduction->identity, reduction->expanded, search->pool.totals.tests,
                          result_seconds(reduction)};
    if (!state_write(reduction->state_path, &state, confirmed, error))
        return false;
    if (confirmed->tokens > tokens_in_output(reduction))
        return true;
    return write_output(reduction, confirmed,
                        search->history.preamble_works ? search->history.preamble : NULL, error);
}

static void show_output(const struct strbuf *output) {
    int lines = 0;
    for (struct line rest = {output->data, output->len}, line;
         line_next(&rest, &line) && lines < SHOWN_OUTPUT_LINES;)
        if (line.len && ++lines)
            safe_printf(stderr, "  | %.*s\n", (int)(line.len < 300 ? line.len : 300), line.text);
}

// Until something better is known, the input itself is the result, so that one is there whenever we die.
static int calibrate(struct reduction *reduction, struct findings *findings) {
    struct task *task = reduction->task;
    bool is_new = !task_is_project(task) && !file_exists(task->output);
    if (is_new && !write_output(reduction, task->candidate, NULL, &findings->error))
        return cli_error("%s", findings->error.message);
    enum calibration outcome = oracle_calibrate(&reduction->oracle, task->candidate, findings);
    if (outcome == CALIBRATED)
        return EXIT_REDUCED;
    if (is_new)
        unlink(task->output);
    if (process_out_of_time()) {
        cli_error("--time-limit passed before %s had shown its failure", task->name);
        return EXIT_NO_FAILURE;
    }
    if (process_interrupted())
        return EXIT_INTERRUPTED;
    cli_error("%s", findings->error.message);
    show_output(&findings->output);
    return outcome == CALIBRATION_NO_FAILURE ? EXIT_NO_FAILURE : CLI_EXIT_ERROR;
}

static uint64_t identity_for(const struct reduction *reduction, const char *failure) {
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
    static const char label[] = "\n// Failure: ";
    struct strbuf text = {0};
    char *failure = !reduction->oracle.signature.pattern && file_read(reduction->task->output, &text, NULL)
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

static void start_search(struct reduction *reduction, const struct findings *findings) {
    const struct options *options = reduction->options;
    struct search *search = &reduction->search;
    struct strbuf text = {0};
    signature_describe(&reduction->oracle.signature, &text);
    reduction->signature = strbuf_detach(&text);
    reduction->toolchain = result_toolchain(&reduction->oracle.command);
    reduction->preamble = result_preamble(reduction);
    reduction->identity = identity_for(reduction, reduction->signature);

    reduction->tester = local_tester_create(&reduction->oracle);
    struct search_plan plan = {
        .tester = reduction->tester,
        .setup = &reduction->task->setup,
        .preamble = task_is_project(reduction->task) ? NULL : reduction->preamble,
        .started = reduction->started,
        .progress = &reduction->progress,
        .trace = options->trace,
        .save = save_progress,
        .context = reduction,
    };
    search_init(search, &plan, reduction->task->candidate, &findings->output);
    reduction->searching = true;
    status_note(&search->status, "Failure: %s", reduction->signature);
    for (size_t i = 0; i < findings->notes.len; i++)
        status_note(&search->status, "note: %s", findings->notes.items[i]);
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

static bool resume(struct reduction *reduction, struct error *error) {
    struct search *search = &reduction->search;
    const struct task *task = reduction->task;
    struct state state;
    struct candidate *candidate = state_read(reduction->state_path, &state, task->candidate, error);
    bool ok =
        candidate &&
        ((is_own_state(reduction, &state) && candidate->files.len == task->candidate->files.len) ||
         error_set(error, "%s is for another input, command or failure: leave out --resume to start afresh",
                   reduction->state_path));
    ok = ok && (!task_is_project(task) || project_result_furnish(reduction, error));
    if (ok) {
        recall_output(reduction);
        reduction->expanded = state.expanded;
        reduction->earlier_seconds = state.seconds;
        pool_count_other_tests(&search->pool, state.tests);
        status_note(&search->status, "Resuming from %zu tokens", candidate->tokens);
        ok = search_resume(search, candidate_retain(candidate)) ||
             error_set(error, "the text in %s no longer fails: leave out --resume to start afresh",
                       reduction->state_path);
    }
    candidate_release(candidate);
    return ok;
}

// One that cannot be read may be a later release's.
static bool holds_progress(const struct reduction *reduction) {
    struct state state;
    const struct candidate *input = reduction->task->candidate;
    struct candidate *saved = state_read(reduction->state_path, &state, input, NULL);
    bool holds = saved ? saved->hash != input->hash : file_exists(reduction->state_path);
    candidate_release(saved);
    return holds;
}

// Renames what an earlier run left for --resume, so that it can still be gone on from. A finished folder is
// renamed too, since the user may have added to it.
static bool set_earlier_aside(const struct reduction *reduction, struct error *error) {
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

static bool start_afresh(struct reduction *reduction, struct error *error) {
    return set_earlier_aside(reduction, error) &&
           (!task_is_project(reduction->task) || project_result_furnish(reduction, error)) &&
           save_progress(reduction, error);
}

// Writes the result once more, with the flags that are left in its comment.
static int conclude(struct reduction *reduction) {
    struct search *search = &reduction->search;
    bool confirmed;

    if (search->status.state == SEARCH_OUT_OF_TIME)
        search_confirm(search, &confirmed);
    progress_clear(&reduction->progress);
    if (search->status.state == SEARCH_BROKEN)
        return cli_error("%s; the best result so far is in %s", search->status.error.message,
                         reduction->task->shown_output);
    bool finished = search_is_going(search);
    struct candidate *best = finished || !reduction->saved ? search_confirmed(search) : reduction->saved;
    char *preamble =
        search->history.preamble || task_is_project(reduction->task) ? result_preamble(reduction) : NULL;
    struct error error;
    bool ok = write_output(reduction, best, preamble, &error);
    free(preamble);
    if (ok && finished && task_is_project(reduction->task)) {
        search_rest(search);
        project_result_trim(reduction);
        ok = merged_try(reduction, &error);
    }
    if (!ok)
        return cli_error("%s", error.message);
    if (finished)
        unlink(reduction->state_path);
    return search->status.state == SEARCH_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_REDUCED;
}

int reduction_run(struct reduction *reduction, struct task *task, const struct options *options,
                  double started) {
    *reduction = (struct reduction){.options = options,
                                    .task = task,
                                    .started = clock_seconds(),
                                    .state_path = state_path_of(task->output)};
    progress_init(&reduction->progress, options->quiet ? NULL : stderr);
    reduction->command = command_copy(&task->command);

    if (options->time_limit)
        process_interrupt_at(started + fmax(options->time_limit, GRACE_SECONDS));
    struct findings findings = {0};
    int status = oracle_init(&reduction->oracle, &options->failure, command_copy(&task->command),
                             &task->scope, options->jobs, &findings.error)
                     ? calibrate(reduction, &findings)
                     : cli_error("%s", findings.error.message);
    if (status == EXIT_REDUCED && options->time_limit)
        process_interrupt_at(fmax(started + options->time_limit, clock_seconds()) + GRACE_SECONDS);
    if (status == EXIT_REDUCED)
        start_search(reduction, &findings);
    findings_release(&findings);
    if (status != EXIT_REDUCED)
        return status;

    struct search *search = &reduction->search;
    struct error error;
    bool resumed = options->resume && file_exists(reduction->state_path);
    if (options->resume && !resumed)
        status_note(&search->status, "note: there is nothing to resume, so this starts from the input");
    if (!(resumed ? resume(reduction, &error) : start_afresh(reduction, &error)))
        return cli_error("%s", error.message);
    if (options->time_limit) // less the time for a last confirmation
        status_set_deadline(&search->status,
                            started + options->time_limit -
                                fmin(reduction->oracle.first_seconds, options->time_limit / 2));
    if (search_is_going(search))
        phases_run(reduction, resumed && search_current(search) != task->candidate);
    return conclude(reduction);
}

const struct nvcc_step *reduction_make_ptx(struct reduction *reduction, struct strbuf *ptx,
                                           struct error *error) {
    struct oracle *oracle = &reduction->oracle;
    struct worker *worker = &oracle->workers[0];
    size_t steps = oracle->replay.chain.len;
    if (steps < 2 || replay_step(&oracle->replay, steps - 1)->kind != NVCC_PTXAS) {
        error_set(error, "the failure is not in ptxas");
        return NULL;
    }

    struct observation run = {0};
    if (oracle_stage(oracle, worker, &(struct test){.candidate = reduction->saved}))
        replay_run(&oracle->replay, worker, steps - 1, &run);
    observation_release(&run);
    char *path =
        path_join(worker->sandbox.work_dir, nvcc_step_option(replay_step(&oracle->replay, steps - 2), "-o"));
    bool ok = file_read(path, ptx, error);
    free(path);
    return ok ? replay_step(&oracle->replay, steps - 1) : NULL;
}

void reduction_release(struct reduction *reduction) {
    if (reduction->searching) {
        search_release(&reduction->search);
        reduction->tester->free(reduction->tester);
    }
    progress_clear(&reduction->progress);
    oracle_release(&reduction->oracle);
    command_release(&reduction->command);
    candidate_release(reduction->saved);
    free(reduction->merged);
    free(reduction->signature);
    free(reduction->toolchain);
    free(reduction->preamble);
    free(reduction->state_path);
}
