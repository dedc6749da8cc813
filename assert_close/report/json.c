#include <complex.h>
#include <math.h>

#include "assert_close/report/heat_map.h"
#include "assert_close/report/report.h"
#include "common/base/cli.h"

enum { MAP_SIDE = 32 };

const char *verdict_name(kerf_verdict verdict) {
    return verdict == KERF_CLOSE ? "close" : verdict == KERF_NOT_CLOSE ? "not_close" : "cannot_compare";
}

static json_t *count_json(uint64_t count) {
    return json_integer((json_int_t)count);
}

static json_t *indices_json(const int64_t *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_integer(values[i]));
    return array;
}

static json_t *value_json(const struct dtype *type, element_t element) {
    long double value = creall(element);
    if (dtype_is_complex(type))
        return json_pack("[o, o]", cli_json_number((double)value), cli_json_number((double)cimagl(element)));
    bool is_integer = !dtype_is_float(type) && value <= (long double)INT64_MAX;
    return is_integer ? json_integer((json_int_t)value) : cli_json_number((double)value);
}

static json_t *witness_json(const struct comparison *comparison, const struct witness *witness) {
    if (!witness->exists)
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:o}", "error", cli_json_number(witness->error), "index",
                     indices_json(witness->index, comparison->shape.ndim), "actual",
                     value_json(comparison->actual_type, witness->actual), "expected",
                     value_json(comparison->expected_type, witness->expected));
}

static json_t *side_json(const struct dtype *type, const kerf_close_specials *specials) {
    return json_pack("{s:s, s:o, s:o, s:o}", "dtype", type->name, "nan", count_json(specials->nan),
                     "positive_infinity", count_json(specials->positive_infinity), "negative_infinity",
                     count_json(specials->negative_infinity));
}

static json_t *rule_json(const struct comparison *comparison) {
    json_t *rule = json_pack("{s:o, s:o, s:b}", "rtol", cli_json_number(comparison->rtol), "atol",
                             cli_json_number(comparison->atol), "equal_nan", comparison->equal_nan);
    if (comparison->max_ulp >= 0)
        json_object_set_new(rule, "ulp", json_integer(comparison->max_ulp));
    if (comparison->has_baseline) {
        json_object_set_new(rule, "baseline_factor", cli_json_number(comparison->baseline_factor));
        json_object_set_new(rule, "baseline_error", cli_json_number(comparison->baseline_error));
    }
    return rule;
}

static json_t *histogram_json(const uint64_t *bins) {
    json_t *array = json_array();
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        double from = bin < 2 ? 0 : histogram_floor(bin);
        double to = !bin ? 0 : bin < HISTOGRAM_BINS - 1 ? histogram_floor(bin + 1) : INFINITY;
        if (bins[bin])
            json_array_append_new(array, json_pack("{s:f, s:o, s:o}", "from", from, "to", cli_json_number(to),
                                                   "count", count_json(bins[bin])));
    }
    return array;
}

static json_t *patterns_json(const struct comparison *comparison) {
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->patterns.len; i++) {
        const struct pattern *pattern = &comparison->patterns.items[i];
        const struct axis_profile *profile = &comparison->locator->axes[pattern->axis];
        json_array_append_new(array, json_pack("{s:i, s:s, s:s, s:I, s:I, s:I}", "axis", pattern->axis,
                                               "kind", pattern->kind, "text", pattern->text, "first",
                                               (json_int_t)profile->first, "last", (json_int_t)profile->last,
                                               "step", (json_int_t)profile->step));
    }
    return array;
}

static json_t *map_json(const struct locator *locator) {
    if (!locator)
        return json_null();
    const struct grid *grid = &locator->grid;
    struct heat_map map = heat_map_fit(grid, MAP_SIDE, MAP_SIDE);
    json_t *rows = json_array();
    for (int row = 0; row < map.rows; row++) {
        json_t *cells = json_array();
        for (int column = 0; column < map.columns; column++)
            json_array_append_new(cells, count_json(heat_map_count(&map, row, column)));
        json_array_append_new(rows, cells);
    }
    return json_pack("{s:I, s:I, s:I, s:o}", "row_length", (json_int_t)grid->columns, "cell_height",
                     (json_int_t)map.cell_height, "cell_width", (json_int_t)map.cell_width, "mismatches",
                     rows);
}

static json_t *mistake_json(struct mistake mistake) {
    return mistake.text ? json_pack("{s:s, s:s}", "kind", mistake.kind, "text", mistake.text) : json_null();
}

static json_t *measure_json(double value) {
    return isnan(value) ? json_null() : cli_json_number(value);
}

json_t *report_json(const struct comparison *comparison) {
    json_t *report = json_pack("{s:s}", "verdict", verdict_name(comparison->verdict));
    if (comparison->verdict == KERF_CANNOT_COMPARE) {
        json_object_set_new(report, "error", cli_json_string(comparison->cause));
        return report;
    }
    const struct tally *tally = &comparison->tally;
    int64_t elements = shape_elements(&comparison->shape);
    json_object_set_new(report, "shape", indices_json(comparison->shape.extents, comparison->shape.ndim));
    json_object_set_new(report, "elements", json_integer(elements));
    json_object_set_new(report, "mismatches", count_json(tally->mismatches));
    json_object_set_new(report, "mismatch_share",
                        json_real(elements ? (double)tally->mismatches / (double)elements : 0));
    json_object_set_new(report, "mismatched_zeros", count_json(tally->mismatched_zeros));
    json_object_set_new(report, "rule", rule_json(comparison));
    json_object_set_new(report, "actual", side_json(comparison->actual_type, &tally->actual));
    json_object_set_new(report, "expected", side_json(comparison->expected_type, &tally->expected));
    json_object_set_new(report, "max_absolute", witness_json(comparison, &comparison->max_absolute));
    json_object_set_new(report, "max_relative", witness_json(comparison, &comparison->max_relative));
    json_object_set_new(report, "max_ulp", tally->max_ulp > 0 ? json_real(tally->max_ulp) : json_null());
    json_object_set_new(report, "relative_l2", measure_json(comparison->relative_l2));
    json_object_set_new(report, "cosine", measure_json(comparison->cosine));
    json_object_set_new(report, "first_mismatch", witness_json(comparison, &comparison->first_mismatch));
    json_object_set_new(report, "non_finite_pairs", count_json(tally->non_finite_pairs));
    json_object_set_new(report, "histogram", histogram_json(tally->histogram));
    json_object_set_new(report, "patterns", patterns_json(comparison));
    json_object_set_new(report, "mistake", mistake_json(comparison->mistake));
    json_object_set_new(report, "heat_map", map_json(comparison->locator));
    return report;
}
