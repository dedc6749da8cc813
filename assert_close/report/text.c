#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "assert_close/report/heat_map.h"
#include "assert_close/report/report.h"

enum { BAR_WIDTH = 32 };

static void add_label(struct strbuf *out, const char *label) {
    strbuf_addf(out, "  %-16s", label);
}

// With the digits that tell apart any two values of the type.
static void add_real(struct strbuf *out, const struct dtype *type, long double value) {
    if (isnan(value))
        strbuf_add_str(out, "nan");
    else if (dtype_is_float(type))
        strbuf_addf(out, "%.*Lg", (int)ceil((type->mantissa_bits + 1) * log10(2)) + 1, value);
    else
        strbuf_addf(out, "%.0Lf", value);
}

static void add_value(struct strbuf *out, const struct dtype *type, element_t value) {
    add_real(out, type, creall(value));
    if (!dtype_is_complex(type))
        return;
    strbuf_add_char(out, signbit(cimagl(value)) ? '-' : '+');
    add_real(out, type, fabsl(cimagl(value)));
    strbuf_add_char(out, 'j');
}

static void add_witness(struct strbuf *out, const struct comparison *comparison, const char *label,
                        const struct witness *witness) {
    if (!witness->exists)
        return;
    add_label(out, label);
    if (witness != &comparison->first_mismatch)
        strbuf_addf(out, "%.4g ", witness->error);
    strbuf_add_str(out, "at ");
    format_indices(out, witness->index, comparison->shape.ndim);
    strbuf_add_str(out, ": actual ");
    add_value(out, comparison->actual_type, witness->actual);
    strbuf_add_str(out, ", expected ");
    add_value(out, comparison->expected_type, witness->expected);
    strbuf_add_char(out, '\n');
}

static void add_setup(struct strbuf *out, const struct comparison *comparison) {
    add_label(out, "tensors");
    strbuf_add_str(out, comparison->actual_type->name);
    if (comparison->actual_type != comparison->expected_type)
        strbuf_addf(out, " against %s", comparison->expected_type->name);
    strbuf_add_str(out, ", shape ");
    format_indices(out, comparison->shape.extents, comparison->shape.ndim);
    strbuf_add_char(out, '\n');

    add_label(out, "allowed");
    strbuf_addf(out, "atol %g + rtol %g * |expected|", comparison->atol, comparison->rtol);
    if (comparison->has_baseline)
        strbuf_addf(out, " + %g * the baseline's error of %.4g", comparison->baseline_factor,
                    comparison->baseline_error);
    if (comparison->max_ulp >= 0)
        strbuf_addf(out, ", or %" PRId64 " ULP", comparison->max_ulp);
    strbuf_addf(out, "%s\n", comparison->equal_nan ? "; NaN matches NaN" : "");
}

static void add_specials(struct strbuf *out, const char *label, const kerf_close_specials *specials) {
    add_label(out, label);
    strbuf_addf(out, "%" PRIu64 " NaN, %" PRIu64 " +inf, %" PRIu64 " -inf\n", specials->nan,
                specials->positive_infinity, specials->negative_infinity);
}

static void add_bar(struct strbuf *out, const char *label, uint64_t count, int64_t elements) {
    int digits = snprintf(NULL, 0, "%" PRId64, elements);
    strbuf_addf(out, "    %-14s%*" PRIu64 "%s", label, digits, count, count ? " " : "");
    for (int i = (int)ceil(BAR_WIDTH * (double)count / (double)elements); i > 0; i--)
        strbuf_add_char(out, '#');
    strbuf_add_char(out, '\n');
}

static void add_histogram(struct strbuf *out, const struct comparison *comparison) {
    const uint64_t *bins = comparison->tally.histogram;
    int64_t elements = shape_elements(&comparison->shape);
    strbuf_add_str(out, "  absolute errors\n");
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        char label[32] = "0";
        if (bin == HISTOGRAM_BINS - 1)
            snprintf(label, sizeof label, ">= %.0e", histogram_floor(bin));
        else if (bin)
            snprintf(label, sizeof label, "< %.0e", histogram_floor(bin + 1));
        if (bins[bin])
            add_bar(out, label, bins[bin], elements);
    }
    if (comparison->tally.non_finite_pairs)
        add_bar(out, "not finite", comparison->tally.non_finite_pairs, elements);
}

static void add_whereabouts(struct strbuf *out, const struct comparison *comparison) {
    const struct tally *tally = &comparison->tally;
    for (size_t i = 0; i < comparison->patterns.len; i++) {
        const struct pattern *pattern = &comparison->patterns.items[i];
        add_label(out, i ? "" : "where");
        strbuf_addf(out, "axis %d (size %" PRId64 "): %s\n", pattern->axis,
                    comparison->shape.extents[pattern->axis], pattern->text);
    }
    if (tally->mismatches >= 2 && !comparison->patterns.len) {
        add_label(out, "where");
        bool everywhere = tally->mismatches == (uint64_t)shape_elements(&comparison->shape);
        strbuf_add_str(out, everywhere ? "everywhere\n" : "no pattern along any axis\n");
    }
    if (comparison->mistake.text) {
        add_label(out, "hint");
        strbuf_addf(out, "%s\n", comparison->mistake.text);
    } else if (tally->mismatches >= 2 && tally->mismatched_zeros == tally->mismatches) {
        add_label(out, "hint");
        strbuf_add_str(out, "actual is 0 at every mismatch: was it never written?\n");
    }
}

void report_summary(struct strbuf *out, const struct comparison *comparison) {
    if (comparison->verdict == KERF_CANNOT_COMPARE) {
        strbuf_add_str(out, comparison->cause);
        return;
    }
    int64_t elements = shape_elements(&comparison->shape);
    uint64_t mismatches = comparison->tally.mismatches;
    if (comparison->verdict == KERF_CLOSE)
        strbuf_addf(out, "close: %" PRId64 " of %" PRId64 " elements match", elements, elements);
    else
        strbuf_addf(out, "not close: %" PRIu64 " of %" PRId64 " elements (%.3g%%) mismatch", mismatches,
                    elements, elements ? 100 * (double)mismatches / (double)elements : 0);
    if (comparison->types_must_agree && comparison->actual_type != comparison->expected_type)
        strbuf_add_str(out, ", and the types differ");
}

void report_text(struct strbuf *out, const struct comparison *comparison, struct report_style style) {
    if (style.colored)
        strbuf_add_str(out, comparison->verdict == KERF_CLOSE ? "\033[1;32m" : "\033[1;31m");
    report_summary(out, comparison);
    strbuf_add_str(out, style.colored ? "\033[0m\n" : "\n");
    if (comparison->verdict == KERF_CANNOT_COMPARE)
        return;

    const struct tally *tally = &comparison->tally;
    add_setup(out, comparison);
    add_witness(out, comparison, "max absolute", &comparison->max_absolute);
    add_witness(out, comparison, "max relative", &comparison->max_relative);
    if (comparison->relative_l2 > 0) {
        add_label(out, "relative L2");
        strbuf_addf(out, "%.4g", comparison->relative_l2);
        if (!isnan(comparison->cosine))
            strbuf_addf(out, ", with cosine %.6f", comparison->cosine);
        strbuf_add_char(out, '\n');
    }
    if (tally->max_ulp > 0) {
        add_label(out, "max ULP");
        strbuf_addf(out, "%.10g\n", tally->max_ulp);
    }
    add_witness(out, comparison, "first mismatch", &comparison->first_mismatch);
    if (tally->non_finite_pairs) {
        add_specials(out, "actual has", &tally->actual);
        add_specials(out, "expected has", &tally->expected);
    }
    add_whereabouts(out, comparison);
    if (tally->mismatches || style.detailed)
        add_histogram(out, comparison);
    if (comparison->locator && comparison->locator->walk.depth)
        heat_map_draw(out, comparison->locator, style.columns, style.colored);
}
