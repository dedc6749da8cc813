// A tensor that a reader accepts lies inside the file, is close to itself, and can be reported on.
#include "assert_close/files/npy.h"
#include "assert_close/files/safetensors.h"
#include "assert_close/report/report.h"
#include "tests/fuzz/fuzz.h"

static kerf_verdict compare_and_report(const struct tensor *actual, const struct tensor *expected,
                                       int max_ulp) {
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.equal_nan = true;
    options.max_ulp = max_ulp;
    struct comparison comparison = compare_tensors(actual, expected, NULL, &options);
    struct strbuf text = {0};
    report_text(&text, &comparison, (struct report_style){.columns = 80, .detailed = true});
    json_decref(report_json(&comparison));
    strbuf_release(&text);
    comparison_release(&comparison);
    return comparison.verdict;
}

static void exercise(const struct tensor *tensor) {
    REQUIRE(compare_and_report(tensor, tensor, -1) == KERF_CLOSE);
    struct tensor transposed = *tensor;
    tensor_pack_strides(&transposed, true);
    transposed.swapped = !tensor->swapped;
    REQUIRE(compare_and_report(&transposed, tensor, 1) != KERF_CANNOT_COMPARE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    struct tensor tensor;
    if (npy_parse((const char *)data, size, dtype_from_name("e4m3", NULL), &tensor, &error))
        exercise(&tensor);

    named_tensor_vec tensors = {0};
    if (safetensors_parse((const char *)data, size, &tensors, &error))
        for (size_t i = 0; i < tensors.len; i++)
            if (!tensors.items[i].unknown_type)
                exercise(&tensors.items[i].tensor);
    named_tensors_release(&tensors);
    return 0;
}
