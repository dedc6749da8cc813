#include "autodd/testers/slurm/slurm.h"

#include <unistd.h>

#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/local.h"
#include "autodd/testers/slurm/admission.h"
#include "autodd/testers/slurm/agent.h"
#include "autodd/testers/slurm/lessons.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"

#define MOMENT 0.05

enum { MAX_WORKERS = 1024 };

enum chore_state { CHORE_RUNS, CHORE_WANTS_TRIAL, CHORE_AWAITS_TRIAL, CHORE_IS_OVER };

// A chore runs on a thread of this machine, and only its trials on the cluster.
struct ticket {
    struct slurm *slurm;
    bool taken, learns;
    struct test test;
    struct request request;
    tester_chore *chore;
    void *context;
    _Atomic enum chore_state state;
    pthread_t thread;
    double started;
};

struct slurm {
    struct tester tester;
    struct slurm_plan plan;
    struct oracle *oracle;
    char *folder;
    struct cluster *cluster;
    struct admission admission;
    struct ticket tickets[MAX_WORKERS];
    int ticket_end; // none from here on was ever taken

    struct wire objected; // the last real test to which a check objected
    uint64_t objector;
};

static struct slurm *slurm_of(struct tester *tester) {
    return (struct slurm *)tester;
}

static int clamp(int number, int most) {
    return number < 1 ? 1 : number > most ? most : number;
}

static void serve(struct slurm *slurm, double seconds) {
    cluster_serve(slurm->cluster, seconds);
    struct census census = cluster_count(slurm->cluster);
    slurm->tester.workers = clamp(census.slots, slurm->plan.jobs ? slurm->plan.jobs : MAX_WORKERS);
    slurm->tester.lanes = clamp(census.lanes, slurm->tester.workers);
    if (census.agents || !progress_due(slurm->plan.progress))
        return;
    struct error words;
    cluster_describe_wait(slurm->cluster, &words);
    progress_update(slurm->plan.progress, "waiting for Slurm%s%s", words.message[0] ? ": " : "",
                    words.message);
}

static bool has_to_stop(const struct slurm *slurm) {
    return process_interrupted() || cluster_failure(slurm->cluster);
}

static void await(struct slurm *slurm, struct request *request) {
    while (!request->done && !has_to_stop(slurm))
        serve(slurm, MOMENT);
    cluster_withdraw(slurm->cluster, request);
}

static void request_release(struct request *request) {
    wire_release(&request->body);
    wire_release(&request->reply);
    *request = (struct request){0};
}

static struct wire take_body(struct request *request) {
    struct wire body = request->body;
    request->body = (struct wire){0};
    return body;
}

static bool open_cluster(struct slurm *slurm, struct error *error) {
    const char *work_dir = slurm->oracle->layout.work_dir;
    struct roster_plan plan = {.jobs = slurm->plan.jobs, .progress = slurm->plan.progress};
    slurm->folder = dir_make_temp_in(access(work_dir, W_OK) == 0 ? work_dir : slurm->plan.spare_folder,
                                     SANDBOX_SCRATCH, error);
    if (!slurm->folder)
        return false;
    process_remove_at_exit(slurm->folder);
    slurm->tester.shared_dir = plan.folder = slurm->folder;
    struct strlist agent = {0};
    strlist_add_owned(&agent, file_resolve("/proc/self/exe"));
    strlist_add(&agent, AGENT_FLAG);
    strlist_add(&agent, slurm->folder);
    strlist_add_all(&agent, slurm->plan.arguments);
    if (srun_command(slurm->plan.options, &agent, &plan.argv, error))
        slurm->cluster = cluster_open(&plan, admission_examine, &slurm->admission);
    else
        strlist_release(&plan.argv);
    strlist_release(&agent);
    return slurm->cluster;
}

enum calibration slurm_calibrate(struct tester *tester, const struct candidate *input,
                                 struct findings *findings) {
    struct slurm *slurm = slurm_of(tester);
    if (!oracle_choose_signature(slurm->oracle, &findings->error) || !open_cluster(slurm, &findings->error))
        return CALIBRATION_ERROR;
    struct admission *admission = &slurm->admission;
    admission_open(admission, slurm->cluster, slurm->oracle, input);
    while (!admission->first.failure && !has_to_stop(slurm)) {
        serve(slurm, MOMENT);
        if (cluster_count(slurm->cluster).agents)
            progress_update(slurm->plan.progress, "the first runs, on the cluster");
    }
    progress_clear(slurm->plan.progress);
    if (!admission->has_first) {
        error_set(&findings->error, "%s",
                  process_interrupted() ? "interrupted" : cluster_failure(slurm->cluster));
        return CALIBRATION_ERROR;
    }
    local_describe_tests(slurm->oracle, tester);
    *findings = admission->first.findings;
    admission->first.findings = (struct findings){0};
    return admission->first.outcome;
}

void slurm_run_errand(struct tester *tester, struct errand *errand) {
    struct slurm *slurm = slurm_of(tester);
    struct request request = {.kind = LETTER_ERRAND};
    wire_errand(&request.body, errand, NULL);
    cluster_post(slurm->cluster, &request);
    await(slurm, &request);
    if (request.answered_by) {
        wire_errand_reply(&request.reply, errand);
        wire_changes(&request.reply, slurm->oracle);
    } else {
        error_set(&errand->error, "no worker has answered");
    }
    if (errand->kind == ERRAND_MEND && errand->succeeded)
        cluster_teach(slurm->cluster, LETTER_ERRAND, take_body(&request), request.answered_by);
    if (errand->kind == ERRAND_FIND_NEEDS)
        admission_teach_ruling(&slurm->admission);
    request_release(&request);
}

static void post_test(struct slurm *slurm, struct request *request, const struct test *test, bool learns) {
    *request = (struct request){.kind = LETTER_TEST};
    wire_order(&request->body, &(struct order){.test = *test, .learns = learns}, NULL);
    cluster_post(slurm->cluster, request);
}

static struct ticket *take_ticket(struct slurm *slurm) {
    int index = 0;
    while (slurm->tickets[index].taken)
        index++;
    slurm->ticket_end = index < slurm->ticket_end ? slurm->ticket_end : index + 1;
    slurm->tickets[index] = (struct ticket){slurm, .taken = true, .started = clock_seconds()};
    return &slurm->tickets[index];
}

static int submit(struct tester *tester, const struct test *test) {
    struct slurm *slurm = slurm_of(tester);
    struct ticket *ticket = take_ticket(slurm);
    ticket->test = *test;
    ticket->learns = soundness_is_learning(slurm->oracle->soundness);
    post_test(slurm, &ticket->request, test, ticket->learns);
    return (int)(ticket - slurm->tickets);
}

static void *run_chore(void *context) {
    struct ticket *ticket = context;
    ticket->chore(ticket->context, &ticket->slurm->tester, (int)(ticket - ticket->slurm->tickets));
    ticket->state = CHORE_IS_OVER;
    return NULL;
}

static int submit_chore(struct tester *tester, tester_chore *chore, void *context) {
    struct ticket *ticket = take_ticket(slurm_of(tester));
    ticket->chore = chore;
    ticket->context = context;
    if (pthread_create(&ticket->thread, NULL, run_chore, ticket) != 0)
        BUG("cannot start a thread");
    return (int)(ticket - slurm_of(tester)->tickets);
}

static void run_in_chore(struct tester *tester, int index, const struct test *test) {
    struct ticket *ticket = &slurm_of(tester)->tickets[index];
    ticket->test = *test;
    ticket->state = CHORE_WANTS_TRIAL;
    while (ticket->state != CHORE_RUNS)
        usleep((useconds_t)(MOMENT * 1e6 / 5));
}

static bool chore_is_over(struct slurm *slurm, struct ticket *ticket) {
    if (ticket->state == CHORE_WANTS_TRIAL) {
        post_test(slurm, &ticket->request, &ticket->test, false);
        ticket->state = CHORE_AWAITS_TRIAL;
    } else if (ticket->state == CHORE_AWAITS_TRIAL && (ticket->request.done || has_to_stop(slurm))) {
        cluster_withdraw(slurm->cluster, &ticket->request);
        request_release(&ticket->request);
        ticket->state = CHORE_RUNS;
    }
    return ticket->state == CHORE_IS_OVER;
}

static void cancel(struct tester *tester, int index) {
    struct slurm *slurm = slurm_of(tester);
    if (!slurm->tickets[index].chore)
        cluster_cancel(slurm->cluster, &slurm->tickets[index].request);
}

static bool is_queued(struct tester *tester, int index) {
    (void)tester, (void)index;
    return false;
}

// An agent allows a flaw in code that it sees for the first time, and only this side has seen it all.
static void check_text(struct slurm *slurm, const struct test *test, struct outcome *outcome) {
    struct strbuf why = {0};
    if (outcome->verdict == VERDICT_KEPT &&
        !soundness_accepts_text(slurm->oracle->soundness, test->candidate, &why)) {
        outcome->verdict = VERDICT_LOST;
        outcome->objected = true;
        strbuf_add(&outcome->output, why.data, why.len);
    }
    strbuf_release(&why);
}

static void read_outcome(struct slurm *slurm, struct ticket *ticket, struct outcome *outcome) {
    struct request *request = &ticket->request;
    char *stray = NULL;
    wire_outcome(&request->reply, outcome, &stray);
    if (stray)
        strays_note(slurm->oracle->strays, stray, &ticket->test);
    free(stray);
    if (ticket->learns && outcome->verdict == VERDICT_KEPT) {
        cluster_teach(slurm->cluster, LETTER_TEST, take_body(request), request->answered_by);
    } else if (outcome->objected && !ticket->test.level) {
        wire_release(&slurm->objected);
        slurm->objected = take_body(request);
        slurm->objector = request->answered_by;
    }
    check_text(slurm, &ticket->test, outcome);
}

static bool finish(struct slurm *slurm, struct ticket *ticket, struct outcome *outcome) {
    struct request *request = &ticket->request;
    if (!ticket->taken ||
        !(ticket->chore ? chore_is_over(slurm, ticket) : request->done || has_to_stop(slurm)))
        return false;
    *outcome = (struct outcome){.seconds = clock_seconds() - ticket->started};
    if (ticket->chore) {
        pthread_join(ticket->thread, NULL);
    } else if (request->answered_by) {
        read_outcome(slurm, ticket, outcome);
    } else {
        outcome->verdict = request->done && !request->cancelled ? VERDICT_LOST : VERDICT_CUT_SHORT;
        cluster_withdraw(slurm->cluster, request);
    }
    if ((outcome->broken = cluster_failure(slurm->cluster)))
        error_set(&outcome->error, "%s", cluster_failure(slurm->cluster));
    request_release(request);
    ticket->taken = false;
    return true;
}

static int find_finished(struct slurm *slurm, struct outcome *outcome) {
    for (int index = 0; index < slurm->ticket_end; index++)
        if (finish(slurm, &slurm->tickets[index], outcome))
            return index;
    return -1;
}

static int wait_for_one(struct tester *tester, double seconds, struct outcome *outcome) {
    struct slurm *slurm = slurm_of(tester);
    double end = clock_seconds() + seconds;
    int index = find_finished(slurm, outcome);
    for (double left = seconds; index < 0 && left >= 0; left = end - clock_seconds()) {
        serve(slurm, left < MOMENT ? left : MOMENT);
        index = find_finished(slurm, outcome);
    }
    return index;
}

static double now(struct tester *tester) {
    (void)tester;
    return clock_seconds();
}

static int count_failures(void *context, const struct candidate *candidate, int samples) {
    struct slurm *slurm = context;
    struct request *requests = xcalloc((size_t)samples, sizeof *requests);
    int failures = 0;
    for (int i = 0; i < samples; i++)
        post_test(slurm, &requests[i], &(struct test){.candidate = candidate, .is_trial = true}, false);
    for (int i = 0; i < samples; i++) {
        struct outcome outcome = {0};
        char *stray = NULL;
        await(slurm, &requests[i]);
        if (requests[i].answered_by)
            wire_outcome(&requests[i].reply, &outcome, &stray);
        failures += !requests[i].answered_by || outcome.verdict == VERDICT_KEPT;
        free(stray);
        outcome_release(&outcome);
        request_release(&requests[i]);
    }
    free(requests);
    return failures;
}

static double find_flakiness(struct tester *tester, const struct candidate *candidate) {
    struct slurm *slurm = slurm_of(tester);
    double rate = oracle_find_flakiness(slurm->oracle, candidate, count_failures, slurm);
    if (rate < 1)
        admission_teach_ruling(&slurm->admission);
    return rate;
}

// An agent mends by the objections that it has seen, so all get to see this one.
static bool mend_shortcuts(struct tester *tester, const struct candidate *sound) {
    struct slurm *slurm = slurm_of(tester);
    if (!slurm->objected.bytes.len)
        return false;
    cluster_teach(slurm->cluster, LETTER_TEST, slurm->objected, slurm->objector);
    slurm->objected = (struct wire){0};
    struct errand errand = {.kind = ERRAND_MEND, .candidate = sound};
    slurm_run_errand(tester, &errand);
    errand_release(&errand);
    return errand.succeeded;
}

static void free_slurm(struct tester *tester) {
    struct slurm *slurm = slurm_of(tester);
    cluster_close(slurm->cluster);
    if (slurm->folder)
        dir_remove_tree(slurm->folder);
    free(slurm->folder);
    admission_release(&slurm->admission);
    wire_release(&slurm->objected);
    free(slurm);
}

struct tester *slurm_tester_create(const struct slurm_plan *plan, struct oracle *oracle) {
    struct slurm *slurm = xcalloc(1, sizeof *slurm);
    slurm->plan = *plan;
    slurm->oracle = oracle;
    slurm->tester = (struct tester){
        .now = now,
        .submit = submit,
        .submit_chore = submit_chore,
        .run_in_chore = run_in_chore,
        .cancel = cancel,
        .is_queued = is_queued,
        .wait = wait_for_one,
        .find_flakiness = find_flakiness,
        .mend_shortcuts = mend_shortcuts,
        .free = free_slurm,
    };
    return &slurm->tester;
}
