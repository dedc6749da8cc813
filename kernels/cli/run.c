// kerf-attn check and kerf-attn bench.
#include "common/base/cli.h"
#include "common/base/safe_text.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/explain/findings.h"
#include "kernels/cli/options.h"
#include "kernels/cli/suite/report.h"
#include "kernels/cli/suite/trial.h"
#include "kernels/cli/tune.h"

// Takes over the findings, which may be NULL.
static bool write_files(const struct options *options, json_t *findings, struct error *error) {
    json_t *json = report_as_json(&options->suite);
    if (findings)
        json_object_set_new(json, "findings", findings);
    bool ok = (!options->junit || report_write_junit(&options->suite, options->junit, error)) &&
              (!options->json || cli_write_json(options->json, json, error));
    json_decref(json);
    return ok;
}

static int run_suite(struct options *options) {
    struct suite *suite = &options->suite;
    struct error error;
    if (suite->quiet)
        suite->report = NULL;
    if (!suite_run(suite, &error)) {
        safe_printf(suite->quiet ? stderr : stdout, "0 passed, 0 failed, %zu skipped: %s\n", suite->job_count,
                    error.message);
    } else if (!suite->quiet) {
        if (suite->run_case == bench_case)
            report_means(suite);
        report_totals(suite);
    }
    json_t *findings = suite->run_case == check_case ? findings_report(suite, options->explain) : NULL;
    if (!write_files(options, findings, &error))
        return cli_error("%s", error.message);
    if (suite_count(suite, OUTCOME_FAILED) || suite_count(suite, OUTCOME_NOT_RUN))
        return EXIT_FAILURE;
    return suite_count(suite, OUTCOME_PASSED) ? EXIT_SUCCESS : EXIT_SKIPPED;
}

// Where Kerf cannot run, its columns stay empty.
static void time_kerf_too(struct suite *theirs, struct suite *ours) {
    ours->subject = NULL;
    ours->conventions = (struct conventions){0};
    ours->report = NULL;
    for (size_t i = 0; i < theirs->cases.len; i++)
        case_list_add_line(&ours->cases, theirs->cases.items[i].text, NULL);
    suite_run(ours, NULL);
    theirs->beside = ours;
}

static int run_on_subject(struct options *options) {
    struct suite *suite = &options->suite;
    struct error error;
    if (!subject_open(suite, &options->subject, &error))
        return cli_error("%s", error.message);
    struct suite ours = suite_like(suite);
    if (suite->run_case == bench_case && suite->subject && !options->subject.on_cpu && !suite->in_process)
        time_kerf_too(suite, &ours);
    int status = run_suite(options);
    suite_release(&ours);
    subject_close(suite->subject);
    return status;
}

int command_check(struct options *options) {
    options->suite.run_case = check_case;
    options->suite.report = report_checked_job;
    return run_on_subject(options);
}

int command_bench(struct options *options) {
    options->suite.run_case = bench_case;
    options->suite.report = report_timed_job;
    options->suite.one_at_a_time = options->suite.keeps_order = true;
    return options->tune ? tune_cases(options) : run_on_subject(options);
}
