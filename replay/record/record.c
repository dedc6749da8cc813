#include "replay/record/record.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/safe_text.h"
#include "common/toolchain/demangle.h"
#include "replay/record/code_parts.h"

enum { MOST_ATTEMPTS = 3 };

#define say(...) (fprintf(stderr, "%s: ", cli_program()), safe_printf(stderr, __VA_ARGS__))

static bool check_request(const struct record_request *request, struct error *error) {
    const char *output = request->output;
    struct regex *pattern = request->pattern ? regex_compile(request->pattern, error) : NULL;
    regex_free(pattern);
    if (request->pattern && !pattern)
        return error_prefix(error, "--kernel");
    if (request->pattern && strlen(request->pattern) >= SESSION_NAME_SIZE)
        return error_set(error, "--kernel takes at most %d characters", SESSION_NAME_SIZE - 1);
    for (char *const *word = request->argv; *word; word++)
        if (file_is_regular(*word) && !claim_input(*word, error))
            return false;
    if (request->first != request->last)
        return claim_output_folder(output, "the bundles", error) && dir_make_all(output, error);
    if (strcmp(output, "-") == 0 || (file_exists(output) && !file_is_regular(output)))
        return error_set(error, "cannot write a bundle to %s, which is not a file", output);
    return claim_output(output, "the bundle", error);
}

static bool prepare(struct program_run *run, const struct record_request *request, enum session_task task,
                    bool fenced, struct error *error) {
    if (!program_prepare(run, error))
        return false;
    struct session *session = run->session;
    struct strbuf command = {0};
    for (char *const *word = request->argv; *word; word++) {
        strbuf_add_str(&command, command.len ? " " : "");
        safe_add_shell_word(&command, *word);
    }
    char *output = path_absolute(request->output);
    snprintf(session->command, sizeof session->command, "%s", strbuf_text(&command));
    snprintf(session->output, sizeof session->output, "%s", output);
    snprintf(session->pattern, sizeof session->pattern, "%s", request->pattern ? request->pattern : "");
    session->task = task;
    session->fenced = fenced;
    session->first = request->first;
    session->last = request->last;
    free(output);
    strbuf_release(&command);
    return true;
}

static bool run_first(struct program_run *run, const struct record_request *request, enum session_task task,
                      int *status, struct error *error) {
    *run = (struct program_run){0};
    *status = -1;
    if (!check_request(request, error) ||
        !prepare(run, request, task, request->fences == FENCES_ALWAYS, error) ||
        !program_run_openly(run, request->argv, error))
        return false;
    *status = run->status;
    return true;
}

static void report_fault(const struct session *session) {
    const struct session_fault *fault = &session->fault;
    if (!fault->known || fault->in_whole_graph)
        return;
    char *name = demangled(fault->kernel, NAME_BRIEF);
    say("launch %" PRIu64 ", of %s%s%s, faults: %s\n", fault->number, name, fault->place[0] ? " from " : "",
        fault->place, fault->text);
    free(name);
}

static enum record_outcome report_saved(const struct record_request *request, const struct session *session) {
    if (session->failed)
        cli_warning("%s", session->failure.message);
    if (request->first != request->last)
        say("saved %llu bundles in %s; they hold the program's data\n", session->saved, request->output);
    else
        say("saved %s: %s\n", request->output, session->summary);
    return RECORD_SAVED;
}

// For a run that saved nothing. RECORD_SAVED here means that none of the plain causes holds.
static enum record_outcome find_plain_cause(const struct session *session, struct error *error) {
    if (session->failed) {
        *error = session->failure;
        return RECORD_FAILED;
    }
    if (session->fault.in_whole_graph) {
        error_set(error,
                  "a CUDA graph faults (%s), but it cannot be run one node at a time, since %s; run "
                  "the program without graphs",
                  session->fault.text, session->fault.kernel);
        return RECORD_FAILED;
    }
    if (process_interrupted())
        error_set(error, "interrupted");
    else if (!session->processes)
        error_set(error, "the program never started CUDA");
    else if (!session->launches)
        error_set(error, "the program launched no kernel");
    else if (!session->matches)
        error_set(error, "none of the program's %llu launches is of a kernel that matches '%s'",
                  session->launches, session->pattern);
    else
        return RECORD_SAVED;
    return RECORD_NOTHING;
}

static enum record_outcome record_chosen(const struct record_request *request, int *status,
                                         struct error *error) {
    struct program_run run;
    enum record_outcome outcome = RECORD_FAILED;
    if (run_first(&run, request, TASK_CHOSEN, status, error)) {
        report_fault(run.session);
        outcome =
            run.session->saved ? report_saved(request, run.session) : find_plain_cause(run.session, error);
        if (outcome == RECORD_SAVED && !run.session->saved && run.session->matches >= request->first) {
            error_set(error,
                      "launch %" PRIu64 " did not run: the driver refused it, or the program ended first",
                      request->first);
            outcome = RECORD_NOTHING;
        } else if (outcome == RECORD_SAVED && !run.session->saved) {
            error_set(error, "there is no launch %" PRIu64 ": the program made %llu%s", request->first,
                      run.session->matches, request->pattern ? " of such kernels" : "");
            outcome = RECORD_NOTHING;
        }
    }
    program_release(&run);
    return outcome;
}

// Takes the place of the earlier run. With a known fault, copies the launches of its kernel from `first` on.
static bool run_again(struct program_run *run, const struct record_request *request, bool fenced,
                      const struct session_fault *fault, uint64_t first, struct error *error) {
    struct program_run next;
    bool ran = prepare(&next, request, fault || request->pattern ? TASK_FAULT : TASK_SEARCH, fenced, error);
    if (ran && fault) {
        memcpy(next.session->kernel, fault->kernel, sizeof fault->kernel);
        next.session->first = first;
    }
    ran = ran && program_run_silently(&next, request->argv, error);
    program_release(run);
    *run = next;
    return ran;
}

// A program that does not repeat itself may fault earlier, or in another kernel, or not this time.
static enum record_outcome catch_fault(struct program_run *run, const struct record_request *request,
                                       struct error *error) {
    struct session_fault *fault = xmalloc(sizeof *fault);
    bool fenced = run->session->fenced, ran = true;
    for (int i = 0; ran && i < MOST_ATTEMPTS && !run->session->saved && !run->session->failed; i++) {
        if (!i || (run->session->fault.known && !run->session->fault.in_whole_graph))
            memcpy(fault, &run->session->fault, sizeof *fault);
        say(i ? "that run went otherwise; running it again, with a copy before each launch of that kernel\n"
              : "running the program again, silently, to copy that launch before it runs\n");
        ran = run_again(run, request, fenced, fault, i ? 1 : fault->number_of_kernel, error);
    }
    free(fault);
    if (ran && run->session->saved)
        return report_saved(request, run->session);
    if (ran && run->session->failed)
        *error = run->session->failure;
    else if (ran)
        error_set(error,
                  "the fault did not come back in %d more runs, which had no input; `--kernel NAME "
                  "--launch faulting` needs only one run",
                  MOST_ATTEMPTS);
    return RECORD_FAILED;
}

static enum record_outcome follow_search(struct program_run *run, const struct record_request *request,
                                         struct error *error) {
    const struct session *session = run->session;
    report_fault(session);
    if (session->saved)
        return report_saved(request, session);
    enum record_outcome outcome = find_plain_cause(session, error);
    if (outcome != RECORD_SAVED)
        return outcome;
    if (session->fault.known && request->pattern) {
        error_set(error, "the kernel that faults does not match '%s'", request->pattern);
        return RECORD_NOTHING;
    }
    if (session->fault.known)
        return catch_fault(run, request, error);
    if (session->fenced || request->fences == FENCES_NEVER) {
        error_set(error,
                  "none of the program's %llu launches faults; --kernel and --launch choose one all "
                  "the same",
                  session->launches);
        return RECORD_NOTHING;
    }
    say("none of %llu launches faults; running the program again, silently, with unmapped memory right after "
        "each allocation\n",
        session->launches);
    return run_again(run, request, true, NULL, 0, error) ? follow_search(run, request, error) : RECORD_FAILED;
}

enum record_outcome record_launches(const struct record_request *request, int *status, struct error *error) {
    if (request->first)
        return record_chosen(request, status, error);
    struct program_run run;
    enum record_outcome outcome =
        run_first(&run, request, request->pattern ? TASK_FAULT : TASK_SEARCH, status, error)
            ? follow_search(&run, request, error)
            : RECORD_FAILED;
    program_release(&run);
    return outcome;
}

enum record_outcome record_code(const struct record_request *request, int *status, struct error *error) {
    struct program_run run;
    enum record_outcome outcome = RECORD_FAILED;
    if (run_first(&run, request, TASK_CODE, status, error)) {
        if (!run.session->saved)
            outcome = find_plain_cause(run.session, error);
        else if (code_parts_join(&run, request->output, error))
            outcome = RECORD_SAVED;
        if (outcome == RECORD_SAVED && run.session->failed)
            cli_warning("%s", run.session->failure.message);
    }
    program_release(&run);
    return outcome;
}
