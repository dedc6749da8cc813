#include "autodd/search/ledger.h"

#include "autodd/search/absorb.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/safe_text.h"

// A merge gives way to a newer one during this much of a test's time.
#define YOUNG_SHARE 0.3

void version_set(struct version *version, struct candidate *candidate, int level) {
    candidate_retain(candidate);
    candidate_release(version->candidate);
    *version = (struct version){candidate, level};
}

void ledger_drop_proposal(struct search *search) {
    proposal_release(search->proposal);
    proposal_release(search->ahead);
    search->proposal = search->ahead = NULL;
}

void ledger_set_current(struct search *search, struct candidate *candidate, int level) {
    version_set(&search->current, candidate, level);
    *(struct cached_verdict *)table_insert(&search->verdicts, candidate->hash) =
        (struct cached_verdict){.kept = true, .visited = true, .level = level};
    ledger_drop_proposal(search);
}

void ledger_note(struct search *search, const char *format, ...) {
    if (!search->progress->stream)
        return;
    progress_clear(search->progress);
    struct strbuf line = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&line, format, args);
    va_end(args);
    safe_printf(search->progress->stream, "%s\n", line.data);
    strbuf_release(&line);
}

struct job *ledger_new_job(const struct search *search, enum job_kind kind, struct candidate *candidate) {
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){
        .references = 1,
        .kind = kind,
        .candidate = candidate,
        .own_flags = search->goal.own_flags,
        .level = search->current.level,
        .cautious = search->cautious,
        .generation = search->generation,
        .started = clock_seconds(),
    };
    return job;
}

void ledger_free_job(struct job *job) {
    if (!job || --job->references > 0)
        return;
    candidate_release(job->candidate);
    proposal_release(job->proposal);
    proposal_release(job->assumed_from);
    vec_release(&job->batch);
    vec_release(&job->assumed);
    strbuf_release(&job->output);
    study_release(&job->study);
    free(job);
}

void ledger_start_confirm(struct search *search) {
    struct job *job = ledger_new_job(search, JOB_CONFIRM, candidate_retain(search->current.candidate));
    job->preamble = search->preamble;
    pool_start(&search->pool, job);
}

bool ledger_is_running(const struct search *search, enum job_kind kind) {
    for (int i = 0; i < search->oracle->worker_count; i++)
        if (search->pool.running[i] && search->pool.running[i]->kind == kind)
            return true;
    return false;
}

static void show_progress(struct search *search) {
    double seconds = clock_seconds() - search->started;
    progress_update(search->progress, "%zu tokens, %zu tests, %.1f a second, %s, %d:%02d",
                    search->current.candidate->tokens, search->totals.tests,
                    (double)search->totals.tests / seconds, search->activity, (int)seconds / 60,
                    (int)seconds % 60);
}

static void count_job(struct search_totals *totals, const struct job *job) {
    totals->tests += (size_t)job->runs;
    totals->real_tests += job->real;
    totals->parses += job->kind == JOB_FACTS;
    double *const seconds[] = {[JOB_TEST] = &totals->test_seconds,
                               [JOB_PROBE] = &totals->probe_seconds,
                               [JOB_CONFIRM] = &totals->confirm_seconds,
                               [JOB_FACTS] = &totals->parse_seconds};
    *seconds[job->kind] += job->seconds;
}

// Their edits are on offer again, and will find the verdict cached.
static void release_twins(struct search *search, uint64_t hash) {
    for (size_t i = search->twins.len; i-- > 0;) {
        struct job *twin = search->twins.items[i];
        if (twin->candidate->hash != hash)
            continue;
        beliefs_set_under_test(&search->beliefs, &twin->batch, false);
        ledger_free_job(twin);
        search->twins.items[i] = vec_last(&search->twins);
        search->twins.len--;
    }
}

// Successes come in bursts, and each would start a merge with one edit more than the last.
static void cancel_young_merges(struct search *search) {
    double born_after = clock_seconds() - YOUNG_SHARE * search->kept_seconds;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        struct job *job = search->pool.running[i];
        if (job && job->merging && job->started > born_after)
            job->worker->cancelled = true;
    }
}

void ledger_start_test(struct search *search, struct job *job) {
    beliefs_set_under_test(&search->beliefs, &job->batch, true);
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *other = search->pool.running[i];
        if (other && other->kind == JOB_TEST && other->candidate->hash == job->candidate->hash &&
            other->level == job->level && !other->worker->cancelled) {
            vec_push(&search->twins, job);
            return;
        }
    }
    if (job->merging)
        cancel_young_merges(search);
    pool_start(&search->pool, job);
}

struct job *ledger_wait(struct search *search) {
    struct job *job = pool_wait(&search->pool);
    if (job) {
        count_job(&search->totals, job);
        beliefs_set_under_test(&search->beliefs, &job->batch, false);
        release_twins(search, job->candidate->hash);
    }
    if (search->state != SEARCH_GOING)
        return job;
    if (job && job->worker->broken) {
        search->state = SEARCH_BROKEN;
        search->error = job->worker->error;
    } else if (process_interrupted()) {
        search->state = SEARCH_INTERRUPTED;
    } else if (clock_seconds() >= search->deadline) {
        search->state = SEARCH_OUT_OF_TIME;
    }
    show_progress(search);
    return job;
}

void ledger_drain(struct search *search) {
    search->generation++;
    for (int i = 0; i < search->oracle->worker_count; i++)
        search->oracle->workers[i].cancelled = true;
    while (ledger_is_running(search, JOB_TEST) || ledger_is_running(search, JOB_PROBE) ||
           ledger_is_running(search, JOB_CONFIRM))
        ledger_free_job(ledger_wait(search));
    for (; search->in_doubt.len; search->in_doubt.len--) {
        beliefs_set_under_test(&search->beliefs, &vec_last(&search->in_doubt)->batch, false);
        ledger_free_job(vec_last(&search->in_doubt));
    }
    for (int i = 0; i < search->oracle->worker_count; i++)
        search->oracle->workers[i].cancelled = false;
}

void ledger_note_real_success(struct search *search, struct job *job) {
    version_set(&search->confirmed, job->candidate, job->level);
    search->preamble_confirmed = job->kind == JOB_CONFIRM;
    strbuf_set_len(&search->confirmed_output, 0);
    strbuf_add(&search->confirmed_output, strbuf_text(&job->output), job->output.len);
    if (search->state != SEARCH_BROKEN && !search->save(search->context, &search->error))
        search->state = SEARCH_BROKEN;
}

void ledger_finish_job(struct search *search, struct job *job) {
    for (bool started = false;;) {
        if (!started && pool_has_room(&search->pool)) {
            pool_start(&search->pool, job);
            started = true;
        }
        struct job *done = ledger_wait(search);
        if (done == job)
            return;
        if (done)
            absorb_job(search, done);
        ledger_free_job(done);
        if (started && search->state != SEARCH_GOING && job->kind <= JOB_PROBE)
            job->worker->cancelled = true;
    }
}
