// Hill climbing: each round times every single change to the best tuning so far.
#include "kernels/cli/tune.h"

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/safe_text.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/suite/report.h"

enum { MAX_ROUNDS = 4, FORMAT_VERSION = 1 };

// A smaller gain is noise.
static const double SMALLEST_GAIN = 0.015;

// What a family refuses is passed over. Some changes need room or a partner, and so have two words.
static const char *const changes[] = {
    "tile_q=64",
    "tile_q=128",
    "tile_q=192",
    "tile_q=192,q_stages=1",
    "tile_q=128,warps=8",
    "tile_k=32",
    "tile_k=64",
    "tile_k=80",
    "tile_k=96",
    "tile_k=128",
    "tile_k=160",
    "tile_k=192",
    "tile_k=176,q_stages=1",
    "stages=2",
    "stages=3",
    "stages=4",
    "q_stages=1",
    "q_stages=2",
    "cluster=1",
    "cluster=2,scheduler=static",
    "scheduler=single",
    "scheduler=static",
    "scheduler=dynamic",
    "tma_store=0",
    "tma_store=1",
    "ping_pong=0",
    "ping_pong=1",
    "flags+=128",
    "flags-=128",
    "splits=1",
    "splits=2",
    "splits=4",
    "splits=8",
    "splits=16",
    "splits=32",
};

struct best {
    char *tuning;
    double seconds, first_seconds; // 0 until a tuning has passed
    bool saw_failure;
};

static void report_if_run(const struct suite *suite, const struct job *job) {
    if (job->kernel[0] && (suite->verbose || job->outcome == OUTCOME_FAILED))
        report_timed_job(suite, job);
}

// The first tuning of the round is the best so far. Returns whether another beat it.
static bool take_winner(const struct suite *round, struct best *best) {
    const struct job *held = round->jobs, *winner = held;
    for (const struct job *job = round->jobs; job < round->jobs + round->job_count; job++) {
        best->saw_failure |= job->kernel[0] && job->outcome == OUTCOME_FAILED;
        if (job->outcome == OUTCOME_PASSED && job->timing.median < winner->timing.median)
            winner = job;
    }
    if (held->outcome != OUTCOME_PASSED) {
        safe_printf(stderr, "%s: %s\n", job_case(round, held)->text, held->detail);
        best->saw_failure |= held->outcome == OUTCOME_FAILED;
        return false;
    }
    if (winner->timing.median > held->timing.median * (1 - SMALLEST_GAIN))
        winner = held;
    best->first_seconds = best->first_seconds > 0 ? best->first_seconds : held->timing.median;
    best->seconds = winner->timing.median;
    free(best->tuning);
    best->tuning = xstrdup(job_tuning(round, winner));
    return winner != held;
}

static bool tune_case(const struct suite *settings, const char *text, struct best *best,
                      struct error *error) {
    bool ok = true, improved = true;
    for (int i = 0; ok && improved && i < MAX_ROUNDS; i++) {
        struct suite round = suite_like(settings);
        round.report = settings->quiet ? NULL : report_if_run;
        strlist_add(&round.tunings, best->tuning);
        for (size_t change = 0; change < COUNT_OF(changes); change++)
            strlist_add_owned(&round.tunings, join_tunings(best->tuning, changes[change]));
        round.skip_repeated_kernels = true;
        ok = case_list_add_line(&round.cases, text, error) && suite_run(&round, error);
        improved = ok && take_winner(&round, best);
        suite_release(&round);
    }
    return ok;
}

static void report_best(const struct suite *suite, const char *text, const struct best *best,
                        json_t *results) {
    json_array_append_new(results, json_pack("{so so sf sf}", "case", cli_json_string(text), "tuning",
                                             cli_json_string(best->tuning), "median_us", best->seconds * 1e6,
                                             "default_us", best->first_seconds * 1e6));
    if (!suite->quiet)
        safe_printf(stdout, "%s: %.1f us, from %.1f, with %s\n", text, best->seconds * 1e6,
                    best->first_seconds * 1e6, best->tuning[0] ? best->tuning : "the defaults");
}

int tune_cases(const struct options *options) {
    const struct suite *suite = &options->suite;
    if (suite->tunings.len > 1 || suite->in_process)
        return cli_usage_error("--tune starts from one --tuning, and does not go with --in-process");
    json_t *results = json_array(), *root = json_pack("{si so}", "format", FORMAT_VERSION, "tuned", results);
    struct error error;
    bool ok = true, failed = false;
    for (size_t i = 0; ok && i < suite->cases.len; i++) {
        struct best best = {.tuning = xstrdup(suite->tunings.len ? suite->tunings.items[0] : "")};
        ok = tune_case(suite, suite->cases.items[i].text, &best, &error);
        if (best.seconds > 0)
            report_best(suite, suite->cases.items[i].text, &best, results);
        failed |= best.saw_failure;
        free(best.tuning);
    }
    if (!ok)
        fprintf(stderr, "skipped: %s\n", error.message);
    int status = failed ? EXIT_FAILURE : json_array_size(results) ? EXIT_SUCCESS : EXIT_SKIPPED;
    if (options->json && !cli_write_json(options->json, root, &error))
        status = cli_error("%s", error.message);
    json_decref(root);
    return status;
}
