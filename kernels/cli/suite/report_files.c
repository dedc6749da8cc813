// JSON and JUnit XML.
#include <string.h>

#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "kernels/cli/suite/report.h"

enum { JSON_FORMAT_VERSION = 1 };

static const char *const outcome_names[OUTCOME_COUNT] = {"pending", "passed", "failed", "skipped", "not_run"};

static json_t *job_json(const struct suite *suite, const struct job *job) {
    const struct listed_case *listed = job_case(suite, job);
    json_t *object = json_pack(
        "{so so so ss ss so so so}", "table", cli_json_string(listed->table), "case",
        cli_json_string(listed->text), "tuning", cli_json_string(job_tuning(suite, job)), "outcome",
        outcome_names[job->outcome], "kernel", job->kernel, "detail", cli_json_string(job->detail),
        "error_share", cli_json_number(job->verdict.error_share), "seconds", cli_json_number(job->seconds));
    const struct timing *timing = &job->timing;
    if (timing->median > 0) {
        struct cost cost = job_cost(suite, job);
        json_object_set_new(object, "timing",
                            json_pack("{sf sf sf sf sf}", "median_us", timing->median * 1e6, "fastest_us",
                                      timing->fastest * 1e6, "host_us", timing->host * 1e6, "tflops",
                                      cost.flops / timing->median * 1e-12, "gigabytes_per_second",
                                      cost.bytes / timing->median * 1e-9));
        if (job_beside(suite, job))
            json_object_set_new(json_object_get(object, "timing"), "kerf_median_us",
                                json_real(job_beside(suite, job)->timing.median * 1e6));
    }
    return object;
}

json_t *report_as_json(const struct suite *suite) {
    json_t *jobs = json_array();
    for (size_t i = 0; i < suite->job_count; i++)
        json_array_append_new(jobs, job_json(suite, &suite->jobs[i]));
    json_t *root = json_pack("{si so sf}", "format", JSON_FORMAT_VERSION, "gpu",
                             cli_json_string(suite->shared->gpu_name), "seconds", suite->seconds);
    for (int outcome = OUTCOME_PASSED; outcome < OUTCOME_COUNT; outcome++)
        json_object_set_new(root, outcome_names[outcome],
                            json_integer((json_int_t)suite_count(suite, outcome)));
    json_object_set_new(root, "results", jobs);
    return root;
}

static void add_escaped(struct strbuf *xml, const char *text) {
    safe_add_markup(xml, text, strlen(text));
}

static void add_test_case(const struct suite *suite, const struct job *job, struct strbuf *xml) {
    static const char *const elements[OUTCOME_COUNT] = {
        [OUTCOME_FAILED] = "failure", [OUTCOME_SKIPPED] = "skipped", [OUTCOME_NOT_RUN] = "error"};
    const struct listed_case *listed = job_case(suite, job);
    strbuf_add_str(xml, "  <testcase classname=\"");
    add_escaped(xml, listed->table[0] ? listed->table : "case");
    strbuf_add_str(xml, "\" name=\"");
    add_escaped(xml, listed->text);
    if (job_tuning(suite, job)[0]) {
        strbuf_add_str(xml, " [");
        add_escaped(xml, job_tuning(suite, job));
        strbuf_add_char(xml, ']');
    }
    strbuf_addf(xml, "\" time=\"%.4f\">", job->seconds);
    const char *element = elements[job->outcome];
    if (element) {
        struct strbuf body = {0};
        strbuf_addf(&body, "%s\nrerun: ", job->detail);
        add_rerun_command(suite, job, &body);
        strbuf_addf(xml, "<%s message=\"", element);
        safe_add_markup(xml, job->detail, strcspn(job->detail, "\n"));
        strbuf_add_str(xml, "\">");
        add_escaped(xml, body.data);
        strbuf_addf(xml, "</%s>", element);
        strbuf_release(&body);
    }
    strbuf_add_str(xml, "</testcase>\n");
}

bool report_write_junit(const struct suite *suite, const char *path, struct error *error) {
    struct strbuf xml = {0};
    strbuf_addf(&xml,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"kerf-attn\" tests=\"%zu\" "
                "failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\">\n",
                suite->job_count, suite_count(suite, OUTCOME_FAILED), suite_count(suite, OUTCOME_NOT_RUN),
                suite_count(suite, OUTCOME_SKIPPED), suite->seconds);
    for (size_t i = 0; i < suite->job_count; i++)
        add_test_case(suite, &suite->jobs[i], &xml);
    strbuf_add_str(&xml, "</testsuite>\n");
    bool ok = output_write(path, xml.data, xml.len, error);
    strbuf_release(&xml);
    return ok;
}
