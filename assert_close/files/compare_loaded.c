#include "assert_close/files/compare_loaded.h"

#include "assert_close/walk.h"
#include "common/base/alloc.h"

static bool knows_better(const struct loaded_tensor *a, const struct loaded_tensor *b) {
    if (a->shape_source != b->shape_source)
        return a->shape_source > b->shape_source;
    return a->shape_source == SHAPE_OF_ROWS && a->tensor.shape.ndim > b->tensor.shape.ndim;
}

// Text has only rows: it can be any shape when flat, and otherwise one whose last axes make up a row.
static bool rows_can_be(const struct shape *rows, const struct shape *shape) {
    if (shape_elements(rows) != shape_elements(shape) || rows->ndim > 2)
        return false;
    int64_t length = 1;
    for (int axis = shape->ndim - 1; rows->ndim == 2 && axis >= 0 && length < rows->extents[1]; axis--)
        length *= shape->extents[axis];
    return rows->ndim < 2 || shape->ndim < 2 || length == rows->extents[1];
}

static bool borrow_shape(struct loaded_tensor *loaded, const struct shape *shape, struct error *error) {
    struct tensor *tensor = &loaded->tensor;
    if (loaded->shape_source == SHAPE_STATED ||
        (loaded->shape_source == SHAPE_OF_ROWS && !rows_can_be(&tensor->shape, shape)))
        return true;
    uint64_t bytes = (uint64_t)shape_elements(&tensor->shape) * dtype_size(tensor->type);
    tensor->shape = *shape;
    tensor_pack_strides(tensor, false);
    return tensor_fills(tensor, bytes, error);
}

static void add_to_cause(struct comparison *comparison, const char *first, const char *second) {
    char *cause = xformat("%s%s%s", comparison->cause, first, second);
    free(comparison->cause);
    comparison->cause = cause;
}

static void explain_shapes(struct comparison *comparison, const struct loaded_tensor *loaded, int count) {
    static const char *const subjects[] = {"; of actual, ", "; of expected, ", "; of the baseline, "};
    int role = ROLE_ACTUAL;
    const struct shape *wanted = &loaded[ROLE_EXPECTED].tensor.shape;
    while (role < count && shape_equal(&loaded[role].tensor.shape, wanted))
        role++;
    if (role == count)
        return;
    if (shape_equal_squeezed(&loaded[role].tensor.shape, wanted)) {
        add_to_cause(comparison, ", which --squeeze accepts", "");
        return;
    }
    for (role = 0; role < count; role++)
        if (*loaded[role].remark)
            add_to_cause(comparison, subjects[role], loaded[role].remark);
}

static void blame_rounding(struct comparison *comparison, const struct loaded_tensor *text,
                           const char *role) {
    static const double slack = 1.01;
    bool by_decimals = comparison->max_absolute.error <= slack * text->absolute_rounding;
    bool by_digits = comparison->max_relative.error <= slack * text->relative_rounding;
    if (!comparison->tally.mismatches || comparison->tally.non_finite_mismatches ||
        !(by_decimals || by_digits))
        return;
    free(comparison->mistake.text);
    comparison->mistake = (struct mistake){
        "few_digits",
        xformat("%s has so few digits that printing may have made these errors: print more, or give %s %g",
                role, by_decimals ? "--atol" : "--rtol",
                2 * (by_decimals ? text->absolute_rounding : text->relative_rounding))};
}

struct comparison compare_loaded(const struct file_request *request, struct loaded_tensor *loaded) {
    int count = request->paths[ROLE_BASELINE] ? ROLE_COUNT : ROLE_BASELINE;
    const struct loaded_tensor *lender = loaded;
    for (int role = 1; role < count; role++)
        lender = knows_better(&loaded[role], lender) ? &loaded[role] : lender;
    struct error error;
    for (int role = 0; role < count; role++)
        if (knows_better(lender, &loaded[role]) &&
            !borrow_shape(&loaded[role], &lender->tensor.shape, &error))
            return comparison_refused("%s: %s", request->paths[role], error.message);
    struct shape wanted = loaded[ROLE_EXPECTED].tensor.shape;
    for (int role = 0; request->squeeze && role < count; role++)
        if (shape_equal_squeezed(&loaded[role].tensor.shape, &wanted))
            tensor_resqueeze(&loaded[role].tensor, &wanted);

    kerf_close_options options = request->options;
    options.check_dtype &= !loaded[ROLE_ACTUAL].lacks_type && !loaded[ROLE_EXPECTED].lacks_type;
    struct comparison comparison =
        compare_tensors(&loaded[ROLE_ACTUAL].tensor, &loaded[ROLE_EXPECTED].tensor,
                        count > ROLE_BASELINE ? &loaded[ROLE_BASELINE].tensor : NULL, &options);
    if (comparison.cause)
        explain_shapes(&comparison, loaded, count);
    blame_rounding(&comparison, &loaded[ROLE_EXPECTED], "expected");
    blame_rounding(&comparison, &loaded[ROLE_ACTUAL], "actual");
    for (int role = 0; role < count; role++)
        tensor_drop(&loaded[role].tensor);
    return comparison;
}
