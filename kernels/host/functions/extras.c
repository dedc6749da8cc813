#include "kernels/host/functions/extras.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "kernels/host/functions/functions.h"
#include "kernels/host/functions/text.h"

_Static_assert(MAX_EXTRAS == KERF_MAX_EXTRAS && MAX_EXTRA_DIMS == KERF_MAX_EXTRA_DIMS &&
                   ELEMENT_INT64 == KERF_ELEMENT_INT64,
               "the device's constants are the public ones");

static const unsigned element_bytes[] = {
    [ELEMENT_FLOAT32] = 4, [ELEMENT_FLOAT16] = 2, [ELEMENT_BFLOAT16] = 2, [ELEMENT_FLOAT64] = 8,
    [ELEMENT_BOOL] = 1,    [ELEMENT_UINT8] = 1,   [ELEMENT_INT8] = 1,     [ELEMENT_INT16] = 2,
    [ELEMENT_INT32] = 4,   [ELEMENT_INT64] = 8,
};

static bool is_real(const kerf_extra *extra) {
    return extra->element <= KERF_ELEMENT_FLOAT64;
}

static bool check_declaration(const kerf_attn_functions *functions, const kerf_extra *extra,
                              struct error *error) {
    if (!extra->name || !text_allows_name(extra->name))
        return error_set(error, "its name must be an identifier that the functions do not have already");
    for (const kerf_extra *earlier = functions->extras; earlier < extra; earlier++)
        if (str_equal(earlier->name, extra->name))
            return error_set(error, "an earlier one is called %s too", extra->name);
    if ((unsigned)extra->element >= COUNT_OF(element_bytes))
        return error_set(error, "element is %d, which is no kerf_element", (int)extra->element);
    if (extra->dims < 0 || extra->dims > MAX_EXTRA_DIMS)
        return error_set(error, "dims is %d, but must be from 0 to %d", extra->dims, MAX_EXTRA_DIMS);
    return !extra->differentiable || (extra->dims && is_real(extra) && functions->score) ||
           error_set(error, "only a floating-point tensor beside a score function can be differentiable");
}

bool extras_check_declarations(const kerf_attn_functions *functions, struct error *error) {
    if (functions->extra_count < 0 || functions->extra_count > MAX_EXTRAS)
        return error_set(error, "extra_count is %d, but must be from 0 to %d", functions->extra_count,
                         MAX_EXTRAS);
    if (functions->extra_count && !functions->extras)
        return error_set(error, "functions.extras is NULL");
    for (int32_t i = 0; i < functions->extra_count; i++)
        if (!check_declaration(functions, &functions->extras[i], error))
            return error_prefix(error, "functions.extras[%d]", i);
    return true;
}

static bool check_number(const kerf_extra *extra, double number, struct error *error) {
    double limit = extra->element == KERF_ELEMENT_INT64 ? 0x1p63 : 0x1p31;
    return is_real(extra) || (number == floor(number) && number >= -limit && number < limit) ||
           error_set(error, "number is %g, which its integer type does not hold", number);
}

static bool check_tensor(const kerf_extra *extra, const kerf_extra_value *value, bool wants_gradient,
                         struct error *error) {
    unsigned bytes = element_bytes[extra->element];
    for (int dim = 0; dim < extra->dims; dim++) {
        int64_t most = (dim < extra->dims - INNER_EXTRA_DIMS ? INT64_MAX : (int64_t)UINT32_MAX) / bytes;
        if (value->sizes[dim] < 1 || value->sizes[dim] > INT32_MAX)
            return error_set(error, "sizes[%d] is %lld, but must be from 1 to %d", dim,
                             (long long)value->sizes[dim], INT32_MAX);
        if (value->sizes[dim] > 1 && (value->strides[dim] < 0 || value->strides[dim] > most))
            return error_set(error, "strides[%d] is %lld, but must be from 0 to %lld", dim,
                             (long long)value->strides[dim], (long long)most);
    }
    if (!value->data || (uintptr_t)value->data % bytes)
        return error_set(error, "data is NULL, or not aligned to its type");
    return !wants_gradient || (value->gradient && (uintptr_t)value->gradient % sizeof(float) == 0) ||
           error_set(error, "gradient is NULL, or not aligned to its type");
}

static int32_t extra_count(const kerf_attn_problem *problem) {
    return problem->functions ? problem->functions->extra_count : 0;
}

bool extras_check_values(const kerf_attn_problem *problem, const kerf_extra_value *values,
                         struct error *error) {
    if (!values != !extra_count(problem))
        return error_set(error, values ? "extras is set, which needs a plan whose functions have some"
                                       : "extras is NULL, but the plan needs it");
    for (int32_t i = 0; values && i < extra_count(problem); i++) {
        const kerf_extra *extra = &problem->functions->extras[i];
        bool wants_gradient = extra->differentiable && has_extra_gradients(problem);
        if (!(extra->dims ? check_tensor(extra, &values[i], wants_gradient, error)
                          : check_number(extra, values[i].number, error)))
            return error_prefix(error, "extras[%d] (%s)", i, extra->name);
    }
    return true;
}

void extras_describe(const kerf_attn_problem *problem, const kerf_extra_value *values, struct extra *extras) {
    for (int32_t i = 0; i < extra_count(problem); i++) {
        const kerf_extra *extra = &problem->functions->extras[i];
        const kerf_extra_value *value = &values[i];
        extras[i] = (struct extra){
            .data = value->data,
            .gradient = extra->differentiable ? value->gradient : NULL,
            .real = extra->dims ? 0 : (float)value->number,
            .integer = extra->dims || is_real(extra) ? 0 : (long long)value->number,
        };
        for (int dim = 0; dim < extra->dims; dim++) {
            extras[i].size[dim] = (unsigned)value->sizes[dim];
            extras[i].last[dim] = extras[i].size[dim] - 1;
            extras[i].stride_bytes[dim] = (uint64_t)value->strides[dim] * element_bytes[extra->element];
        }
    }
}
