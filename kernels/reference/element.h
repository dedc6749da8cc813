// Moving rows between the library's types and float64, and the two vector operations of attention.
#pragma once

#include "kernels/reference/reference.h"

size_t element_size(kerf_dtype dtype);
// Half the distance from 1 to the next value.
double element_roundoff(kerf_dtype dtype);
// FP8 saturates here, as on the GPU.
double element_round(kerf_dtype dtype, double value);

void elements_load(kerf_dtype dtype, const void *base, int64_t offset, double *to, size_t count);
void elements_store(kerf_dtype dtype, void *base, int64_t offset, const double *from, size_t count);
void elements_round(kerf_dtype dtype, double *values, size_t count);

// The count is a multiple of 8.
double vector_dot(const double *a, const double *b, int count);
void vector_add_scaled(double *restrict sum, double factor, const double *restrict values, int count);
