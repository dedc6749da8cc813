// A tensor that a reader accepts lies inside the file, is close to itself, and can be reported on.
#include "assert_close/files/tensor_file.h"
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
    enum { MAX_ELEMENTS = 1 << 14 }; // a view can repeat a few bytes for seconds
    enum { MAX_MIRRORED = 64 };      // a mismatch takes long to explain
    if (shape_elements(&tensor->shape) > MAX_ELEMENTS)
        return;
    REQUIRE(compare_and_report(tensor, tensor, -1) == KERF_CLOSE);
    if (shape_elements(&tensor->shape) > MAX_MIRRORED)
        return;
    struct tensor mirrored = *tensor;
    mirrored.swapped = !tensor->swapped;
    for (int axis = 0; axis < tensor->shape.ndim && shape_elements(&tensor->shape); axis += 2) {
        mirrored.data += (tensor->shape.extents[axis] - 1) * tensor->strides[axis];
        mirrored.strides[axis] *= -1;
    }
    REQUIRE(compare_and_report(&mirrored, tensor, dtype_is_complex(tensor->type) ? -1 : 1) !=
            KERF_CANNOT_COMPARE);
}

// What has no magic string is read as text.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MAX_TENSORS = 32 };
    struct read_options options = {.type = size % 2 ? dtype_from_name("e4m3", NULL) : NULL};
    struct tensor_file file;
    struct error error;
    bool is_open = tensor_file_open_bytes(&file, "a.txt", (struct mapped_file){(const char *)data, size},
                                          options, &error);
    for (size_t i = 0; is_open && i < file.tensors.len && i < MAX_TENSORS; i++) {
        struct loaded_tensor loaded;
        if (tensor_file_load(&file, &file.tensors.items[i], &loaded, &error))
            exercise(&loaded.tensor);
    }
    tensor_file_close(&file);
    return 0;
}
