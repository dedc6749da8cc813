// kerf-attn check and kerf-attn bench.
#include "common/base/cli.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/options.h"
#include "kernels/cli/suite/report.h"
#include "kernels/cli/suite/trial.h"
#include "kernels/cli/tune.h"

static const struct usage check_usage = {
    FOR_CHECK,
    "check [TABLE...] [options]\n\n"
    "Runs cases on the GPU and compares the results with a float64 reference. Without a TABLE or --case it\n"
    "runs every table. Exits with 0 if none failed, 1 if one did, and 77 if all were skipped.",
    "  kerf-attn check --junit results.xml\n"
    "  kerf-attn check forward --filter 'dim=64.* causal' --tuning kernel=portable\n"
    "  kerf-attn check --case 'heads=8 kv_heads=2 seq_q=1 lens_k=0,77,900 page={1|16}'\n"
    "  compute-sanitizer kerf-attn check --in-process --sample 40\n",
};

static const struct usage bench_usage = {
    FOR_BENCH,
    "bench [TABLE...] [options]\n\n"
    "Times cases on random data with L2 flushed, and checks a sample of each result's rows.\n"
    "Exits as check does.",
    "  kerf-attn bench dense --filter causal\n"
    "  kerf-attn bench --case 'batch=4 heads=16 seq=4096' --tuning kernel=portable --tuning kernel=hopper\n"
    "  ncu kerf-attn bench --in-process --repeats 1 --case 'batch=4 heads=16 seq=4096 causal'\n",
};

static bool write_files(const struct options *options, struct error *error) {
    if (options->junit && !report_write_junit(&options->suite, options->junit, error))
        return false;
    if (!options->json)
        return true;
    json_t *json = report_as_json(&options->suite);
    bool ok = cli_write_json(options->json, json, error);
    json_decref(json);
    return ok;
}

static int run_suite(struct options *options) {
    struct suite *suite = &options->suite;
    struct error error;
    if (suite->quiet)
        suite->report = NULL;
    if (!suite_run(suite, &error)) {
        fprintf(suite->quiet ? stderr : stdout, "0 passed, 0 failed, %zu skipped: %s\n", suite->job_count,
                error.message);
    } else if (!suite->quiet) {
        if (suite->run_case == bench_case)
            report_means(suite);
        report_totals(suite);
    }
    if (!write_files(options, &error))
        return cli_error("%s", error.message);
    if (suite_count(suite, OUTCOME_FAILED) || suite_count(suite, OUTCOME_NOT_RUN))
        return EXIT_FAILURE;
    return suite_count(suite, OUTCOME_PASSED) ? EXIT_SUCCESS : EXIT_SKIPPED;
}

int command_check(int argc, char **argv) {
    struct options options;
    int status = options_parse(&check_usage, argc, argv, &options);
    options.suite.run_case = check_case;
    options.suite.report = report_checked_job;
    if (status == OPTIONS_READY)
        status = run_suite(&options);
    suite_release(&options.suite);
    return status;
}

int command_bench(int argc, char **argv) {
    struct options options;
    int status = options_parse(&bench_usage, argc, argv, &options);
    options.suite.run_case = bench_case;
    options.suite.report = report_timed_job;
    options.suite.one_at_a_time = true;
    if (status == OPTIONS_READY)
        status = options.tune ? tune_cases(&options) : run_suite(&options);
    suite_release(&options.suite);
    return status;
}
