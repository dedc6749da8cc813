#include "autodd/testers/local/calibrate_rate.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/parallel.h"

// What may be spent on finding out that a failure is flaky, and on measuring one that is.
#define RETRY_SECONDS 2.0
enum { MAX_RETRIES = 30, DOUBT_SAMPLES = 4, SUSPICION_SAMPLES = 12, RATE_SAMPLES = 40 };

// Compilers mostly repeat themselves, and the search notices when one does not.
static bool only_compiles(const struct oracle *oracle) {
    return !oracle->spec.run && oracle->command.kind != COMMAND_SCRIPT &&
           oracle->command.kind != COMMAND_OTHER;
}

bool calibration_goes_on(const struct oracle *oracle, int tries, double seconds) {
    if (process_interrupted())
        return false;
    if (oracle->spec.known.rate && oracle->spec.known.rate < 1)
        return tries < MAX_RETRIES / oracle->spec.known.rate;
    if (oracle->spec.samples)
        return tries < oracle->spec.samples;
    return !only_compiles(oracle) && tries < MAX_RETRIES && seconds < RETRY_SECONDS;
}

struct sampling {
    struct oracle *oracle;
    const struct test *test;
    atomic_int left, failures;
};

static void sample_on_worker(void *context, size_t index) {
    struct sampling *sampling = context;
    struct worker *worker = &sampling->oracle->workers[index];
    for (bool is_first = true; atomic_fetch_sub(&sampling->left, 1) > 0; is_first = false) {
        double before = worker_span(worker);
        sampling->failures += oracle_sample(sampling->oracle, worker, sampling->test) == VERDICT_KEPT;
        worker->shared_seconds += is_first ? 0 : worker_span(worker) - before;
    }
}

static int count_failures(struct oracle *oracle, const struct test *test, int samples) {
    struct sampling sampling = {oracle, test, samples, 0};
    parallel_for((size_t)oracle->worker_count, oracle->worker_count, sample_on_worker, &sampling);
    return sampling.failures;
}

void oracle_set_rate(struct oracle *oracle, double rate) {
    oracle->rate = rate;
    oracle->level_count = 1;
    oracle->run.shares_gpus = false;
}

int oracle_count_failures(void *oracle, const struct candidate *candidate, int samples) {
    return count_failures(oracle, &(struct test){.candidate = candidate}, samples);
}

static void note_failures(struct oracle *oracle, int failures, int samples) {
    if (failures < samples)
        oracle_set_rate(oracle, fmax(failures, 0.5) / samples);
}

double oracle_find_flakiness(struct oracle *oracle, const struct candidate *candidate, failure_counter *count,
                             void *context) {
    if (oracle->rate < 1 || oracle->signature.kind >= SIGNATURE_HANG)
        return 1;
    int failures = count(context, candidate, DOUBT_SAMPLES);
    if (failures == DOUBT_SAMPLES || process_interrupted())
        return 1;
    note_failures(oracle, failures, DOUBT_SAMPLES);
    note_failures(oracle, count(context, candidate, RATE_SAMPLES), RATE_SAMPLES);
    return oracle->rate;
}

static int suspicion_samples(const struct oracle *oracle, double affordable) {
    enum signature_kind kind = oracle->signature.kind;
    if (oracle->spec.samples)
        return oracle->spec.samples;
    if (kind == SIGNATURE_HANG || kind == SIGNATURE_MEMORY || kind == SIGNATURE_DIFFERS)
        return 0;
    if (only_compiles(oracle) || oracle->run.is_steady)
        return 0;
    return (int)fmin(SUSPICION_SAMPLES, affordable);
}

int calibration_most_repeats(const struct oracle *oracle) {
    return oracle->spec.known.rate ? 0 : suspicion_samples(oracle, SUSPICION_SAMPLES);
}

enum calibration calibrate_rate(struct oracle *oracle, const struct test *test, int repeats,
                                struct findings *findings) {
    if (oracle->spec.known.rate) {
        if (oracle->spec.known.rate < 1)
            oracle_set_rate(oracle, oracle->spec.known.rate);
        return CALIBRATED;
    }
    int samples =
        suspicion_samples(oracle, fmax(2, RETRY_SECONDS / oracle->first_seconds) * oracle_lanes(oracle));
    int left = samples - repeats;
    if (left <= 0)
        return CALIBRATED;
    // These shortcuts do all that the command does, for far less.
    struct test cheap = {.candidate = test->candidate, .level = 1};
    bool has_cheap =
        oracle->levels[1].forked || oracle->levels[1].unsymbolized || oracle->levels[1].incremental;
    if (has_cheap && !oracle->spec.samples && count_failures(oracle, &cheap, left) == left)
        return CALIBRATED;
    if (count_failures(oracle, test, left) == left)
        return CALIBRATED;
    samples = samples > RATE_SAMPLES ? samples : RATE_SAMPLES;
    int failures = count_failures(oracle, test, samples);
    note_failures(oracle, failures, samples);
    if (!failures) {
        error_set(&findings->error,
                  "the failure showed once, and not again in %d runs; if its message varies, "
                  "describe it with --err-msg or --err-regex",
                  samples);
        return CALIBRATION_NO_FAILURE;
    }
    oracle->rate = fmin(oracle->rate, 0.95); // it did miss before
    strlist_add_owned(
        &findings->notes,
        xformat("the failure is flaky (%d of %d runs), so tests are repeated to keep it as frequent",
                failures, samples));
    return CALIBRATED;
}
