#include "kernels/cli/suite/judge.h"

#include <math.h>

enum { AXIS_BATCH, AXIS_HEAD, AXIS_ROW, AXIS_COLUMN, AXES };
enum { GROSS_ERROR = 2 };

typedef VEC(bool) mark_vec;

static void mark(mark_vec *marks, size_t index) {
    vec_reserve(marks, index + 1);
    while (marks->len <= index)
        marks->items[marks->len++] = false;
    marks->items[index] = true;
}

static void add_ranges(const char *title, const mark_vec *marks, struct strbuf *out) {
    enum { SHOWN = 6 };
    int shown = 0;
    strbuf_add_str(out, title);
    for (size_t first = 0, end; first < marks->len; first = end + 1) {
        for (end = first; end < marks->len && marks->items[end];)
            end++;
        if (end == first)
            continue;
        if (shown == SHOWN) {
            strbuf_addf(out, ",...%zu", marks->len - 1);
            break;
        }
        strbuf_addf(out, "%s%zu", shown++ ? "," : "", first);
        if (end - first > 1)
            strbuf_addf(out, "-%zu", end - 1);
    }
}

static void add_values(const char *title, const double *values, size_t count, struct strbuf *out) {
    strbuf_add_str(out, title);
    for (size_t i = 0; i < count; i++)
        strbuf_addf(out, " %.4g", values[i]);
}

// Says where the errors sit in attention's own terms, which also suit sampled and ragged rows.
static void add_whereabouts(const struct expectation *result, const double *actual, double bound,
                            struct strbuf *out) {
    enum { SHOWN = 4 };
    static const char *const titles[AXES] = {"    in batch ", "; head ", "; row ", "; column "};
    mark_vec marks[AXES] = {0};
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < result->rows.len * result->dim; i++) {
        double exact = result->exact[i];
        if (actual[i] == exact ||
            (isfinite(exact) && fabs(actual[i] - exact) <= bound + result->rtol * fabs(exact)))
            continue;
        struct ref_row at = result->rows.items[i / result->dim];
        const size_t place[AXES] = {at.batch, at.head, at.row, i % result->dim};
        for (int axis = 0; axis < AXES; axis++)
            mark(&marks[axis], place[axis]);
        first = first < i ? first : i;
    }
    if (first == SIZE_MAX)
        return;
    for (int axis = 0; axis < AXES; axis++) {
        add_ranges(titles[axis], &marks[axis], out);
        vec_release(&marks[axis]);
    }
    struct ref_row at = result->rows.items[first / result->dim];
    size_t left = result->rows.len * result->dim - first, shown = left < SHOWN ? left : SHOWN;
    strbuf_addf(out, "\n    from [%d, %d, %d, %zu]:", at.batch, at.head, at.row, first % result->dim);
    add_values("", actual + first, shown, out);
    add_values(", expected", result->exact + first, shown, out);
    strbuf_add_char(out, '\n');
}

static void list_result(char *names, size_t size, const char *name) {
    size_t used = strlen(names);
    if (!lists_result(names, name))
        snprintf(names + used, size - used, used ? "%s " : " %s ", name);
}

static bool judge_result(const struct expectation *result, double *actual, struct strbuf *diagnosis,
                         struct verdict *summary) {
    if (!result->rows.len)
        return true;
    list_result(summary->checked, sizeof summary->checked, result->name);
    for (size_t i = 0; result->any_where_infinite && i < result->rows.len * result->dim; i++)
        actual[i] = isinf(result->exact[i]) ? result->exact[i] : actual[i];
    int64_t sizes[] = {(int64_t)result->rows.len, (int64_t)result->dim};
    DLTensor got = float64_tensor(actual, sizes, 2), exact = float64_tensor(result->exact, sizes, 2);
    DLTensor naive = float64_tensor(result->naive, sizes, 2);
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.atol = result->atol;
    options.rtol = result->rtol;
    options.baseline = result->naive ? &naive : NULL;
    options.baseline_factor = result->factor;
    options.threads = 1;
    kerf_close_report *report;
    kerf_verdict verdict = kerf_assert_close(&got, &exact, &options, &report);
    double bound = result->atol + result->factor * report->baseline_error;
    if (result->naive && bound > 0)
        summary->error_share = fmax(summary->error_share, report->max_absolute.error / bound);
    if (verdict == KERF_CANNOT_COMPARE)
        strbuf_addf(diagnosis, "%s: %s\n", result->name, report->summary);
    if (verdict == KERF_NOT_CLOSE) {
        double largest = report->max_absolute.error;
        summary->is_gross |= report->actual.nan || largest <= bound || largest > GROSS_ERROR * bound;
        list_result(summary->wrong, sizeof summary->wrong, result->name);
        strbuf_addf(diagnosis, "%s: %llu of %llu wrong, %llu NaN; largest error %.3g, bound %.3g\n",
                    result->name, (unsigned long long)report->mismatches,
                    (unsigned long long)report->elements, (unsigned long long)report->actual.nan,
                    report->max_absolute.error, bound);
        add_whereabouts(result, actual, bound, diagnosis);
    }
    kerf_close_report_free(report);
    return verdict == KERF_CLOSE;
}

bool judge_run(const struct workload *work, const struct expected *expected, const struct observed *observed,
               struct strbuf *diagnosis, struct verdict *verdict) {
    bool ok = !observed->damage[0];
    if (!ok)
        strbuf_addf(diagnosis, "%s\n", observed->damage);
    for (size_t i = 0; i < expected->count; i++)
        ok &= judge_result(&expected->results[i], observed->values[i], diagnosis, verdict);
    if (!ok && work->sampled)
        strbuf_add_str(diagnosis, "(a sample of the rows was compared)\n");
    return ok;
}
