#include "autodd/reduction.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "autodd/evidence.h"
#include "autodd/merged.h"
#include "autodd/model/preamble.h"
#include "autodd/phases.h"
#include "autodd/project_result.h"
#include "autodd/result.h"
#include "autodd/resume.h"
#include "autodd/state.h"
#include "autodd/stray_files.h"
#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/local.h"
#include "autodd/testers/simulated/simulated.h"
#include "autodd/testers/slurm/slurm.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

// However short the time limit, the first runs get this long, and so does the last confirmation after it.
#define GRACE_SECONDS 2.0
#define FIRST_CONFIRMATION_OVERTIME 3 // times the first runs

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

    struct state state = {reduction->identity,       reduction->expanded,
                          search->pool.totals.tests, result_seconds(reduction),
                          reduction->signature,      reduction->input_quote,
                          reduction->oracle.rate,    reduction->oracle.run.guards.in_shortcut};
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

static enum calibration calibrate_on_cluster(struct reduction *reduction, const struct candidate *start,
                                             struct findings *findings) {
    const struct options *options = reduction->options;
    char *beside_result = path_dirname(reduction->task->output);
    struct slurm_plan plan = {options->slurm, &options->arguments, options->jobs, beside_result,
                              &reduction->progress};
    reduction->cluster = slurm_tester_create(&plan, &reduction->oracle);
    enum calibration outcome = slurm_calibrate(reduction->cluster, start, findings);
    command_release(&reduction->command);
    reduction->command = command_copy(&reduction->oracle.command); // as the nodes have located it
    free(beside_result);
    return outcome;
}

struct first_runs {
    struct reduction *reduction;
    atomic_bool are_over;
};

static void *show_first_runs(void *context) {
    enum { PAUSE_MICROSECONDS = 20000 };
    struct first_runs *runs = context;
    for (; !runs->are_over; usleep(PAUSE_MICROSECONDS)) {
        int seconds = (int)(clock_seconds() - runs->reduction->started);
        progress_update(&runs->reduction->progress, "running the input, %d:%02d", seconds / 60, seconds % 60);
    }
    progress_clear(&runs->reduction->progress);
    return NULL;
}

// Under compute-sanitizer's tools, a program's first runs may take minutes.
static enum calibration calibrate_here(struct reduction *reduction, const struct candidate *start,
                                       struct findings *findings) {
    struct first_runs runs = {reduction, false};
    pthread_t shower;
    bool is_shown =
        reduction->options->failure.run && pthread_create(&shower, NULL, show_first_runs, &runs) == 0;
    enum calibration outcome = oracle_calibrate(&reduction->oracle, start, findings);
    runs.are_over = true;
    if (is_shown)
        pthread_join(shower, NULL);
    return outcome;
}

// Until something better is known, the input itself is the result, so that one is there whenever we die.
static int calibrate(struct reduction *reduction, const struct candidate *start, struct findings *findings) {
    struct task *task = reduction->task;
    bool is_new = !task_is_project(task) && !file_exists(task->output);
    if (is_new && !write_output(reduction, task->candidate, NULL, &findings->error))
        return cli_error("%s", findings->error.message);
    enum calibration outcome = reduction->options->slurm ? calibrate_on_cluster(reduction, start, findings)
                                                         : calibrate_here(reduction, start, findings);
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
    if (outcome == CALIBRATION_NO_FAILURE && start != task->candidate)
        return cli_error(
            "the text in %s no longer fails, or is for another input: leave out --resume to start afresh",
            reduction->state_path);
    cli_error("%s", findings->error.message);
    show_output(&findings->output);
    return outcome == CALIBRATION_NO_FAILURE ? EXIT_NO_FAILURE : CLI_EXIT_ERROR;
}

static void start_search(struct reduction *reduction, struct candidate *start,
                         const struct findings *findings) {
    const struct options *options = reduction->options;
    struct search *search = &reduction->search;
    struct strbuf text = {0};
    signature_describe(&reduction->oracle.signature, &text);
    reduction->signature = strbuf_detach(&text);
    struct errand versions = reduction_ask(reduction, ERRAND_VERSIONS, NULL);
    reduction->toolchain = strbuf_detach(&versions.text);
    reduction->preamble = result_preamble(reduction);
    reduction->identity = identity_for(reduction, reduction->signature);

    reduction->tester = reduction->cluster ? reduction->cluster : local_tester_create(&reduction->oracle);
    if (options->simulated_jobs) {
        reduction->tester = simulated_tester_around(
            reduction->tester,
            (struct virtual_clock){
                options->simulated_jobs, options->simulated_seconds, worker_span(reduction->oracle.workers),
                reduction->oracle.workers->shared_seconds, options->simulated_records,
                front_ends_kept(options->simulated_jobs), &reduction->oracle.early_warm_ups});
    }
    struct search_plan plan = {
        .tester = reduction->tester,
        .setup = &reduction->task->setup,
        .preamble = task_is_project(reduction->task) ? NULL : reduction->preamble,
        .started = options->simulated_jobs ? 0 : reduction->started,
        .progress = &reduction->progress,
        .trace = options->trace,
        .save = save_progress,
        .context = reduction,
    };
    search_init(search, &plan, start, &findings->output);
    reduction->searching = true;
    status_note(&search->status, "Failure: %s", reduction->signature);
    for (size_t i = 0; i < findings->notes.len; i++)
        status_note(&search->status, "note: %s", findings->notes.items[i]);
}

static bool start_afresh(struct reduction *reduction, struct error *error) {
    return earlier_run_set_aside(reduction, error) &&
           (!task_is_project(reduction->task) || project_result_furnish(reduction, error)) &&
           save_progress(reduction, error);
}

// With the flags that are left in its comment, and the evidence.
static bool write_last_output(struct reduction *reduction, struct candidate *best, struct error *error) {
    const struct search *search = &reduction->search;
    bool has_comment = (search->history.preamble || task_is_project(reduction->task)) && reduction->preamble;
    struct evidence evidence = {0};
    if (best == search_confirmed(search) && reduction->input_quote)
        evidence = evidence_of_result(reduction, has_comment ? PREAMBLE_LINES_WITH_QUOTES : 0);
    reduction->result_quote = evidence.quote;
    char *preamble = has_comment ? result_preamble(reduction) : NULL;
    struct candidate *marked = has_comment ? evidence_mark(&evidence, best) : candidate_retain(best);
    bool ok = write_output(reduction, marked, preamble, error);
    candidate_release(marked);
    free(preamble);
    return ok;
}

// A program's confirmation is slow, and with none before it, cutting it short would leave the input as it
// was.
static void wrap_up(struct reduction *reduction) {
    struct search *search = &reduction->search;
    const struct candidate *input = reduction->task->candidate;
    if (reduction->options->failure.run && search_confirmed(search) == input &&
        search_current(search) != input)
        process_interrupt_at(fmax(search->status.deadline, clock_seconds()) + GRACE_SECONDS +
                             FIRST_CONFIRMATION_OVERTIME * reduction->oracle.first_seconds);
    search_wrap_up(search, search_current(search) != input);
}

// A program is confirmed so seldom that most of the work may be unsaved.
static void wrap_up_after_ctrl_c(struct reduction *reduction) {
    struct search *search = &reduction->search;
    if (!reduction->options->failure.run || reduction->cluster ||
        search_current(search)->tokens >= search_confirmed(search)->tokens)
        return;
    search_rest(search);
    if (!process_forget_ctrl_c())
        return;
    status_note(&search->status,
                "Confirming the latest %zu tokens; another Ctrl-C stops at the %zu before them",
                search_current(search)->tokens, search_confirmed(search)->tokens);
    search_wrap_up(search, true);
}

static int conclude(struct reduction *reduction) {
    struct search *search = &reduction->search;
    if (search->status.state == SEARCH_OUT_OF_TIME)
        wrap_up(reduction);
    else if (search->status.state == SEARCH_INTERRUPTED)
        wrap_up_after_ctrl_c(reduction);
    progress_clear(&reduction->progress);
    if (search->status.state == SEARCH_BROKEN)
        return cli_error("%s; the best result so far is in %s", search->status.error.message,
                         reduction->task->shown_output);
    bool finished = search_is_going(search);
    struct error error;
    bool ok = write_last_output(
        reduction, finished || !reduction->saved ? search_confirmed(search) : reduction->saved, &error);
    stray_files_write(reduction);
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

// A program's first runs cost too much to repeat on the input, so they are of what is resumed.
static int open_reduction(struct reduction *reduction, const struct earlier_run *earlier, double started) {
    const struct options *options = reduction->options;
    struct task *task = reduction->task;
    struct candidate *start =
        earlier->candidate && options->failure.run ? earlier->candidate : task->candidate;
    struct failure_spec spec = options->failure;
    spec.simulated_workers = options->simulated_jobs;
    spec.known = (struct known_failure){earlier->state.failure, earlier->state.rate, earlier->state.guards};
    if (options->time_limit)
        process_interrupt_at(started + fmax(options->time_limit, GRACE_SECONDS));
    struct findings findings = {0};
    int status = oracle_init(&reduction->oracle, &spec, command_copy(&task->command), &task->scope,
                             options->slurm ? 1 : options->jobs, &findings.error)
                     ? calibrate(reduction, start, &findings)
                     : cli_error("%s", findings.error.message);
    if (status == EXIT_REDUCED) {
        if (options->time_limit)
            process_interrupt_at(fmax(started + options->time_limit, clock_seconds()) + GRACE_SECONDS);
        reduction->input_quote = start == task->candidate ? evidence_of_input(reduction, &findings.output)
                                 : earlier->state.quote   ? xstrdup(earlier->state.quote)
                                                          : NULL;
        start_search(reduction, start, &findings);
    }
    findings_release(&findings);
    return status;
}

static int reduce(struct reduction *reduction, const struct earlier_run *earlier, double started) {
    const struct options *options = reduction->options;
    struct search *search = &reduction->search;
    struct error error;
    if (options->time_limit) {
        status_set_deadline(&search->status, started + options->time_limit);
        status_note_confirmation(&search->status, reduction->oracle.first_seconds);
    }
    if (options->resume && !earlier->candidate)
        status_note(&search->status, "note: there is nothing to resume, so this starts from the input");
    if (!(earlier->candidate ? earlier_run_resume(earlier, reduction, &error)
                             : start_afresh(reduction, &error)))
        return cli_error("%s", error.message);
    if (search_is_going(search))
        phases_run(reduction,
                   earlier->candidate && search_current(search)->hash != reduction->task->candidate->hash);
    return conclude(reduction);
}

int reduction_run(struct reduction *reduction, struct task *task, const struct options *options,
                  double started) {
    *reduction = (struct reduction){.options = options,
                                    .task = task,
                                    .started = clock_seconds(),
                                    .state_path = state_path_of(task->output)};
    progress_init(&reduction->progress, options->quiet ? NULL : stderr);
    reduction->command = command_copy(&task->command);
    struct earlier_run earlier;
    struct error error;
    int status = earlier_run_read(&earlier, reduction, &error) ? open_reduction(reduction, &earlier, started)
                                                               : cli_error("%s", error.message);
    if (status == EXIT_REDUCED)
        status = reduce(reduction, &earlier, started);
    earlier_run_release(&earlier);
    return status;
}

struct errand reduction_ask(struct reduction *reduction, enum errand_kind kind,
                            const struct candidate *candidate) {
    struct errand errand = {.kind = kind, .candidate = candidate, .progress = &reduction->progress};
    if (reduction->cluster)
        slurm_run_errand(reduction->cluster, &errand);
    else
        errand_run(&errand, &reduction->oracle);
    if (errand.tests)
        pool_count_other_tests(&reduction->search.pool, (size_t)errand.tests);
    return errand;
}

void reduction_release(struct reduction *reduction) {
    if (reduction->searching) {
        search_release(&reduction->search);
        reduction->tester->free(reduction->tester);
    } else if (reduction->cluster) {
        reduction->cluster->free(reduction->cluster);
    }
    progress_clear(&reduction->progress);
    oracle_release(&reduction->oracle);
    command_release(&reduction->command);
    candidate_release(reduction->saved);
    free(reduction->merged);
    free(reduction->input_quote);
    free(reduction->result_quote);
    strlist_release(&reduction->strays);
    free(reduction->signature);
    free(reduction->toolchain);
    free(reduction->preamble);
    free(reduction->state_path);
}
