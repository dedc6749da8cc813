// The assert_close command.
#include <signal.h>
#include <unistd.h>

#include "assert_close/cli/image.h"
#include "assert_close/cli/options.h"
#include "assert_close/report/table.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "common/base/term.h"

enum { JSON_FORMAT = 1 };

struct outcome {
    struct options *options;
    bool prints;
    table_row_vec rows;
    struct strbuf details;                  // which wait for the table
    size_t counts[KERF_CANNOT_COMPARE + 1]; // of tensors, by verdict
    json_t *tensors;
    struct grid *worst_grid; // of the tensor with the largest share of mismatches
    double worst_share;
};

// Reading a page of a mapped file raises SIGBUS once the file has shrunk.
static void on_lost_page(int number) {
    (void)number;
    static const char message[] =
        "assert_close: error: a file was cut off, or its disk failed, while it was read\n";
    ssize_t ignored = write(STDERR_FILENO, message, sizeof message - 1);
    (void)ignored;
    _exit(KERF_CANNOT_COMPARE);
}

static struct report_style style_of(const struct options *options) {
    return (struct report_style){term_columns(stdout), term_has_color(stdout), options->verbose};
}

static void add_name(struct strbuf *text, const char *name) {
    if (!name)
        return;
    safe_add_name(text, name);
    strbuf_add_str(text, ": ");
}

static void print_refusal(struct outcome *outcome, const char *name, const char *cause) {
    struct strbuf text = {0};
    add_name(&text, name);
    progress_clear(&outcome->options->progress);
    cli_error("%s%s", strbuf_text(&text), cause);
    strbuf_release(&text);
}

// Unless all are asked for, only one tensor has its details shown: the first wrong one, or the only one.
static void keep_for_printing(struct outcome *outcome, const char *name,
                              const struct comparison *comparison) {
    struct strbuf *details = &outcome->details;
    report_table_add(&outcome->rows, name ? name : "", comparison);
    bool verbose = outcome->options->verbose;
    if (!verbose && outcome->rows.len == 2 && outcome->rows.items[0].verdict == KERF_CLOSE)
        strbuf_release(details);
    bool is_first_wrong = comparison->verdict == KERF_NOT_CLOSE && outcome->counts[KERF_NOT_CLOSE] == 1;
    if (comparison->cause || !(verbose || is_first_wrong || outcome->rows.len == 1))
        return;
    add_name(details, name);
    report_text(details, comparison, style_of(outcome->options));
}

static void print_outcome(const struct outcome *outcome) {
    struct strbuf table = {0};
    if (outcome->rows.len > 1) {
        report_table(&table, &outcome->rows, style_of(outcome->options));
        strbuf_add_str(&table, outcome->details.len ? "\n" : "");
    }
    printf("%s%s", strbuf_text(&table), strbuf_text(&outcome->details));
    strbuf_release(&table);
}

static void keep_if_worst(struct outcome *outcome, const struct comparison *comparison) {
    double share = (double)comparison->tally.mismatches / (double)shape_elements(&comparison->shape);
    if (share <= outcome->worst_share)
        return;
    outcome->worst_share = share;
    outcome->worst_grid = xrealloc(outcome->worst_grid, sizeof *outcome->worst_grid);
    *outcome->worst_grid = comparison->locator->grid;
}

static void on_comparison(void *context, const char *name, const struct comparison *comparison) {
    struct outcome *outcome = context;
    outcome->counts[comparison->verdict]++;
    if (comparison->cause)
        print_refusal(outcome, name, comparison->cause);
    if (outcome->prints)
        keep_for_printing(outcome, name, comparison);
    if (outcome->options->json_path) {
        json_t *entry = json_pack("{s:o}", "name", cli_json_string(name)), *report = report_json(comparison);
        json_object_update(entry, report);
        json_decref(report);
        json_array_append_new(outcome->tensors, entry);
    }
    if (outcome->options->image_path && comparison->locator)
        keep_if_worst(outcome, comparison);
}

static bool write_json(const struct outcome *outcome, kerf_verdict verdict, const char *failure,
                       struct error *error) {
    const char *const *paths = outcome->options->request.paths;
    json_t *report =
        json_pack("{s:i, s:s, s:o, s:o, s:o, s:O}", "format", JSON_FORMAT, "verdict", verdict_name(verdict),
                  "error", cli_json_string(failure), "actual", cli_json_string(paths[ROLE_ACTUAL]),
                  "expected", cli_json_string(paths[ROLE_EXPECTED]), "tensors", outcome->tensors);
    bool written = cli_write_json(outcome->options->json_path, report, error);
    json_decref(report);
    return written;
}

static int run(struct options *options) {
    bool stdout_taken = output_is_stdout(options->json_path) || output_is_stdout(options->image_path);
    struct outcome outcome = {options, .prints = !options->quiet && !stdout_taken, .tensors = json_array()};
    struct error failure, error;
    bool compared = compare_files(&options->request, on_comparison, &outcome, &failure);
    progress_clear(&options->progress);
    if (!compared)
        cli_error("%s", failure.message);
    print_outcome(&outcome);

    kerf_verdict verdict = outcome.counts[KERF_NOT_CLOSE] ? KERF_NOT_CLOSE : KERF_CLOSE;
    if (!compared || outcome.counts[KERF_CANNOT_COMPARE])
        verdict = KERF_CANNOT_COMPARE;
    int status = (int)verdict;
    if (options->json_path && !write_json(&outcome, verdict, compared ? NULL : failure.message, &error))
        status = cli_error("%s", error.message);
    bool has_picture = outcome.worst_grid || verdict != KERF_CANNOT_COMPARE;
    if (options->image_path && has_picture && !image_write(options->image_path, outcome.worst_grid, &error))
        status = cli_error("%s", error.message);
    report_table_release(&outcome.rows);
    strbuf_release(&outcome.details);
    json_decref(outcome.tensors);
    free(outcome.worst_grid);
    return status;
}

int main(int argc, char **argv) {
    cli_set_program("assert_close");
    signal(SIGBUS, on_lost_page);
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status == OPTIONS_READY)
        status = run(&options);
    return cli_finish(status);
}
