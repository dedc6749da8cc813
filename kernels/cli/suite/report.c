#include "kernels/cli/suite/report.h"

#include <math.h>

#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "kernels/cli/subject/subject.h"

enum { SHOWN_IN_FULL = 2, SHOWN_BRIEFLY = 6 };

static bool same_kernel(const struct job *a, const struct job *b) {
    return a->tuning_index == b->tuning_index && str_equal(a->kernel, b->kernel);
}

static int first_line_length(const char *text) {
    return (int)strcspn(text, "\n");
}

static void print_title(const struct suite *suite, const struct job *job) {
    const char *tuning = job_tuning(suite, job);
    safe_printf(stdout, tuning[0] ? "%s  [%s]" : "%s", job_case(suite, job)->text, tuning);
}

void add_check_command(const struct suite *suite, const char *text, const char *tuning, struct strbuf *out) {
    strbuf_add_str(out, "kerf-attn check");
    subject_add_options(suite, out);
    strbuf_add_str(out, " --case ");
    safe_add_shell_word(out, text);
    if (tuning[0]) {
        strbuf_add_str(out, " --tuning ");
        safe_add_shell_word(out, tuning);
    }
}

void add_rerun_command(const struct suite *suite, const struct job *job, struct strbuf *out) {
    add_check_command(suite, job_case(suite, job)->text, job_tuning(suite, job), out);
}

void print_indented(const char *text) {
    while (*text) {
        int len = first_line_length(text);
        safe_printf(stdout, "    %.*s\n", len, text);
        text += len + (text[len] == '\n');
    }
}

static void report_failure(const struct suite *suite, const struct job *job) {
    size_t earlier = 0;
    for (const struct job *other = suite->jobs; other < suite->jobs + suite->job_count; other++)
        earlier += other->reported && other->outcome == OUTCOME_FAILED && same_kernel(other, job);
    if (earlier >= SHOWN_BRIEFLY && !suite->verbose)
        return;
    fputs("FAIL ", stdout);
    print_title(suite, job);
    if (earlier >= SHOWN_IN_FULL && !suite->verbose) {
        safe_printf(stdout, ": %.*s\n", first_line_length(job->detail), job->detail);
        return;
    }
    struct strbuf command = {0};
    add_rerun_command(suite, job, &command);
    putchar('\n');
    print_indented(job->detail);
    if (job->kernel[0])
        safe_printf(stdout, "    kernel: %s\n", job->kernel);
    safe_printf(stdout, "    rerun: %s\n", command.data);
    strbuf_release(&command);
}

void report_checked_job(const struct suite *suite, const struct job *job) {
    if (job->outcome == OUTCOME_FAILED) {
        report_failure(suite, job);
    } else if (suite->verbose) {
        fputs(job->outcome == OUTCOME_PASSED ? "ok   " : "skip ", stdout);
        print_title(suite, job);
        if (job->outcome == OUTCOME_PASSED)
            safe_printf(stdout, ": %.2f of the bound, %s\n", job->verdict.error_share, job->kernel);
        else
            safe_printf(stdout, ": %.*s\n", first_line_length(job->detail), job->detail);
    }
}

struct cost job_cost(const struct suite *suite, const struct job *job) {
    const struct attn_case *c = &job_case(suite, job)->words;
    struct shape shape;
    if (!shape_init(&shape, c, NULL))
        BUG("a listed case has no shape");
    struct cost cost = shape_cost(&shape, c);
    shape_release(&shape);
    return cost;
}

const struct job *job_beside(const struct suite *suite, const struct job *job) {
    const struct job *ours = suite->beside ? &suite->beside->jobs[job->case_index] : NULL;
    return ours && ours->outcome == OUTCOME_PASSED ? ours : NULL;
}

// Two more columns: Kerf's time, and the subject's speed as a multiple of Kerf's.
static void print_comparison(const struct suite *suite, double ours, double theirs) {
    if (suite->beside && ours > 0)
        printf("%9.1f %8.2f  ", ours * 1e6, ours / theirs);
    else if (suite->beside)
        printf("%9s %8s  ", "-", "-");
}

void report_timed_job(const struct suite *suite, const struct job *job) {
    static bool has_heading;
    const struct timing *timing = &job->timing;
    if (timing->median > 0) {
        struct cost cost = job_cost(suite, job);
        if (!has_heading)
            printf("%10s %10s %8s %7s %8s %-5s  %s%s\n", "median us", "fastest", "TFLOP/s", "GB/s", "host us",
                   "check", suite->beside ? "Kerf's us    speed  " : "", "case");
        has_heading = true;
        printf("%10.1f %10.1f %8.1f %7.0f %8.1f %-5s  ", timing->median * 1e6, timing->fastest * 1e6,
               cost.flops / timing->median * 1e-12, cost.bytes / timing->median * 1e-9, timing->host * 1e6,
               job->outcome == OUTCOME_PASSED ? "ok" : "WRONG");
        print_comparison(suite, job_beside(suite, job) ? job_beside(suite, job)->timing.median : 0,
                         timing->median);
        print_title(suite, job);
        safe_printf(stdout, suite->verbose ? "  %s\n" : "\n", job->kernel);
    }
    if (job->outcome == OUTCOME_FAILED)
        report_failure(suite, job);
}

static void add_mean(const struct suite *suite, size_t first_case, size_t end_case, size_t tuning) {
    double time = 0, our_time = 0, flops = 0, bytes = 0;
    for (size_t i = first_case; i < end_case; i++) {
        const struct job *job = &suite->jobs[i * suite->tunings.len + tuning];
        if (job->outcome != OUTCOME_PASSED)
            return;
        struct cost cost = job_cost(suite, job);
        time += log(job->timing.median);
        our_time += job_beside(suite, job) ? log(job_beside(suite, job)->timing.median) : NAN;
        flops += log(cost.flops / job->timing.median);
        bytes += log(cost.bytes / job->timing.median);
    }
    double count = (double)(end_case - first_case);
    const char *table = suite->cases.items[first_case].table, *name = suite->tunings.items[tuning];
    printf("%10.1f %10s %8.1f %7.0f %8s %-5s  ", exp(time / count) * 1e6, "", exp(flops / count) * 1e-12,
           exp(bytes / count) * 1e-9, "", "");
    print_comparison(suite, exp(our_time / count), exp(time / count));
    safe_printf(stdout, "geometric mean of %.0f%s%s", count, table[0] ? " in " : "", table);
    safe_printf(stdout, name[0] ? "  [%s]\n" : "\n", name);
}

void report_means(const struct suite *suite) {
    const struct listed_case *cases = suite->cases.items;
    for (size_t first = 0, end; first < suite->cases.len; first = end) {
        for (end = first; end < suite->cases.len && str_equal(cases[end].table, cases[first].table);)
            end++;
        for (size_t tuning = 0; end - first > 1 && tuning < suite->tunings.len; tuning++)
            add_mean(suite, first, end, tuning);
    }
}

static bool same_reason(const struct job *a, const struct job *b) {
    return a->outcome == b->outcome && str_equal(a->detail, b->detail);
}

void report_obstacles(const struct suite *suite, FILE *stream) {
    for (const struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        const struct job *first = suite->jobs;
        while (!same_reason(first, job))
            first++;
        if (first == job && job->outcome != OUTCOME_PENDING)
            safe_printf(stream, "%s \"%s\": %s\n", job->outcome == OUTCOME_FAILED ? "failed" : "skipped",
                        job_case(suite, job)->text, job->detail);
    }
}

// Failures are grouped by kernel, and what did not run by reason. The first job of a group prints it.
static void print_group(const struct suite *suite, const struct job *job) {
    bool failed = job->outcome == OUTCOME_FAILED;
    size_t members = 0, total = 0;
    for (const struct job *other = suite->jobs; other < suite->jobs + suite->job_count; other++) {
        if (!(failed ? same_kernel(other, job) : same_reason(other, job)))
            continue;
        if (other < job && other->outcome == job->outcome)
            return;
        members += other->outcome == job->outcome;
        total++;
    }
    if (failed) {
        const char *tuning = job_tuning(suite, job);
        safe_printf(stdout, "%5zu of %zu failed: %s", members, total,
                    job->kernel[0] ? job->kernel : "(no kernel)");
        safe_printf(stdout, tuning[0] ? "  [%s]\n" : "\n", tuning);
        return;
    }
    safe_printf(stdout, "%5zu %s: %.*s (as in ", members,
                job->outcome == OUTCOME_SKIPPED ? "skipped" : "not run", first_line_length(job->detail),
                job->detail);
    print_title(suite, job);
    puts(")");
}

void report_totals(const struct suite *suite) {
    double worst = 0;
    for (const struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        if (job->outcome == OUTCOME_PASSED)
            worst = fmax(worst, job->verdict.error_share);
        else
            print_group(suite, job);
    }
    const struct shared_state *shared = suite->shared;
    printf("%zu passed, %zu failed, %zu skipped", suite_count(suite, OUTCOME_PASSED),
           suite_count(suite, OUTCOME_FAILED), suite_count(suite, OUTCOME_SKIPPED));
    if (suite_count(suite, OUTCOME_NOT_RUN))
        printf(", %zu not run", suite_count(suite, OUTCOME_NOT_RUN));
    safe_printf(stdout, " in %.1f s on %s; ", suite->seconds, shared->gpu_name);
    if (!suite->subject)
        printf("%zu kernels, %zu compiled in %.1f s; ", shared->variants, shared->compiled,
               shared->compile_seconds);
    printf("passes used up to %.2f of their bound\n", worst);
}
