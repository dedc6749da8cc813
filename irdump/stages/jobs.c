#include "irdump/stages/jobs.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/process.h"
#include "common/base/progress.h"
#include "common/toolchain/ptxas_log.h"
#include "irdump/dump/ledger.h"
#include "irdump/text/scan.h"

struct runner {
    struct dump *dump;
    job_list *jobs;
    struct process **children;
    struct strbuf *messages; // for each job, so that their order does not depend on timing
    bool *started;
    int running;
};

bool job_passed(const struct dump *dump, const struct job *job) {
    return dump->steps.items[job->step].outcome == STEP_PASSED;
}

// -1 when there is none.
static int64_t output_size(const struct dump *dump, const struct job *job) {
    char *path = job->output ? dump_path(dump, job->output) : NULL;
    struct stat info;
    int64_t size = path && stat(path, &info) == 0 ? info.st_size : -1;
    free(path);
    return size;
}

static void add_step(struct dump *dump, struct job *job) {
    struct strbuf command = {0};
    strlist_join_shell(&job->argv, &command);
    job->step = dump->steps.len;
    vec_push(&dump->steps, (struct step){.name = job->name,
                                         .arch = job->arch,
                                         .output = job->output,
                                         .outcome = job->is_done ? STEP_PASSED : STEP_SKIPPED,
                                         .bytes = job->is_done && job->output ? output_size(dump, job) : 0,
                                         .command = dump_string(dump, "%s", strbuf_text(&command))});
    strbuf_release(&command);
}

static bool is_ready(const struct runner *runner, size_t index) {
    const struct job *job = &runner->jobs->items[index];
    for (size_t i = 0; i < job->needs.len; i++)
        if (!job_passed(runner->dump, &runner->jobs->items[job->needs.items[i]]))
            return false;
    return !runner->started[index];
}

static void start(struct runner *runner, size_t index) {
    struct dump *dump = runner->dump;
    const struct job *job = &runner->jobs->items[index];
    struct strlist env = {0};
    strlist_add_all(&env, &dump->env);
    strlist_add_owned(&env, xformat("TMPDIR=%s/build", dump->dir)); // a failed cicc leaves files behind
    struct process_spec spec = {.argv = job->argv.items,
                                .dir = dump->request.directory,
                                .env = env.items,
                                .merge_output = !job->prints_output};
    struct error error;
    runner->started[index] = true;
    if (!job->output || ledger_expect(dump->dir, job->output, &error))
        runner->children[index] = process_start(&spec, &error);
    runner->running += runner->children[index] != NULL;
    if (!runner->children[index]) {
        dump->steps.items[job->step].outcome = STEP_FAILED;
        dump->steps.items[job->step].failure = dump_string(dump, "did not start (%s)", error.message);
    }
    strlist_release(&env);
}

// The figures that irdump asked ptxas for are in the summary.
static void add_messages(struct strbuf *messages, char *cursor) {
    for (char *text; (text = scan_line(&cursor));)
        if (!ptxas_log_is_figures(text))
            strbuf_addf(messages, "%s\n", text);
}

static bool finish(struct runner *runner, size_t index, struct error *error) {
    struct dump *dump = runner->dump;
    const struct job *job = &runner->jobs->items[index];
    struct process_result *result = process_result(runner->children[index]);
    struct strbuf *printed = job->prints_output ? &result->err : &result->out;
    bool ok = (!job->prints_output || dump_write(dump, job->output, &result->out, error)) &&
              (!job->log || dump_write(dump, job->log, printed, error));
    add_messages(&runner->messages[index], printed->data);

    struct step *step = &dump->steps.items[job->step];
    step->seconds = result->seconds;
    step->outcome = process_succeeded(result) ? STEP_PASSED : STEP_FAILED;
    if (step->outcome == STEP_FAILED) {
        struct strbuf failure = {0};
        process_describe_end(result, &failure);
        step->failure = dump_string(dump, "%s", strbuf_text(&failure));
        strbuf_release(&failure);
    }
    char *output = job->output ? dump_path(dump, job->output) : NULL;
    ok = ok && (!output || step->outcome == STEP_FAILED || line_tables_mend(output, job->line_tables, error));
    free(output);
    int64_t size = output_size(dump, job);
    step->bytes = size < 0 ? 0 : size;
    ok = ok && (size < 0 || ledger_adopt(dump->dir, job->output, error));
    process_free(runner->children[index]);
    runner->children[index] = NULL;
    runner->running--;
    return ok;
}

static int wait_for_any(const struct runner *runner, struct progress *progress, double began) {
    size_t first = 0;
    while (!runner->children[first])
        first++;
    int ended;
    while ((ended = process_wait_any(runner->children, runner->jobs->len, 1)) < 0 && !process_interrupted())
        progress_update(progress, "compiling %s: %s, %.0f s", runner->dump->request.source_word,
                        runner->jobs->items[first].name, clock_seconds() - began);
    progress_clear(progress);
    return ended;
}

static bool run_all(struct runner *runner, struct error *error) {
    int cores = usable_cores();
    double began = clock_seconds();
    struct progress progress;
    progress_init(&progress, runner->dump->is_quiet ? NULL : stderr);
    for (;;) {
        for (size_t i = 0; i < runner->jobs->len && runner->running < cores; i++)
            if (is_ready(runner, i))
                start(runner, i);
        if (!runner->running)
            return true;
        int ended = wait_for_any(runner, &progress, began);
        if (ended < 0)
            return error_set(error, "interrupted");
        if (!finish(runner, (size_t)ended, error))
            return false;
    }
}

bool jobs_run(struct dump *dump, job_list *jobs, struct error *error) {
    struct runner runner = {
        .dump = dump,
        .jobs = jobs,
        .children = xcalloc(jobs->len + 1, sizeof *runner.children),
        .messages = xcalloc(jobs->len + 1, sizeof *runner.messages),
        .started = xcalloc(jobs->len + 1, sizeof *runner.started),
    };
    for (size_t i = 0; i < jobs->len; i++) {
        add_step(dump, &jobs->items[i]);
        runner.started[i] = jobs->items[i].is_done;
    }
    struct strlist before = {0};
    dump_list_files(dump, "build", &before);
    bool ok = run_all(&runner, error) && dump_adopt_new_files(dump, &before, error);
    strlist_release(&before);
    struct strbuf messages = {0};
    dump_read(dump, MESSAGES_FILE, &messages, NULL); // there are none before the first run
    for (size_t i = 0; i < jobs->len; i++) {
        const char *text = strbuf_text(&runner.messages[i]);
        if (!strstr(strbuf_text(&messages), text)) // each architecture repeats the front end's
            strbuf_add_str(&messages, text);
        strbuf_release(&runner.messages[i]);
        process_free(runner.children[i]);
    }
    ok = ok && dump_write(dump, MESSAGES_FILE, &messages, error);
    strbuf_release(&messages);
    free(runner.children);
    free(runner.messages);
    free(runner.started);
    return ok;
}

void jobs_release(job_list *jobs) {
    for (size_t i = 0; i < jobs->len; i++) {
        strlist_release(&jobs->items[i].argv);
        vec_release(&jobs->items[i].needs);
    }
    vec_release(jobs);
}
