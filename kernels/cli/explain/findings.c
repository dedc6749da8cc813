#include "kernels/cli/explain/findings.h"

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/safe_text.h"
#include "kernels/cli/explain/explain.h"
#include "kernels/cli/explain/shrink.h"
#include "kernels/cli/explain/test_file.h"
#include "kernels/cli/suite/report.h"

// For shrinking one failure, and again for explaining it, as multiples of --timeout.
enum { TIME_ALLOWED = 6 };
enum { CURED_CASES = 20 };

struct finding {
    const struct observation *first;
    struct observation *smallest;
    struct strbuf words, sentence, cure;
    observation_vec explained;
    size_t failures, passes; // of the suite's cases that meet the condition
    char *test;
};

static bool is_better_start(const struct observation *a, const struct observation *b) {
    if (a->verdict.is_gross != b->verdict.is_gross)
        return a->verdict.is_gross;
    if (has_wrong_out(a) != has_wrong_out(b))
        return has_wrong_out(a);
    // An empty sequence is a cause of its own, and cannot be grown into another.
    bool a_is_empty = !a->shape.total_q || !a->shape.total_k,
         b_is_empty = !b->shape.total_q || !b->shape.total_k;
    return a_is_empty != b_is_empty ? b_is_empty : compare_simplicity(a, b) < 0;
}

// The most common kind of failure comes first, since a rare one may have the same cause.
static struct observation *next_failure(const struct evidence *evidence) {
    size_t counts[FAILURES] = {0};
    struct observation *best[FAILURES] = {0};
    enum failure most = FAILURE_NONE;
    for (size_t i = 0; i < evidence->seen.len; i++) {
        struct observation *seen = evidence->seen.items[i];
        if (!seen->failure || !seen->is_from_suite || seen->is_explained)
            continue;
        if (!best[seen->failure] || is_better_start(seen, best[seen->failure]))
            best[seen->failure] = seen;
        most = ++counts[seen->failure] > counts[most] ? seen->failure : most;
    }
    return best[most];
}

// A tiny case may pass under the wrong convention by luck, so others that it explains must pass too.
static bool passes_under(const struct evidence *evidence, const struct conventions *conventions,
                         const struct finding *finding) {
    struct suite round = quiet_suite_like(evidence->settings);
    round.conventions = *conventions;
    round.max_failures = 1;
    case_list_add_line(&round.cases, finding->smallest->text, NULL);
    for (size_t i = 0, step = finding->explained.len / CURED_CASES + 1; i < finding->explained.len; i += step)
        if (!finding->explained.items[i]->is_from_suite)
            case_list_add_line(&round.cases, finding->explained.items[i]->text, NULL);
    bool passes = suite_run(&round, NULL) && suite_count(&round, OUTCOME_PASSED) == round.job_count;
    suite_release(&round);
    return passes;
}

// A failure may be no more than another convention. Not checking the LSE at all is no cure.
static void look_for_cure(const struct evidence *evidence, struct finding *finding) {
    const struct suite *suite = evidence->settings;
    for (enum convention which = 0; suite->subject && !is_fault(finding->smallest) && which < CONVENTIONS;
         which++) {
        for (int choice = 0; convention_choices[which][choice] && !finding->cure.len; choice++) {
            struct conventions other = suite->conventions;
            bool is_lenient = (which == CONVENTION_LSE && choice == LSE_NONE) ||
                              (which == CONVENTION_EMPTY_LSE && choice == EMPTY_ANY);
            if (choice == other.choices[which] || is_lenient)
                continue;
            other.choices[which] = choice;
            if (passes_under(evidence, &other, finding))
                strbuf_addf(&finding->cure, "--%s %s", convention_name(which),
                            convention_choices[which][choice]);
        }
    }
}

static void mark_explained(struct evidence *evidence, const struct condition *condition,
                           struct finding *finding) {
    for (size_t i = 0; i < evidence->seen.len; i++) {
        struct observation *seen = evidence->seen.items[i];
        if (seen->is_explained || (seen != finding->first && !condition_holds(condition, seen)))
            continue;
        seen->is_explained = seen == finding->first || follows_from(seen, finding->smallest);
        if (seen->is_explained)
            vec_push(&finding->explained, seen);
        finding->failures += seen->is_from_suite && seen->is_explained;
        finding->passes +=
            seen->is_from_suite && seen->outcome == OUTCOME_PASSED && is_free_of(seen, finding->smallest);
    }
}

// With the sizes that a case's words leave to their defaults.
static void add_whole_case(const struct observation *seen, struct strbuf *out) {
    struct attn_case c = seen->words;
    c.batch = c.lens_q[0] || c.lens_k[0] ? c.batch : seen->shape.batch;
    c.seq_q = c.lens_q[0] ? c.seq_q : seen->shape.seq_q;
    c.seq_k = c.lens_k[0] ? c.seq_k : seen->shape.seq_k;
    case_format_sizes(&c, out);
}

static void print_finding(const struct suite *suite, const struct finding *finding) {
    struct strbuf command = {0};
    add_check_command(suite, finding->smallest->text, "", &command);
    safe_printf(stdout, "\nFinding: %s\n    smallest case: %s\n", finding->sentence.data,
                finding->words.data);
    print_indented(finding->smallest->detail);
    printf("    this fits %zu of the %zu failures, and %zu of the %zu passes\n", finding->failures,
           suite_count(suite, OUTCOME_FAILED), finding->passes, suite_count(suite, OUTCOME_PASSED));
    if (finding->cure.len)
        printf("    it passes with %s\n", finding->cure.data);
    if (finding->test)
        safe_printf(stdout, "    test: %s\n", finding->test);
    safe_printf(stdout, "    rerun: %s\n", command.data);
    fflush(stdout);
    strbuf_release(&command);
}

static json_t *finding_json(const struct finding *finding) {
    return json_pack("{so so so so sI sI so so}", "explanation", cli_json_string(finding->sentence.data),
                     "case", cli_json_string(finding->words.data), "shrunk_from",
                     cli_json_string(finding->first->text), "detail",
                     cli_json_string(finding->smallest->detail), "failures", (json_int_t)finding->failures,
                     "passes", (json_int_t)finding->passes, "passes_with",
                     cli_json_string(finding->cure.data), "test", cli_json_string(finding->test));
}

static json_t *investigate(struct evidence *evidence, struct observation *failure,
                           condition_vec known[FAILURES]) {
    const struct suite *suite = evidence->settings;
    struct finding finding = {.first = failure};
    struct progress progress;
    struct error error;
    progress_init(&progress, suite->quiet ? NULL : stderr);
    evidence->deadline = clock_seconds() + TIME_ALLOWED * suite->timeout;
    condition_vec *alike = &known[failure->failure];
    finding.smallest = shrink_failure(evidence, failure, alike, &progress);
    evidence->deadline = clock_seconds() + TIME_ALLOWED * suite->timeout;
    struct condition condition =
        explain_failure(evidence, finding.smallest, alike, &finding.sentence, &progress);
    add_whole_case(finding.smallest, &finding.words);
    mark_explained(evidence, &condition, &finding);
    if (condition.count)
        vec_push(alike, condition);
    look_for_cure(evidence, &finding);
    progress_clear(&progress);
    if (suite->save_dir &&
        !(finding.test = test_file_write(suite, finding.smallest, finding.sentence.data, &error)))
        cli_warning("no test is written: %s", error.message);
    if (!suite->quiet)
        print_finding(suite, &finding);
    json_t *json = finding_json(&finding);
    vec_release(&finding.explained);
    strbuf_release(&finding.words);
    strbuf_release(&finding.sentence);
    strbuf_release(&finding.cure);
    free(finding.test);
    return json;
}

json_t *findings_report(const struct suite *suite, int limit) {
    struct evidence evidence = {.settings = suite};
    condition_vec known[FAILURES] = {0};
    json_t *findings = json_array();
    if (limit)
        evidence_add_suite(&evidence, suite);
    for (struct observation *failure; (failure = next_failure(&evidence)) && limit-- > 0;)
        json_array_append_new(findings, investigate(&evidence, failure, known));
    if (!suite->quiet && next_failure(&evidence))
        printf("\nOther failures are left; --explain N takes up more of them\n");
    for (int i = 0; i < FAILURES; i++)
        vec_release(&known[i]);
    evidence_release(&evidence);
    return findings;
}
