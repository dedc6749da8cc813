#include "assert_close/report/table.h"

#include <math.h>

#include "common/base/safe_text.h"

// The bar has a mark for each power of ten from here to 1.
enum { BAR_DECADES = 9 };

static const double notable_growth = 3;

void report_table_add(table_row_vec *rows, const char *name, const struct comparison *comparison) {
    struct strbuf safe_name = {0}, shape = {0};
    safe_add_name(&safe_name, name);
    if (!comparison->cause)
        format_indices(&shape, comparison->shape.extents, comparison->shape.ndim);
    vec_push(rows, (struct table_row){strbuf_detach(&safe_name), strbuf_detach(&shape), comparison->verdict,
                                      comparison->tally.mismatches, shape_elements(&comparison->shape),
                                      comparison->max_absolute.error, comparison->relative_l2,
                                      comparison->cosine, comparison->tally.non_finite_mismatches > 0});
}

void report_table_release(table_row_vec *rows) {
    for (size_t i = 0; i < rows->len; i++) {
        free(rows->items[i].name);
        free(rows->items[i].shape);
    }
    vec_release(rows);
}

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void add_padded(struct strbuf *out, const char *text, int width) {
    strbuf_addf(out, "%s%*s", text, width - characters(text) + 2, "");
}

static void add_figures(struct strbuf *out, const struct table_row *row) {
    if (row->mismatches)
        strbuf_addf(out, "%8.3g%%", 100 * (double)row->mismatches / (double)row->elements);
    else
        strbuf_addf(out, "%9s", row->verdict == KERF_CLOSE ? "close" : "types");
    strbuf_addf(out, "  %9.3g", row->max_absolute);
    if (isnan(row->cosine))
        strbuf_addf(out, "  %9s", "-");
    else
        strbuf_addf(out, "  %9.6f", row->cosine);
    if (row->relative_l2 > 0) {
        int marks = (int)fmax(1, fmin(BAR_DECADES, round(log10(row->relative_l2)) + BAR_DECADES));
        strbuf_addf(out, "  %8.2e %.*s", row->relative_l2, marks, "#########");
    } else {
        strbuf_add_str(out, isnan(row->relative_l2) ? "  -" : "  0");
    }
    strbuf_add_str(out, row->wrong_specials ? " NaN or inf" : "");
}

static void add_rows(struct strbuf *out, const table_row_vec *rows, bool colored) {
    int name_width = characters("tensor"), shape_width = characters("shape");
    for (size_t i = 0; i < rows->len; i++) {
        name_width = (int)fmax(name_width, characters(rows->items[i].name));
        shape_width = (int)fmax(shape_width, characters(rows->items[i].shape));
    }
    add_padded(out, "tensor", name_width);
    add_padded(out, "shape", shape_width);
    strbuf_add_str(out, " mismatch  max error     cosine  relative L2\n");
    for (size_t i = 0; i < rows->len; i++) {
        const struct table_row *row = &rows->items[i];
        bool is_red = colored && row->verdict != KERF_CLOSE;
        strbuf_add_str(out, is_red ? "\033[31m" : "");
        add_padded(out, row->name, name_width);
        add_padded(out, row->shape, shape_width);
        if (row->verdict == KERF_CANNOT_COMPARE)
            strbuf_add_str(out, "not compared");
        else
            add_figures(out, row);
        strbuf_add_str(out, is_red ? "\033[0m\n" : "\n");
    }
}

// An error that only returns to an earlier height has not grown.
static void add_growth(struct strbuf *out, const table_row_vec *rows, const struct table_row *first) {
    const struct table_row *worst = NULL, *leap = NULL;
    double steepest = notable_growth;
    for (const struct table_row *row = rows->items; row < rows->items + rows->len; row++) {
        if (!(row->relative_l2 > (worst ? worst->relative_l2 : 0)) || isinf(row->relative_l2))
            continue;
        if (worst && row >= first && row->relative_l2 / worst->relative_l2 >= steepest) {
            steepest = row->relative_l2 / worst->relative_l2;
            leap = row;
        }
        worst = row;
    }
    if (leap)
        strbuf_addf(out, "steepest growth:   %s, to %.3g times any error before it\n", leap->name, steepest);
    if (worst && worst > first)
        strbuf_addf(out, "largest error:     %s, with relative L2 %.3g\n", worst->name, worst->relative_l2);
}

void report_table(struct strbuf *out, const table_row_vec *rows, struct report_style style) {
    add_rows(out, rows, style.colored);
    size_t counts[KERF_CANNOT_COMPARE + 1] = {0};
    const struct table_row *first = NULL;
    for (size_t i = 0; i < rows->len; i++)
        if (!counts[rows->items[i].verdict]++ && rows->items[i].verdict == KERF_NOT_CLOSE)
            first = &rows->items[i];
    strbuf_addf(out, "\n%zu tensors: %zu close, %zu not close, %zu not compared\n", rows->len,
                counts[KERF_CLOSE], counts[KERF_NOT_CLOSE], counts[KERF_CANNOT_COMPARE]);
    if (first) {
        strbuf_addf(out, "first to go wrong: %s\n", first->name);
        add_growth(out, rows, first);
    }
}
