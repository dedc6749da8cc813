#include "autodd/search/ledger.h"

#include <math.h>

#include "autodd/search/blame.h"
#include "autodd/search/rollback.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

// The shares of the workers' time for confirming, and for libclang while there is other work.
#define CONFIRM_SHARE 0.06
#define FACTS_SHARE 0.15
// After a cut to this fraction, tests of larger candidates are not worth finishing.
#define DEEP_CUT 0.7
// A merge gives way to a newer one during this much of a test's time.
#define YOUNG_SHARE 0.3

enum { REUSE_TOKENS = 20000 };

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
    fprintf(search->progress->stream, "%s\n", line.data);
    strbuf_release(&line);
}

struct job *ledger_new_job(const struct search *search, enum job_kind kind, struct candidate *candidate) {
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){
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
    if (!job)
        return;
    candidate_release(job->candidate);
    proposal_release(job->proposal);
    proposal_release(job->assumed_from);
    vec_release(&job->batch);
    vec_release(&job->assumed);
    strbuf_release(&job->output);
    if (job->facts)
        facts_free(job->facts);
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

static size_t tests_ahead_of(const struct search *search, const struct job *job) {
    size_t ahead = 0;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *other = search->pool.running[i];
        ahead += other && other->worker->queued && other->rank < job->rank;
    }
    return ahead;
}

// Tests queued for a GPU are outdated by any success. A few keep it busy until new ones are built.
static void cancel_outdone_tests(struct search *search, size_t tokens_before) {
    size_t tokens = search->current.candidate->tokens, lanes = (size_t)oracle_lanes(search->oracle);
    bool deep_cut = (double)tokens < DEEP_CUT * (double)tokens_before;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        struct job *job = search->pool.running[i];
        if (job && job->kind == JOB_TEST &&
            (job->long_shot || (deep_cut && DEEP_CUT * (double)job->candidate->tokens > (double)tokens) ||
             (job->worker->queued && tests_ahead_of(search, job) >= lanes)))
            job->worker->cancelled = true;
    }
}

static int latest_stage(const edit_set *edits, int at_least) {
    for (size_t i = 0; i < edits->len; i++)
        at_least =
            (int)edits->items[i]->pass->stage > at_least ? (int)edits->items[i]->pass->stage : at_least;
    return at_least;
}

bool ledger_lays_code_bare(const struct job *job) {
    for (size_t i = 0; i < job->batch.len + job->assumed.len; i++)
        if ((i < job->batch.len ? job->batch.items[i] : job->assumed.items[i - job->batch.len])
                ->pass->stage == STAGE_OPEN)
            return true;
    return false;
}

static bool assumption_holds(const struct search *search, const struct job *job) {
    for (size_t i = 0; i < job->assumed.len; i++)
        if (!beliefs_is_proven(&search->beliefs, job->assumed.items[i]))
            return false;
    return true;
}

// After a merge has failed, the failures of the tests that assumed it say nothing. One that assumed only a
// small part of it may well succeed.
static void withdraw_assumptions(struct search *search, const struct job *merge) {
    search->beliefs.epoch++;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *job = search->pool.running[i];
        if (job && !assumption_holds(search, job) && 2 * job->assumed.len > merge->batch.len)
            job->worker->cancelled = true;
    }
}

// In a large file, proposing can take longer than a test. The old edits then serve on, with those that were
// accepted assumed by every test.
static bool proposal_serves_on(const struct search *search, const struct job *job) {
    const struct proposal *proposal = job->proposal;
    return proposal == search->proposal && proposal->seconds > job->seconds &&
           job->candidate->tokens > REUSE_TOKENS && 2 * job->candidate->tokens > proposal->base->tokens &&
           !ledger_lays_code_bare(job);
}

static void absorb_success(struct search *search, struct job *job) {
    // A cheaper level is worth more than these edits, which get merged there. But it has fewer implicit
    // headers, so it may need an include that they remove.
    bool outdated = job->level < search->current.level;
    if (outdated && hash_of_includes(job->candidate) != hash_of_includes(search->current.candidate))
        return;
    beliefs_note_success(&search->beliefs, &job->batch, job->candidate);
    beliefs_note_success(&search->beliefs, &job->assumed, job->candidate);
    struct candidate *current = search->current.candidate;
    if (job->proposal->base != current || outdated) // either this or the current candidate will lose edits
        search->merge_stage = latest_stage(
            &job->batch, search->merge_stage > search->last_stage ? search->merge_stage : search->last_stage);
    if (outdated)
        return;
    if (job->proposal->base != current && !cost_less(job->candidate->cost, current->cost)) {
        // The merge is made already, so its edits would be merged for ever.
        if (!job->runs && job->proposal == search->proposal)
            ledger_drop_proposal(search);
        return;
    }
    size_t before = current->tokens;
    search->last_stage = latest_stage(&job->batch, 0);
    search->beliefs.passes[job->batch.items[0]->pass - pass_table].tokens_removed +=
        (double)before - (double)job->candidate->tokens;
    bool serves_on = proposal_serves_on(search, job);
    ledger_set_current(search, job->candidate, job->level);
    if (serves_on) {
        search->proposal = job->proposal;
        search->proposal->references++;
        search->proposal->current = job->candidate->hash;
    }
    if (ledger_lays_code_bare(job) && job->output.len)
        proposer_note_failure(search->proposer, job->candidate, job->output.data, job->output.len);
    if (job->real && !search->goal.excursion)
        ledger_note_real_success(search, job);
    else if (!search->goal.excursion)
        rollback_note_step(search);
    cancel_outdone_tests(search, before);
}

static void absorb_failure(struct search *search, struct job *job) {
    if (!assumption_holds(search, job))
        return;
    bool was_merge = beliefs_is_proven(&search->beliefs, job->batch.items[0]);
    bool explained = blame_batch(&search->beliefs, &job->batch, job->proposal->base, &job->output);
    // The program had two ways to fail, and other proven edits are likely to take the one that is left.
    if (was_merge && !explained)
        beliefs_doubt_proofs(&search->beliefs);
    if (was_merge)
        withdraw_assumptions(search, job);
    if (job->batch.len == 1 && proposer_note_rejection(search->proposer, job->batch.items[0],
                                                       strbuf_text(&job->output), job->output.len))
        ledger_drop_proposal(search);
}

static const char *const verdicts[] = {"lost", "KEPT", "cut"};

void ledger_trace_level(struct search *search, const struct job *job) {
    if (search->trace)
        ledger_note(search, "%7.2f %-4s %zu tokens, level %d, %.2f s", clock_seconds() - search->started,
                    verdicts[job->verdict], job->candidate->tokens, job->level, job->seconds);
}

static void trace_test(struct search *search, const struct job *job) {
    struct line error = {"", 0};
    for (struct line rest = {job->output.data, job->output.len}, line;
         job->verdict == VERDICT_LOST && !error.len && line_next(&rest, &line);)
        if (message_rank(line) >= MESSAGE_BARE_CRASH)
            error = line;
    ledger_note(search, "%7.2f %-4s %zu -> %zu tokens, level %d, %.2f s, %s x%zu  %.*s",
                clock_seconds() - search->started, verdicts[job->verdict], job->proposal->base->tokens,
                job->candidate->tokens, job->level, job->seconds, job->batch.items[0]->pass->name,
                job->batch.len, (int)(error.len < 100 ? error.len : 100), error.text);
}

static void absorb_test(struct search *search, struct job *job) {
    if (search->trace)
        trace_test(search, job);
    if (job->verdict == VERDICT_CUT_SHORT)
        return;
    bool kept = job->verdict == VERDICT_KEPT;
    if (job->runs) {
        struct pass_record *record = &search->beliefs.passes[job->batch.items[0]->pass - pass_table];
        record->tests++;
        record->successes += kept;
        record->seconds += job->seconds;
        double *mean = kept ? &search->kept_seconds : &search->lost_seconds;
        *mean += (*mean ? 0.3 : 1) * (job->seconds - *mean);
        struct cached_verdict *cached = table_insert(&search->verdicts, job->candidate->hash);
        cached->kept = kept;
        cached->level = job->level;
    }
    (kept ? absorb_success : absorb_failure)(search, job);
}

// The probed candidate takes over even if the search has gone a little further, since the edits that it lacks
// are proven and merge quickly.
static void absorb_probe(struct search *search, struct job *job) {
    ledger_trace_level(search, job);
    struct candidate *current = search->current.candidate;
    if (job->verdict == VERDICT_LOST)
        blocker_learn(&search->blockers[job->level], job->candidate, &job->output);
    if (job->verdict != VERDICT_KEPT || job->level <= search->current.level ||
        (double)current->tokens < DEEP_CUT * (double)job->candidate->tokens ||
        hash_of_includes(current) != hash_of_includes(job->candidate))
        return;
    if (job->candidate != current && search->merge_stage < search->last_stage)
        search->merge_stage = search->last_stage;
    if (job->candidate == search->confirmed.candidate)
        search->confirmed.level = job->level;
    ledger_set_current(search, job->candidate, job->level);
    // A test with far to go is done sooner if it starts again.
    for (int i = 0; i < search->oracle->worker_count; i++) {
        struct job *other = search->pool.running[i];
        if (other && other->kind <= JOB_PROBE && other->level < job->level &&
            (other->kind == JOB_PROBE ||
             other->started + search->kept_seconds > clock_seconds() + job->seconds))
            other->worker->cancelled = true;
    }
}

static void absorb_confirm(struct search *search, struct job *job) {
    int workers = oracle_real_lanes(search->oracle);
    search->next_confirm =
        clock_seconds() + fmax(job->seconds / (CONFIRM_SHARE * workers) - job->seconds, 0.5);
    if (job->verdict == VERDICT_LOST)
        rollback(search, job->candidate);
    if (job->verdict != VERDICT_KEPT)
        return;
    search->preamble = job->preamble;
    search->preamble_works = job->preamble;
    // Real tests may have confirmed something newer meanwhile.
    if (job->candidate == search->current.candidate ||
        search->confirmed.candidate != search->current.candidate)
        ledger_note_real_success(search, job);
}

static void absorb_facts(struct search *search, struct job *job) {
    search->next_facts =
        clock_seconds() + job->seconds / (FACTS_SHARE * search->oracle->worker_count) - job->seconds;
    if (search->trace)
        ledger_note(search, "%7.2f parsed %zu tokens, %.2f s", clock_seconds() - search->started,
                    job->candidate->tokens, job->seconds);
    if (job->facts) {
        proposer_set_facts(search->proposer, job->facts);
        job->facts = NULL;
        ledger_drop_proposal(search);
        return;
    }
    if (search->facts_below == SIZE_MAX && !process_interrupted())
        ledger_note(search, "note: going on without libclang: %s", job->error.message);
    search->facts_below = job->candidate->tokens / 2;
}

void ledger_absorb(struct search *search, struct job *job) {
    if (job->kind == JOB_FACTS)
        absorb_facts(search, job);
    else if (job->generation == search->generation)
        (job->kind == JOB_TEST    ? absorb_test
         : job->kind == JOB_PROBE ? absorb_probe
                                  : absorb_confirm)(search, job);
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
            ledger_absorb(search, done);
        ledger_free_job(done);
        if (started && search->state != SEARCH_GOING && job->kind <= JOB_PROBE)
            job->worker->cancelled = true;
    }
}
