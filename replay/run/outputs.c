#include "replay/run/outputs.h"

#include <inttypes.h>
#include <kerf/assert_close.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "replay/bundle/describe.h"

enum { MOST_SAMPLES = 1 << 14 };

static bool download(const struct stage *stage, size_t buffer, uint64_t offset, void *out, size_t size,
                     struct error *error) {
    return driver_check(driver.cuMemcpyDtoH(out, (void *)(stage->addresses[buffer] + offset), size),
                        "copying from the GPU", error);
}

// Integers, and floats that are read as the wrong type, look like numbers of absurd size.
static bool looks_like(const struct dtype *type, const char *actual, const char *expected, size_t size) {
    size_t width = dtype_size(type), samples = 0, sane = 0;
    for (size_t at = 0; at + width <= size && samples < MOST_SAMPLES; at += width) {
        double value;
        if (memcmp(actual + at, expected + at, width) == 0)
            continue;
        type->to_double(expected + at, &value, 1);
        samples++;
        sane += fabs(value) >= fmax(1e-15, ldexp(1, type->min_exponent)) && fabs(value) < 1e9;
    }
    return size % width == 0 && sane > 0.9 * (double)samples;
}

// Narrow types come first, since the last bits of a wider one would hide whole elements of them.
static const struct dtype *guess_type(const char *actual, const char *expected, size_t size) {
    static const char *const names[] = {"bfloat16", "float32", "float64"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct dtype *type = dtype_from_name(names[i], NULL);
        if (looks_like(type, actual, expected, size))
            return type;
    }
    return dtype_from_name("uint8", NULL);
}

static enum likeness judge(const struct tolerance *tolerance, char *actual, char *expected, size_t size,
                           struct strbuf *report) {
    const struct dtype *type = tolerance->dtype ? tolerance->dtype : guess_type(actual, expected, size);
    size_t whole = size / dtype_size(type) * dtype_size(type);
    int64_t count = (int64_t)(size / dtype_size(type));
    DLTensor a = {.data = actual, .device = {kDLCPU, 0}, .ndim = 1, .dtype = type->dlpack, .shape = &count},
             b = a;
    b.data = expected;
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.rtol = tolerance->rtol;
    options.atol = tolerance->atol;
    options.equal_nan = true;
    kerf_close_report *result;
    bool close = kerf_assert_close(&a, &b, &options, &result) == KERF_CLOSE &&
                 memcmp(actual + whole, expected + whole, size - whole) == 0;
    strbuf_addf(report, ", read as %s%s: %s\n", type->name, tolerance->dtype ? "" : " (a guess; see --dtype)",
                result->summary);
    kerf_close_report_free(result);
    return close ? OUTPUTS_CLOSE : OUTPUTS_DIFFER;
}

static bool compare_whole(const struct stage *stage, size_t buffer, const struct tolerance *tolerance,
                          struct outputs *outputs, struct error *error) {
    size_t size = stage->recorded.items[buffer].size;
    char *actual = malloc(size), *expected = malloc(size), *label = buffer_label(stage->bundle, buffer);
    bool ok = actual && expected
                  ? download(stage, buffer, 0, actual, size, error)
                  : error_set(error, "%s differs, and is too large to compare in memory", label);
    if (ok) {
        stage_contents(stage, buffer, true, 0, expected, size);
        strbuf_addf(&outputs->report, "  %s", label);
        enum likeness likeness = judge(tolerance, actual, expected, size, &outputs->report);
        outputs->likeness = likeness > outputs->likeness ? likeness : outputs->likeness;
        outputs->fingerprint = mix_numbers(outputs->fingerprint, XXH3_64bits(actual, size));
    }
    free(label);
    free(expected);
    free(actual);
    return ok;
}

bool outputs_compare(const struct stage *stage, const struct tolerance *tolerance, struct outputs *outputs,
                     struct error *error) {
    *outputs = (struct outputs){0};
    char *actual = xmalloc(STAGE_CHUNK), *expected = xmalloc(STAGE_CHUNK);
    bool ok = true;
    for (size_t i = 0; ok && i < stage->recorded.len; i++) {
        uint64_t total = stage->recorded.items[i].size;
        bool same = true;
        for (uint64_t done = 0, size; ok && same && done < total; done += size) {
            size = total - done < STAGE_CHUNK ? total - done : STAGE_CHUNK;
            stage_contents(stage, i, true, done, expected, size);
            ok = download(stage, i, done, actual, size, error);
            same = ok && memcmp(actual, expected, size) == 0;
        }
        ok = ok && (same || compare_whole(stage, i, tolerance, outputs, error));
    }
    free(expected);
    free(actual);
    return ok;
}
