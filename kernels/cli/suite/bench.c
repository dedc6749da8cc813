// Timing a case.
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "kernels/cli/subject/subject.h"

enum { MIN_REPEATS = 7, MAX_REPEATS = 41 };

static const double SECONDS_A_TIMING = 0.02;

struct stopwatch {
    struct turn *turn;
    const struct instance *instance;
    struct CUgraphExec_st *graph; // replayed in place of a run, if set
    char *flush;
};

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_of(double *values, int count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static bool time_by_events(const struct stopwatch *watch, int count, double *device, double *host) {
    struct card *card = watch->instance->card;
    struct CUstream_st *stream = card->streams[0];
    struct CUevent_st *(*events)[2] = xcalloc(count, sizeof *events);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        card_fill(card, watch->flush, 0, FLUSH_BYTES, stream);
        events[i][0] = card_record_event(card, stream);
        double start = clock_seconds();
        if (watch->graph)
            card_launch_graph(card, watch->graph, stream);
        else
            ok = ok && turn_run(watch->turn, watch->instance, stream);
        host[i] = clock_seconds() - start;
        events[i][1] = card_record_event(card, stream);
    }
    card_wait(card);
    for (int i = 0; i < count; i++)
        device[i] = card_seconds_between(card, events[i][0], events[i][1]);
    free(events);
    return ok;
}

static bool time_by_clock(const struct stopwatch *watch, int count, double *device, double *host) {
    for (int i = 0; i < count; i++) {
        double start = clock_seconds();
        if (!turn_run(watch->turn, watch->instance, NULL))
            return false;
        device[i] = host[i] = clock_seconds() - start;
        turn_show_life(watch->turn);
    }
    return true;
}

static bool time_runs(const struct stopwatch *watch, int count, struct timing *timing) {
    struct card *card = watch->instance->card;
    const struct subject_kind *kind = subject_of(watch->turn->trial->suite)->kind;
    double *device = xcalloc(count, sizeof *device), *host = xcalloc(count, sizeof *host);
    bool ok = kind->time
                  ? turn_accept(watch->turn, kind->time(watch->turn, watch->instance, count, device, host))
                  : (card->context ? time_by_events : time_by_clock)(watch, count, device, host);
    ok = ok && !card->failed;
    *timing = (struct timing){0};
    if (ok) {
        timing->median = median_of(device, count);
        timing->fastest = device[0];
        timing->host = median_of(host, count);
    }
    free(device);
    free(host);
    turn_show_life(watch->turn);
    return ok;
}

static void measure(struct stopwatch *watch) {
    struct turn *turn = watch->turn;
    struct card *card = turn->trial->card;
    struct timing *timing = &turn->job->timing;
    int repeats = turn->trial->suite->repeats;
    // A subject that times itself keeps no results meanwhile.
    if (subject_of(turn->trial->suite)->kind->time && !turn_run(turn, watch->instance, NULL))
        return;
    if (!time_runs(watch, repeats == 1 ? 1 : 2, timing) || repeats == 1)
        return;
    if (turn->trial->work.words->graph) {
        card_begin_capture(card, card->streams[0]);
        turn_run(turn, watch->instance, card->streams[0]);
        watch->graph = card_end_capture(card, card->streams[0]);
    }
    if (!repeats)
        repeats = (int)fmin(MAX_REPEATS, fmax(MIN_REPEATS, SECONDS_A_TIMING / timing->fastest));
    time_runs(watch, repeats, timing);
    card_destroy_graph(watch->graph);
}

static void bench_job(struct trial *trial, struct job *job) {
    struct instance instance;
    struct observed observed = {0};
    struct turn turn;
    if (!turn_begin(&turn, trial, job))
        return;
    struct stopwatch watch = {.turn = &turn, .instance = &instance};
    watch.flush = turn_place(&turn, &instance, 1, trial->card->context ? FLUSH_BYTES : 0);
    card_wait(trial->card);
    measure(&watch);
    turn_observe(&turn, &instance, &observed);
    instance_release(&instance);
    turn_end(&turn, &observed, 1);
}

void bench_case(struct suite *suite, struct card *card, size_t case_index) {
    trial_run(suite, card, case_index, true, bench_job);
}
