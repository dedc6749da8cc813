#include "kernels/cli/explain/evidence.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/str.h"
#include "kernels/cli/suite/trial.h"

struct observation *evidence_find(const struct evidence *evidence, const struct attn_case *c) {
    struct strbuf text = {0};
    struct observation *found = NULL;
    case_format(c, &text);
    for (size_t i = evidence->seen.len; !found && i-- > 0;)
        found = str_equal(evidence->seen.items[i]->text, text.data) ? evidence->seen.items[i] : NULL;
    strbuf_release(&text);
    return found;
}

static void add_jobs(struct evidence *evidence, const struct suite *suite, bool is_from_suite) {
    for (const struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        struct observation seen = {.words = job_case(suite, job)->words,
                                   .outcome = job->outcome,
                                   .failure = job->failure,
                                   .verdict = job->verdict,
                                   .is_from_suite = is_from_suite};
        if (job->outcome == OUTCOME_NOT_RUN || !case_add_tuning(&seen.words, job_tuning(suite, job), NULL) ||
            !shape_init(&seen.shape, &seen.words, NULL))
            continue;
        struct strbuf text = {0};
        case_format(&seen.words, &text);
        seen.text = strbuf_detach(&text);
        seen.detail = xstrdup(job->detail);
        vec_push(&evidence->seen, memcpy(xmalloc(sizeof seen), &seen, sizeof seen));
        evidence->expects_hangs |= job->failure == FAILURE_HANG;
    }
}

void evidence_add_suite(struct evidence *evidence, const struct suite *suite) {
    add_jobs(evidence, suite, true);
}

struct suite quiet_suite_like(const struct suite *settings) {
    struct suite suite = suite_like(settings);
    suite.run_case = check_case;
    suite.report = NULL;
    suite.save_dir = NULL;
    suite.quiet = suite.hides_output = suite.keeps_order = true;
    suite.spares_faulty_kernels = false;
    suite.max_faults = suite.max_failures = 0;
    return suite;
}

static bool evidence_is_late(const struct evidence *evidence) {
    return evidence->deadline > 0 && clock_seconds() > evidence->deadline;
}

void evidence_try(struct evidence *evidence, const struct attn_case *cases, size_t count, int max_faults) {
    struct suite round = quiet_suite_like(evidence->settings);
    round.max_faults = max_faults;
    round.deadline = evidence->deadline;
    round.expects_hangs = evidence->expects_hangs;
    for (size_t i = 0; i < count; i++) {
        struct strbuf text = {0};
        case_format(&cases[i], &text);
        if (!evidence_find(evidence, &cases[i]))
            case_list_add_line(&round.cases, text.data, NULL);
        strbuf_release(&text);
    }
    if (round.cases.len && !evidence_is_late(evidence) && suite_run(&round, &evidence->trouble))
        add_jobs(evidence, &round, false);
    suite_release(&round);
}

void evidence_release(struct evidence *evidence) {
    for (size_t i = 0; i < evidence->seen.len; i++) {
        struct observation *seen = evidence->seen.items[i];
        shape_release(&seen->shape);
        free(seen->text);
        free(seen->detail);
        free(seen);
    }
    vec_release(&evidence->seen);
}

// Numbers in a message are usually the case's own.
static bool same_but_for_numbers(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (!*a || *a == '\n' || *a != *b)
            return strchr("\n", *a) && strchr("\n", *b);
    }
}

// Whether the names have the first of the model's wrong results.
static bool lists_first_wrong(const char *names, const struct observation *model) {
    char name[sizeof model->verdict.wrong];
    return sscanf(model->verdict.wrong, "%s", name) != 1 || lists_result(names, name);
}

bool fails_like(const struct observation *seen, const struct observation *model) {
    if (seen->failure != model->failure)
        return false;
    if (model->failure == FAILURE_ERROR)
        return same_but_for_numbers(seen->detail, model->detail);
    return model->failure != FAILURE_WRONG || lists_first_wrong(seen->verdict.wrong, model);
}

bool is_free_of(const struct observation *seen, const struct observation *model) {
    if (model->failure == FAILURE_UNSTEADY && seen->words.repeat == 1)
        return false;
    if (model->failure != FAILURE_WRONG)
        return seen->outcome == OUTCOME_PASSED || seen->failure == FAILURE_WRONG;
    return lists_first_wrong(seen->verdict.checked, model) && !lists_first_wrong(seen->verdict.wrong, model);
}

bool has_wrong_out(const struct observation *seen) {
    return seen->failure == FAILURE_WRONG && lists_result(seen->verdict.wrong, "out");
}

bool follows_from(const struct observation *seen, const struct observation *model) {
    return fails_like(seen, model) || (seen->failure == FAILURE_WRONG && has_wrong_out(model));
}

bool is_fault(const struct observation *seen) {
    return seen->failure == FAILURE_CRASH || seen->failure == FAILURE_HANG;
}
