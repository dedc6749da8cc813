// kerf-attn repro: from a failing case to a program that autodd can reduce.
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/embedded.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/explain/shrink.h"
#include "kernels/cli/options.h"
#include "kernels/cli/repro/record.h"
#include "kernels/cli/suite/expected.h"
#include "kernels/cli/suite/variants.h"

static const struct usage repro_usage = {
    FOR_REPRO,
    "repro CASE [options]\n\n"
    "Shrinks a failing case, then writes it as one .cu program (default: repro.cu) that holds the kernel, "
    "the\n"
    "data and a checker. The checker is frozen, ready for autodd --run. Exits with 1 if the case passes.",
    "  kerf-attn repro 'heads=8 kv_heads=2 seq=700 causal' --tuning kernel=portable\n"
    "  kerf-attn repro 'dim=64 seq=65' --no-shrink --arch sm_80 -o small.cu\n",
};

enum { FORMAT_VERSION = 1, MAX_DATA_BYTES = 16 << 20 };

extern const struct embedded_file kerf_repro_files[];

static void add_heading(const struct attn_case *c, const struct gpu *gpu, struct strbuf *out) {
    const char *suffix = gpu->arch == 90 ? "a" : "";
    strbuf_addf(out, "// kerf-attn repro, format %d, of the case\n//   ", FORMAT_VERSION);
    case_format(c, out);
    strbuf_addf(out,
                "\n// Run it, then reduce it while it prints the same line:\n"
                "//   nvcc -std=c++17 -arch=compute_%d%s -code=sm_%d%s FILE -o repro && ./repro\n"
                "//   autodd FILE --run --err-msg LINE -- -std=c++17 -arch=compute_%d%s -code=sm_%d%s\n",
                gpu->arch, suffix, gpu->arch, suffix, gpu->arch, suffix, gpu->arch, suffix);
}

static void add_comparison(const struct expectation *result, struct strbuf *out) {
    // The bits of exponent and mantissa.
    static const char *const formats[] = {[KERF_DTYPE_DEFAULT] = "8, 23",
                                          [KERF_FP16] = "5, 10",
                                          [KERF_BF16] = "8, 7",
                                          [KERF_FP8_E4M3] = "4, 3"};
    size_t count = result->rows.len * result->dim;
    float *values = xcalloc(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)result->exact[i];
    strbuf_addf(out, "    ok &= compare(\"%s\", %zu, %s, %zu, %.6g, %.6g,\n        ", result->name,
                result->buffer, formats[result->dtype], result->dim, expectation_bound(result), result->rtol);
    add_hex_literal(out, result->offsets, result->rows.len * sizeof *result->offsets);
    strbuf_add_str(out, ",\n        ");
    add_hex_literal(out, values, count * sizeof *values);
    strbuf_add_str(out, ");\n");
    free(values);
}

static void add_main(const struct workload *work, const struct recording *recording, struct strbuf *out) {
    strbuf_add_str(out, "int main() {\n    using namespace kerf_repro;\n");
    for (const struct buffer *buffer = work->buffers; buffer < work->buffers + work->buffer_count; buffer++) {
        strbuf_addf(out, "    add_buffer(%zu, // %s\n        ", buffer->bytes, buffer->name);
        add_hex_literal(out, buffer->host, buffer->is_output ? 0 : buffer->bytes);
        strbuf_add_str(out, ");\n");
    }
    strbuf_addf(out, "    add_buffer(%zu, \"\"); // the workspace\n%s    bool ok = true;\n",
                recording->workspace_bytes, strbuf_text(&recording->calls));
    struct expected expected;
    expected_init(&expected, work, 0);
    for (size_t i = 0; i < expected.count; i++)
        add_comparison(&expected.results[i], out);
    expected_release(&expected);
    strbuf_add_str(out, "    return !ok;\n}\n");
}

static bool check_data_size(const struct workload *work, struct error *error) {
    size_t total = 0;
    for (size_t i = 0; i < work->buffer_count; i++)
        total += work->buffers[i].bytes;
    return (!work->huge && total <= MAX_DATA_BYTES) ||
           error_set(error, "the case has %zu MB of tensors, and a source file takes %d", total >> 20,
                     MAX_DATA_BYTES >> 20);
}

static bool write_repro(const struct attn_case *c, const char *arch, const char *path, struct error *error) {
    struct gpu gpu;
    struct workload work;
    if (!target_open(arch, &gpu, error) || !workload_init(&work, c, false, error))
        return false;
    struct recording recording = {0};
    struct strbuf text = {0};
    bool ok = check_data_size(&work, error) && record_run(&work, &gpu, &recording, error);
    if (ok) {
        if (c->backward)
            workload_run_reference_forward(&work, 0);
        add_heading(c, &gpu, &text);
        strbuf_addf(&text,
                    "\n// autodd: freeze-start\n%s// autodd: end-freeze\n\n%s\n// autodd: freeze-start\n",
                    embedded_find(kerf_repro_files, "harness.cuh"), recording.source.data);
        add_main(&work, &recording, &text);
        strbuf_add_str(&text, "// autodd: end-freeze\n");
        ok = output_write(path, text.data, text.len, error);
    }
    strbuf_release(&text);
    recording_release(&recording);
    workload_release(&work);
    return ok;
}

// The tuning joins the case's words, so that it may be shrunk away and is recorded with them.
static bool read_case(const struct options *options, struct attn_case *c, struct error *error) {
    const struct strlist *tunings = &options->suite.tunings;
    struct shape shape;
    if (options->operand_count != 1 || tunings->len > 1)
        return error_set(error, "repro takes one CASE, in quotes, and at most one --tuning");
    if (!case_parse(options->operands[0], c, error) || !shape_init(&shape, c, error))
        return false;
    shape_release(&shape);
    return case_add_tuning(c, tunings->len ? tunings->items[0] : NULL, error);
}

static int make_repro(const struct options *options) {
    const char *path = options->output ? options->output : "repro.cu";
    struct attn_case c = {0};
    struct error error;
    if (!read_case(options, &c, &error))
        return cli_usage_error("%s", error.message);
    if (!claim_output(path, "--output", &error))
        return cli_error("%s", error.message);
    enum shrink_result result = options->no_shrink ? SHRINK_DONE : shrink_case(&options->suite, &c, &error);
    if (result == SHRINK_CANNOT_RUN)
        return cli_error("cannot run the case: %s; --no-shrink writes it without running it", error.message);
    if (result == SHRINK_DOES_NOT_FAIL) {
        cli_error("the case passes; --no-shrink writes it all the same");
        return EXIT_FAILURE;
    }
    if (!write_repro(&c, options->arch, path, &error))
        return cli_error("%s", error.message);
    struct strbuf words = {0};
    case_format(&c, &words);
    safe_printf(output_is_stdout(path) ? stderr : stdout, "%s: %s\n", path, words.data);
    if (c.graph || c.streams > 1 || c.repeat > 1)
        cli_warning("the program launches once, without the case's graph, streams or repeats");
    strbuf_release(&words);
    return EXIT_SUCCESS;
}

int command_repro(int argc, char **argv) {
    struct options options;
    int status = options_parse(&repro_usage, argc, argv, &options);
    if (status == OPTIONS_READY)
        status = make_repro(&options);
    suite_release(&options.suite);
    return status;
}
