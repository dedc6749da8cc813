#include "assert_close/compare/comparison.h"

#include <complex.h>
#include <math.h>

#include "assert_close/compare/scan.h"

struct comparison comparison_refused(const char *format, ...) {
    struct strbuf cause = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&cause, format, args);
    va_end(args);
    return (struct comparison){.verdict = KERF_CANNOT_COMPARE, .cause = strbuf_detach(&cause)};
}

void comparison_release(struct comparison *comparison) {
    free(comparison->cause);
    free(comparison->locator);
    free(comparison->mistake.text);
    patterns_release(&comparison->patterns);
}

static struct comparison shapes_differ(const char *role, const struct tensor *tensor,
                                       const struct tensor *expected, const struct rule *rule) {
    struct strbuf text = {0};
    strbuf_addf(&text, "the shapes differ: %s is ", role);
    format_indices(&text, tensor->shape.extents, tensor->shape.ndim);
    strbuf_add_str(&text, ", expected is ");
    format_indices(&text, expected->shape.extents, expected->shape.ndim);
    struct mistake mistake = {0};
    if (shape_equal_squeezed(&tensor->shape, &expected->shape))
        strbuf_add_str(&text, "; only axes of size 1 differ");
    else if (rule)
        mistake = mistake_find_in_layout(tensor, expected, rule);
    if (mistake.text)
        strbuf_addf(&text, "; %s", mistake.text);
    free(mistake.text);
    return (struct comparison){.verdict = KERF_CANNOT_COMPARE, .cause = strbuf_detach(&text)};
}

static double tolerance(double given, double actual_default, double expected_default, bool other_bound) {
    if (given >= 0)
        return given;
    return other_bound ? 0 : fmax(actual_default, expected_default);
}

// The type that PyTorch would promote both tensors to, or a wider one where that would lose integers.
static enum arithmetic promoted_arithmetic(const struct dtype *a, const struct dtype *b) {
    if (!a->to_float || !b->to_float)
        return IN_FLOAT64;
    if (a != b || !dtype_is_float(a) || dtype_size(a) != 2)
        return IN_FLOAT32;
    return a->dlpack.code == kDLBfloat ? IN_BFLOAT16 : IN_FLOAT16;
}

// NULL if neither is a floating-point type.
static const struct dtype *coarser_float(const struct dtype *a, const struct dtype *b) {
    if (!dtype_is_float(a))
        return dtype_is_float(b) ? b : NULL;
    return dtype_is_float(b) && b->mantissa_bits < a->mantissa_bits ? b : a;
}

static struct rule make_rule(const struct comparison *comparison, const struct tensor *baseline) {
    struct rule rule = {.rtol = comparison->rtol,
                        .atol = comparison->atol,
                        .max_ulp = comparison->max_ulp,
                        .ulp_type = coarser_float(comparison->actual_type, comparison->expected_type),
                        .equal_nan = comparison->equal_nan,
                        .arithmetic =
                            promoted_arithmetic(comparison->actual_type, comparison->expected_type)};
    if (baseline && rule.arithmetic != IN_FLOAT64)
        rule.arithmetic = baseline->type->to_float ? IN_FLOAT32 : IN_FLOAT64;
    if (rule.max_ulp >= 0 && !rule.ulp_type) { // integers lie 1 apart
        rule.atol = fmax(rule.atol, (double)rule.max_ulp);
        rule.max_ulp = -1;
    }
    return rule;
}

static double largest_error(const struct tensor *baseline, const struct tensor *expected,
                            enum arithmetic arithmetic, int threads) {
    struct rule exact = {.max_ulp = -1, .arithmetic = arithmetic};
    struct walk walk = walk_in_memory_order(expected);
    return scan_tensors(baseline, expected, &exact, &walk, threads, NULL).max_absolute.error;
}

static struct witness witness_at(const struct tensor *actual, const struct tensor *expected,
                                 const struct walk *walk, int64_t position, bool relative) {
    struct witness witness = {.exists = true};
    walk_index(walk, position, witness.index);
    witness.actual = tensor_element(actual, witness.index);
    witness.expected = tensor_element(expected, witness.index);
    witness.error =
        (double)(cabsl(witness.actual - witness.expected) / (relative ? cabsl(witness.expected) : 1));
    return witness;
}

static void scan_and_explain(struct comparison *result, const struct tensor *actual,
                             const struct tensor *expected, const struct rule *rule, int threads) {
    struct walk walk = walk_in_memory_order(actual);
    const struct tally *tally = &result->tally;
    result->tally = scan_tensors(actual, expected, rule, &walk, threads, &result->locator);
    struct sums sums = tally->sums;
    bool has_pairs = tally->non_finite_pairs < (uint64_t)shape_elements(&result->shape);
    result->relative_l2 = !has_pairs                      ? NAN
                          : tally->max_absolute.error > 0 ? sqrt(sums.error / sums.expected)
                                                          : 0;
    double cosine = sums.product / (sqrt(sums.actual) * sqrt(sums.expected));
    result->cosine = fabs(cosine) > 1 ? copysign(1, cosine) : cosine;
    if (tally->max_absolute.error > 0) {
        result->max_absolute = witness_at(actual, expected, &walk, tally->max_absolute.position, false);
        result->max_relative = witness_at(actual, expected, &walk, tally->max_relative.position, true);
    }
    if (tally->mismatches) {
        result->first_mismatch = witness_at(actual, expected, &walk, tally->first_mismatch, false);
        result->patterns = patterns_find(result->locator, tally->mismatches);
        result->mistake = mistake_find(actual, expected, rule, tally);
    }
}

struct comparison compare_tensors(const struct tensor *actual, const struct tensor *expected,
                                  const struct tensor *baseline, const kerf_close_options *options) {
    if (isnan(options->rtol) || isnan(options->atol))
        return comparison_refused("a tolerance is NaN");
    if (baseline && !(options->baseline_factor >= 0 && isfinite(options->baseline_factor)))
        return comparison_refused("the baseline's factor is %g", options->baseline_factor);
    if (options->max_ulp >= 0 && (dtype_is_complex(actual->type) || dtype_is_complex(expected->type)))
        return comparison_refused("complex numbers lie no number of ULP apart: give tolerances");

    bool other_bound = baseline || options->max_ulp >= 0;
    struct comparison result = {
        .shape = expected->shape,
        .actual_type = actual->type,
        .expected_type = expected->type,
        .types_must_agree = options->check_dtype,
        .rtol = tolerance(options->rtol, actual->type->rtol, expected->type->rtol, other_bound),
        .atol = tolerance(options->atol, actual->type->atol, expected->type->atol, other_bound),
        .max_ulp = options->max_ulp,
        .equal_nan = options->equal_nan,
        .has_baseline = baseline != NULL,
        .baseline_factor = options->baseline_factor,
    };
    struct rule rule = make_rule(&result, baseline);
    if (!shape_equal(&actual->shape, &expected->shape))
        return shapes_differ("actual", actual, expected, &rule);
    if (baseline && !shape_equal(&baseline->shape, &expected->shape))
        return shapes_differ("the baseline", baseline, expected, NULL);
    if (baseline) {
        result.baseline_error = largest_error(baseline, expected, rule.arithmetic, options->threads);
        if (isinf(result.baseline_error))
            return comparison_refused("the baseline's error overflows, and would allow anything");
        rule.atol += result.baseline_factor * result.baseline_error;
    }
    scan_and_explain(&result, actual, expected, &rule, options->threads);
    bool wrong_type = options->check_dtype && actual->type != expected->type;
    result.verdict = result.tally.mismatches || wrong_type ? KERF_NOT_CLOSE : KERF_CLOSE;
    return result;
}
