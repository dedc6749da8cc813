// A tensor or a number that the user's functions read.
#pragma once

#define MAX_EXTRAS 12
#define MAX_EXTRA_DIMS 5
// The last dimensions are those that change from score to score, so their strides have to fit 32 bits.
#define INNER_EXTRA_DIMS 2

// As in kerf_element.
#define ELEMENT_FLOAT32 0
#define ELEMENT_FLOAT16 1
#define ELEMENT_BFLOAT16 2
#define ELEMENT_FLOAT64 3
#define ELEMENT_BOOL 4
#define ELEMENT_UINT8 5
#define ELEMENT_INT8 6
#define ELEMENT_INT16 7
#define ELEMENT_INT32 8
#define ELEMENT_INT64 9

struct extra {
    const char *data;
    float *gradient;
    unsigned long long stride_bytes[MAX_EXTRA_DIMS];
    unsigned size[MAX_EXTRA_DIMS], last[MAX_EXTRA_DIMS]; // the largest index is ready, to save an addition
    float real;
    long long integer;
};
