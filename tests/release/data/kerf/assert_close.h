// Compares two tensors, and says where they differ.
//
//     kerf_close_options options = KERF_CLOSE_DEFAULTS;
//     options.equal_nan = true;
//     kerf_close_report *report;
//     if (kerf_assert_close(&actual, &expected, &options, &report) != KERF_CLOSE)
//         fputs(report->text, stderr);
//     kerf_close_report_free(report);
//
// Every function is thread-safe, and none prints.
#ifndef KERF_ASSERT_CLOSE_H
#define KERF_ASSERT_CLOSE_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KERF_CLOSE_API __attribute__((visibility("default")))

// DLPack's type codes that older versions of its header lack. Each is 8 bits wide.
enum { KERF_DL_BOOL = 6, KERF_DL_FLOAT8_E4M3FN = 10, KERF_DL_FLOAT8_E5M2 = 12 };

enum { KERF_CLOSE_MAX_DIMS = 32 };

// Also the exit statuses of the command.
typedef enum kerf_verdict { KERF_CLOSE = 0, KERF_NOT_CLOSE = 1, KERF_CANNOT_COMPARE = 2 } kerf_verdict;

// Two elements match when they are equal, or when both are finite and either
//     |actual - expected| <= atol + rtol * |expected| + baseline_factor * max |baseline - expected|
// or they lie at most max_ulp representable values apart.
typedef struct kerf_close_options {
    size_t size; // sizeof(kerf_close_options)
    // Negative means unset: PyTorch's default for the looser of the two types, or 0 beside a ULP bound or a
    // baseline.
    double rtol, atol;
    int64_t max_ulp;          // in the coarser of the two types; negative means unset
    const DLTensor *baseline; // another computation of the same values, or NULL
    double baseline_factor;
    bool equal_nan;   // NaN matches NaN
    bool check_dtype; // tensors of two types are not close, whatever their values
    int threads;      // 0: the usable cores
} kerf_close_options;

#define KERF_CLOSE_DEFAULTS                                                                                  \
    { sizeof(kerf_close_options), -1, -1, -1, NULL, 2, false, false, 0 }

typedef struct kerf_close_element {
    double error; // 0 when no finite pair differs; the rest is then meaningless
    double actual, expected;
    int64_t index[KERF_CLOSE_MAX_DIMS];
} kerf_close_element;

typedef struct kerf_close_specials {
    uint64_t nan, positive_infinity, negative_infinity;
} kerf_close_specials;

// Only the library allocates a report, so that later versions can add fields at its end.
typedef struct kerf_close_report {
    kerf_verdict verdict;
    const char *summary; // one line without a newline; after KERF_CANNOT_COMPARE, the cause
    const char *text;    // the whole report for people, without colour
    const char *json;    // the same as one JSON object
    uint64_t elements, mismatches;
    double rtol, atol;     // as applied
    double baseline_error; // max |baseline - expected| over the finite pairs
    // The worst of the finite mismatches or, where there is none, of the finite pairs.
    kerf_close_element max_absolute, max_relative;
    kerf_close_specials actual, expected;
} kerf_close_report;

// The tensors lie in memory that the CPU can read and have one shape; types and strides may differ.
// NULL options are the defaults. Unless `report` is NULL it always receives a report, for the caller to free.
KERF_CLOSE_API kerf_verdict kerf_assert_close(const DLTensor *actual, const DLTensor *expected,
                                              const kerf_close_options *options, kerf_close_report **report);
KERF_CLOSE_API void kerf_close_report_free(kerf_close_report *report);

// Saves a tensor of any strides as .npy, for the command or NumPy to read. On failure returns false and
// leaves the cause in `message`, which may be NULL.
KERF_CLOSE_API bool kerf_write_npy(const char *path, const DLTensor *tensor, char *message,
                                   size_t message_size);

// Convert `count` packed elements, and return false for a type that they do not know. kerf_from_double()
// takes floating-point types only and rounds to nearest even. What is too large becomes an infinity, or NaN
// in float8_e4m3fn, which has none.
KERF_CLOSE_API bool kerf_to_double(DLDataType type, const void *from, double *to, size_t count);
KERF_CLOSE_API bool kerf_from_double(DLDataType type, const double *from, void *to, size_t count);

#ifdef __cplusplus
}
#endif

#endif
