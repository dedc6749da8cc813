// Rows of the operands as attention sees them: appended, rotated and descaled.
#pragma once

#include "kernels/reference/reference.h"

double head_value_or(kerf_head_values values, int32_t batch, int32_t head, double otherwise);

void load_query(const struct ref_input *input, struct ref_row query, double *values);
void load_key(const struct ref_input *input, struct ref_row key, double *values);
void load_value(const struct ref_input *input, struct ref_row key, double *values);
void load_qv(const struct ref_input *input, struct ref_row query, double *values);
void load_out_gradient(const struct ref_input *input, struct ref_row query, double *values);
