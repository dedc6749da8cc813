// irdump passes --find and --test.
#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/progress.h"
#include "irdump/analysis/pass_search.h"
#include "irdump/text/scan.h"
#include "irdump/views/pass_view.h"

struct search {
    struct pass_view *passes;
    struct progress progress;
    struct regex *pattern;
    enum artifact stage;
    struct strbuf output; // of the latest test that failed
};

static bool pattern_is_there(void *context, int limit, bool *answer, struct error *error) {
    struct search *search = context;
    struct strbuf text = {0};
    progress_update(&search->progress, "looking at snapshot %d", limit);
    bool ok = snapshot_text(&search->passes->snapshots, limit, search->stage,
                            search->passes->view->options->filter.kernel, &text, error);
    *answer = regex_matches(search->pattern, strbuf_text(&text));
    strbuf_release(&text);
    return ok;
}

static bool run_search(struct search *search, snapshot_question *question, struct bisection *found,
                       struct error *error) {
    struct pass_view *passes = search->passes;
    progress_init(&search->progress, stderr);
    bool ok = bisect_passes(passes->first, passes->last, question, search, found, error);
    progress_clear(&search->progress);
    json_object_set_new(passes->report, "steps", json_integer(found->questions));
    json_object_set_new(passes->report, "pass", json_null());
    return ok;
}

static int report_pass(struct pass_view *passes, const struct bisection *found, const char *event,
                       int stage) {
    print(passes->view->printer, STYLE_HEADING, "%s ", event);
    passes_name(passes, found->pass);
    print(passes->view->printer, STYLE_FAINT, "Found in %d steps among %d passes.\n\n", found->questions,
          passes->last - passes->first);
    return passes_diff(passes, found->pass, stage);
}

int passes_find(struct pass_view *passes) {
    const struct options *options = passes->view->options;
    struct error error;
    struct search search = {.passes = passes,
                            .pattern = regex_compile(options->find, &error),
                            .stage = options->stage == UNSET ? STAGE_NVVM : options->stage};
    if (!search.pattern)
        return cli_usage_error("--find: %s", error.message);
    struct bisection found;
    bool ok = snapshots_make(&passes->snapshots, (int[]){passes->first, passes->last}, 2, &error) &&
              run_search(&search, pattern_is_there, &found, &error);
    regex_free(search.pattern);
    if (!ok)
        return cli_error("%s", error.message);
    if (!found.pass) {
        print(passes->view->printer, STYLE_PLAIN,
              "The pattern is in %s snapshot %d %s %d of %s. If it %s in between, narrow --range.\n",
              found.at_first ? "both" : "neither", passes->first, found.at_first ? "and" : "nor",
              passes->last, artifact_names[search.stage],
              found.at_first ? "goes and comes back" : "comes and goes");
        return EXIT_NEGATIVE;
    }
    json_object_set_new(passes->report, "appears", json_boolean(found.at_last));
    return report_pass(passes, &found, found.at_last ? "The pattern appears at" : "The pattern vanishes at",
                       search.stage);
}

// Gives the command the snapshot's files if it asks for them, since they cost a compile.
static bool add_snapshot_files(struct search *search, int limit, struct strbuf *command, struct strlist *env,
                               struct error *error) {
    const char *text = search->passes->view->options->test;
    bool wants_cubin = strstr(text, "{}") || strstr(text, "IRDUMP_CUBIN"),
         wants_ptx = strstr(text, "IRDUMP_PTX");
    char *cubin =
        wants_cubin ? snapshot_path(&search->passes->snapshots, limit, ARTIFACT_CUBIN, error) : NULL;
    char *ptx = wants_ptx ? snapshot_path(&search->passes->snapshots, limit, STAGE_PTX, error) : NULL;
    bool ok = wants_cubin == (cubin != NULL) && wants_ptx == (ptx != NULL);
    for (const char *hole; cubin && (hole = strstr(text, "{}")); text = hole + 2) {
        strbuf_add(command, text, (size_t)(hole - text));
        strbuf_add_shell_word(command, cubin);
    }
    strbuf_add_str(command, text);
    if (cubin)
        strlist_add_owned(env, xformat("IRDUMP_CUBIN=%s", cubin));
    if (ptx)
        strlist_add_owned(env, xformat("IRDUMP_PTX=%s", ptx));
    free(cubin);
    free(ptx);
    return ok;
}

static bool test_passes(void *context, int limit, bool *answer, struct error *error) {
    struct search *search = context;
    progress_update(&search->progress, "testing with %d passes on", limit);
    struct strlist env = {0};
    const char *appended = getenv("NVCC_APPEND_FLAGS");
    strlist_add_owned(&env, xformat("NVCC_APPEND_FLAGS=%s -Xcicc --Xopt,-opt-bisect-limit=%d",
                                    appended ? appended : "", limit));
    strlist_add_owned(&env, xformat("IRDUMP_LIMIT=%d", limit));
    struct strbuf command = {0};
    struct process_result result = {0};
    bool ok = add_snapshot_files(search, limit, &command, &env, error);
    struct process_spec spec = {
        .argv = (char *[]){"sh", "-c", command.data, NULL}, .env = env.items, .merge_output = true};
    ok = ok && process_run(&spec, &result, error);
    *answer = process_succeeded(&result);
    if (!*answer) {
        strbuf_set_len(&search->output, 0);
        char *cursor = result.out.data;
        for (char *text; (text = scan_line(&cursor));)
            if (!str_starts_with(text, "BISECT: "))
                strbuf_addf(&search->output, "%s\n", text);
    }
    process_result_release(&result);
    strbuf_release(&command);
    strlist_release(&env);
    return ok;
}

int passes_test(struct pass_view *passes) {
    struct search search = {.passes = passes};
    struct printer *printer = passes->view->printer;
    struct bisection found;
    struct error error;
    int status = EXIT_NEGATIVE;
    if (!run_search(&search, test_passes, &found, &error)) {
        status = cli_error("%s", error.message);
    } else if (found.pass) {
        json_object_set_new(passes->report, "breaks", json_boolean(found.at_first));
        status =
            report_pass(passes, &found, found.at_first ? "The test fails from" : "The test succeeds from",
                        passes->view->options->stage);
    } else {
        print(printer, STYLE_PLAIN,
              "The test %s both with %d passes on and with %d, so none of them is the cause.\n",
              found.at_first ? "succeeds" : "fails", passes->first, passes->last);
    }
    if (status != CLI_EXIT_ERROR && search.output.len)
        print(printer, STYLE_PLAIN, "\nWhen it failed, the test printed:\n%s", search.output.data);
    strbuf_release(&search.output);
    return status;
}
