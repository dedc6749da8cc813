// The functions of kerf/assert_close.h that take DLPack tensors.
#include <stdio.h>
#include <string.h>

#include "assert_close/files/npy.h"
#include "assert_close/report/report.h"
#include "common/base/alloc.h"

enum { TEXT_COLUMNS = 100 };

// The size of the options in the first release: callers built against any later one pass at least that.
static const size_t least_options_size = offsetof(kerf_close_options, threads) + sizeof(int);

static struct comparison compare_dlpack(const DLTensor *actual, const DLTensor *expected,
                                        const kerf_close_options *given) {
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    if (given && given->size < least_options_size)
        return comparison_refused("options.size is %zu: start from KERF_CLOSE_DEFAULTS", given->size);
    if (given && given->size > sizeof options)
        return comparison_refused("the options come from a newer Kerf than this one, " KERF_VERSION);
    if (given)
        memcpy(&options, given, given->size);

    struct tensor views[3];
    struct error error;
    if (!tensor_from_dlpack(actual, &views[0], &error))
        return comparison_refused("actual: %s", error.message);
    if (!tensor_from_dlpack(expected, &views[1], &error))
        return comparison_refused("expected: %s", error.message);
    if (options.baseline && !tensor_from_dlpack(options.baseline, &views[2], &error))
        return comparison_refused("baseline: %s", error.message);
    return compare_tensors(&views[0], &views[1], options.baseline ? &views[2] : NULL, &options);
}

static kerf_close_element public_element(const struct witness *witness) {
    kerf_close_element element = {witness->error, (double)witness->actual, (double)witness->expected, {0}};
    memcpy(element.index, witness->index, sizeof element.index);
    return element;
}

static kerf_close_report *public_report(const struct comparison *comparison) {
    struct strbuf summary = {0}, text = {0};
    report_summary(&summary, comparison);
    report_text(&text, comparison, (struct report_style){.columns = TEXT_COLUMNS});
    json_t *json = report_json(comparison);
    kerf_close_report *report = xmalloc(sizeof *report);
    *report = (kerf_close_report){
        .verdict = comparison->verdict,
        .summary = strbuf_detach(&summary),
        .text = strbuf_detach(&text),
        .json = json_dumps(json, JSON_COMPACT),
        .elements = comparison->cause ? 0 : (uint64_t)shape_elements(&comparison->shape),
        .mismatches = comparison->tally.mismatches,
        .rtol = comparison->rtol,
        .atol = comparison->atol,
        .baseline_error = comparison->baseline_error,
        .max_absolute = public_element(&comparison->max_absolute),
        .max_relative = public_element(&comparison->max_relative),
        .actual = comparison->tally.actual,
        .expected = comparison->tally.expected,
    };
    json_decref(json);
    return report;
}

kerf_verdict kerf_assert_close(const DLTensor *actual, const DLTensor *expected,
                               const kerf_close_options *options, kerf_close_report **report) {
    struct comparison comparison = compare_dlpack(actual, expected, options);
    if (report)
        *report = public_report(&comparison);
    comparison_release(&comparison);
    return comparison.verdict;
}

void kerf_close_report_free(kerf_close_report *report) {
    if (!report)
        return;
    free((char *)report->summary);
    free((char *)report->text);
    free((char *)report->json);
    free(report);
}

bool kerf_write_npy(const char *path, const DLTensor *tensor, char *message, size_t message_size) {
    struct tensor view;
    struct error error;
    bool written = tensor_from_dlpack(tensor, &view, &error) && npy_write(path, &view, &error);
    if (!written && message)
        snprintf(message, message_size, "%s", error.message);
    return written;
}
