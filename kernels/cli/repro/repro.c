// kerf-attn repro: from a failing case to a program that autodd can reduce.
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"

#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/explain/shrink.h"
#include "kernels/cli/options.h"
#include "kernels/cli/repro/record.h"
#include "kernels/cli/suite/expected.h"
#include "kernels/cli/suite/variants.h"
#include "replay/export/export.h"

enum { FORMAT_VERSION = 1, MAX_DATA_BYTES = 16 << 20 };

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

static struct export_check check_of(const struct expectation *result, struct bundle *bundle) {
    static const int exponent_bits[] = {
        [KERF_DTYPE_DEFAULT] = 8, [KERF_FP16] = 5, [KERF_BF16] = 8, [KERF_FP8_E4M3] = 4};
    static const int mantissa_bits[] = {
        [KERF_DTYPE_DEFAULT] = 23, [KERF_FP16] = 10, [KERF_BF16] = 7, [KERF_FP8_E4M3] = 3};
    size_t count = result->rows.len * result->dim;
    float *values = arena_alloc(&bundle->arena, (count + 1) * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)result->exact[i];
    return (struct export_check){
        .name = result->name,
        .buffer = result->buffer,
        .dim = result->dim,
        .exponent_bits = exponent_bits[result->dtype],
        .mantissa_bits = mantissa_bits[result->dtype],
        .atol = expectation_bound(result),
        .rtol = result->rtol,
        .row_offsets = {.data = result->offsets, .size = result->rows.len * sizeof *result->offsets},
        .values = {.data = values, .size = count * sizeof *values}};
}

static bool write_program(const struct workload *work, struct bundle *bundle, const char *heading,
                          const char *path, struct error *error) {
    struct expected expected;
    struct export_check checks[MAX_EXPECTATIONS];
    expected_init(&expected, work, 0);
    for (size_t i = 0; i < expected.count; i++)
        checks[i] = check_of(&expected.results[i], bundle);
    struct export_request request = {path, CODE_SOURCE, heading, .one_file = true, checks, expected.count};
    bool written = export_program(bundle, &request, &(uint64_t){0}, error);
    expected_release(&expected);
    return written;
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
    struct bundle bundle = {0};
    struct strbuf heading = {0};
    bool ok = check_data_size(&work, error) && record_run(&work, &gpu, &bundle, error);
    if (ok && c->backward)
        workload_run_reference_forward(&work, 0);
    add_heading(c, &gpu, &heading);
    ok = ok && write_program(&work, &bundle, heading.data, path, error);
    strbuf_release(&heading);
    bundle_release(&bundle);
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

int command_repro(struct options *options) {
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
