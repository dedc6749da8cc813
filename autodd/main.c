#include <signal.h>

#include "autodd/languages/table.h"
#include "autodd/launch/judge.h"
#include "autodd/launch/observer.h"
#include "autodd/launch/reduce.h"
#include "autodd/report.h"
#include "autodd/result.h"
#include "autodd/testers/local/jit.h"
#include "autodd/testers/local/resident.h"
#include "autodd/testers/slurm/agent.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/str.h"

// What is written once all reductions are over. The paths are absolute, since --project changes the folder.
struct accounts {
    char *json_path, *report_path;
    json_t *json;
    struct strbuf report;
};

static bool account_path(char **path, const char *given, const char *role, struct error *error) {
    if (!given)
        return true;
    *path = output_is_stdout(given) ? strdup(given) : path_absolute(given);
    return claim_output(given, role, error);
}

static void account_for(struct accounts *accounts, const struct reduction *reduction) {
    const struct options *options = reduction->options;
    bool stdout_taken = output_is_stdout(options->json) || output_is_stdout(options->report);
    if (!options->quiet)
        result_print_summary(reduction, stdout_taken ? stderr : stdout);
    fflush(stdout);
    if (accounts->json)
        json_object_set_new(accounts->json, "ptx", result_json(reduction));
    else
        accounts->json = result_json(reduction);
    report_add(reduction, &accounts->report);
}

static bool write_accounts(const struct accounts *accounts, struct error *error) {
    if (accounts->json_path && !cli_write_json(accounts->json_path, accounts->json, error))
        return false;
    return !accounts->report_path ||
           output_write(accounts->report_path, accounts->report.data, accounts->report.len, error);
}

// Fills in `next` if the reduction is to go on in PTX.
static int reduce(struct task *task, const struct options *options, double started, struct accounts *accounts,
                  struct task *next) {
    struct reduction reduction;
    int status = reduction_run(&reduction, task, options, started);
    if (reduction.searching && (status == EXIT_REDUCED || status == EXIT_INTERRUPTED))
        account_for(accounts, &reduction);
    if (next && status == EXIT_REDUCED && reduction.search.status.state == SEARCH_GOING) {
        struct errand ptx = reduction_ask(&reduction, ERRAND_MAKE_PTX, reduction.saved);
        if (ptx.succeeded)
            task_for_ptx(next, task, &ptx.text, &ptx.words);
        else
            cli_warning("--to-ptx does nothing: %s", ptx.error.message);
        errand_release(&ptx);
    }
    reduction_release(&reduction);
    return status;
}

static int run(struct options *options) {
    double started = clock_seconds();
    struct accounts accounts = {0};
    struct task task = {0}, ptx_task = {0};
    struct error error;
    bool ready = account_path(&accounts.json_path, options->json, "--json", &error) &&
                 account_path(&accounts.report_path, options->report, "--report", &error) &&
                 task_load(&task, options, &error);
    int status = ready ? reduce(&task, options, started, &accounts, options->to_ptx ? &ptx_task : NULL)
                       : cli_error("%s", error.message);
    if (ptx_task.candidate) {
        // What judged the source does not apply to its PTX, but for a `timeout` in front of the command.
        options->failure.valid_with = NULL;
        ptx_task.command.time_bound = task.command.time_bound;
        status = reduce(&ptx_task, options, started, &accounts, NULL);
        status = status == EXIT_NO_FAILURE && process_out_of_time() ? EXIT_REDUCED : status;
    }
    if (accounts.json && !write_accounts(&accounts, &error))
        status = cli_error("%s", error.message);
    task_release(&ptx_task);
    task_release(&task);
    json_decref(accounts.json);
    strbuf_release(&accounts.report);
    free(accounts.json_path);
    free(accounts.report_path);
    return status;
}

int main(int argc, char **argv) {
    cli_set_program("autodd");
    if (argc > 2 && str_equal(argv[1], JIT_HELPER_FLAG))
        return jit_serve(argv[2], (const char *const *)argv + 3);
    if (argc == 2 && str_equal(argv[1], SERVER_FLAG))
        return observer_serve();
    if (argc == 3 && str_equal(argv[1], RESIDENT_FLAG))
        return resident_serve(argv[2]);
    if (argc == 3 && str_equal(argv[1], JUDGE_FLAG))
        return judge_launch(argv[2]);
    int skipped = argc > 2 && str_equal(argv[1], AGENT_FLAG) ? 2 : 0;
    const char *agents_folder = skipped ? argv[2] : NULL;
    struct options options;
    int status = options_parse(&options, argc - skipped, argv + skipped);
    if (status == OPTIONS_READY) {
        process_catch_interrupts();
        signal(SIGXFSZ, SIG_IGN); // a file that cannot be written is an error to report
        signal(SIGPIPE, SIG_IGN); // a closed terminal is no reason to lose a reduction
        status = agents_folder                ? agent_serve(agents_folder, &options.failure, language_named)
                 : launch_is_wanted(&options) ? launch_reduce(&options)
                                              : run(&options);
    }
    options_release(&options);
    return cli_finish(status);
}
