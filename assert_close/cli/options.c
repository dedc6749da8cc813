#include "assert_close/cli/options.h"

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/str.h"

enum { MAX_JOBS = 4096, NOT_GIVEN = -1 };

static struct read_options *reading_of(void *options, int role) {
    return &((struct options *)options)->request.reading[role];
}

static bool set_dtype(void *options, const char *value, struct error *error) {
    return (reading_of(options, ROLE_ACTUAL)->type = dtype_from_name(value, error)) != NULL;
}

static bool set_expected_dtype(void *options, const char *value, struct error *error) {
    return (reading_of(options, ROLE_EXPECTED)->type = dtype_from_name(value, error)) != NULL;
}

static bool set_shape(void *options, const char *value, struct error *error) {
    struct shape *shape = &((struct options *)options)->shape;
    reading_of(options, ROLE_ACTUAL)->shape = shape;
    return shape_parse(value, shape, error) || error_prefix(error, "--shape");
}

static bool set_order(void *options, const char *value, struct error *error) {
    (void)error;
    reading_of(options, ROLE_ACTUAL)->order = str_equal(value, "stored") ? ORDER_STORED : ORDER_NATURAL;
    return true;
}

static const struct option_row rows[] = {
    HEADING("What counts as close"),
    {"rtol", 0, "R",
     "|actual - expected| <= A + R * |expected| (default: PyTorch's for the type; 0 beside --ulp or "
     "--baseline)",
     SETS(request.options.rtol)},
    {"atol", 0, "A", "the other term of that bound, with defaults alike", SETS(request.options.atol)},
    {"ulp", 0, "N", "or at most N representable values apart, in the coarser type",
     SETS(request.options.max_ulp)},
    {"baseline", 0, "FILE", "also allow a multiple of this file's largest error against EXPECTED",
     SETS(request.paths[ROLE_BASELINE])},
    {"baseline-factor", 0, "N", "that multiple (default: 2)", SETS(request.options.baseline_factor)},
    {"equal-nan", 0, NULL, "NaN matches NaN", SETS(request.options.equal_nan)},
    {"check-dtype", 0, NULL, "two types are never close", SETS(request.options.check_dtype)},
    {"squeeze", 0, NULL, "shapes may differ by axes of size 1", SETS(request.squeeze)},

    HEADING("Input"),
    {"dtype", 0, "TYPE",
     "the type in raw files and text, or of the bfloat16 or FP8 that a .npy file holds as integers: $CHOICES",
     .choices = {.list = dtype_list_names, .is_open = true}, .parse = set_dtype},
    {"expected-dtype", 0, "TYPE", "the same for EXPECTED alone",
     .choices = {.list = dtype_list_names, .is_open = true}, .parse = set_expected_dtype},
    {"shape", 0, "N,N,...", "the shape of raw files and text (default: the other file's)",
     .parse = set_shape},
    {"offset", 0, "N", "skip the first N bytes of raw files; beside --shape, more may follow the tensor too",
     SETS(request.reading[ROLE_ACTUAL].offset)},
    {"expected-offset", 0, "N", "the same for EXPECTED alone", SETS(request.reading[ROLE_EXPECTED].offset)},
    {"force-raw", 0, NULL, "read a file as raw elements even if it looks like text",
     SETS(request.reading[ROLE_ACTUAL].force_raw)},
    {"tensor", 0, "NAME", "only this one of many tensors", SETS(request.tensor_name)},

    HEADING("Output"),
    {"order", 0, "ORDER",
     "of many tensors: $CHOICES (default: stored in .pt and .npz, unless that is alphabetical)",
     .choices = {NAMES("natural", "stored")}, .parse = set_order},
    {"json", 0, "PATH", "write the report as JSON; - is stdout", SETS(json_path)},
    {"image", 0, "PATH", "write the heat map of the worst tensor as a PNG", SETS(image_path)},
    {"quiet", 'q', NULL, "print only errors", SETS(quiet)},
    {"verbose", 'v', NULL, "print the full report of every tensor, not just the first wrong one",
     SETS(verbose)},
    {"jobs", 'j', "N", "threads (default: the usable cores)", SETS(request.options.threads), .min = 1,
     .max = MAX_JOBS},
    {0},
};

static const struct command_row overview[] = {
    {.summary = "compare two files or folders of tensors, and say where they differ",
     .usage = "ACTUAL EXPECTED [options]",
     .about =
         "Compares two files or folders of tensors, and says where they differ. The formats are .npy, .npz, "
         ".pt, .safetensors, text (.csv, .txt) and raw elements, in any mix. Pickled code is never run.",
     .statuses = "0 close, 1 not close, 2 could not compare.",
     .examples = "assert_close out.npy reference.npy\n"
                 "assert_close activations.pt reference/\n"
                 "assert_close out.bin reference.npy --dtype bfloat16 --image errors.png\n"
                 "assert_close fused.safetensors float64.safetensors --baseline naive.safetensors"},
    {0},
};

static const struct program_table table = {
    "assert_close",
    overview,
    rows,
    .details = "Two elements match when they are equal, or when both are finite and within the bound, whose "
               "defaults are those of the looser type. The report gives the largest errors, a histogram, the "
               "indices that the mismatches keep to, and a heat map. It names a transpose, a factor, an "
               "offset, a shift or an interleaving that explains the difference. Many tensors are matched by "
               "name, and shown as a table that names the first to go wrong.",
    .manual = "assert_close.md and tensor-files.md",
    .first_options = " rtol atol ulp baseline baseline-factor equal-nan check-dtype dtype expected-dtype "
                     "shape tensor json image quiet verbose jobs help ",
};

// What was said of ACTUAL holds for the others, but for what was said of EXPECTED alone.
static void share_reading(struct options *options) {
    struct read_options *reading = options->request.reading, own = reading[ROLE_EXPECTED];
    progress_init(&options->progress, options->quiet ? NULL : stderr);
    reading[ROLE_ACTUAL].progress = &options->progress;
    reading[ROLE_EXPECTED] = reading[ROLE_BASELINE] = reading[ROLE_ACTUAL];
    if (own.type)
        reading[ROLE_EXPECTED].type = own.type;
    if (own.offset != NOT_GIVEN)
        reading[ROLE_EXPECTED].offset = own.offset;
    for (int role = 0; role < ROLE_COUNT; role++) {
        reading[role].has_offset = reading[role].offset != NOT_GIVEN;
        reading[role].offset = reading[role].has_offset ? reading[role].offset : 0;
    }
}

static bool take_operands(struct options *options, int count, char **operands, struct error *error) {
    struct file_request *request = &options->request;
    if (count != 2)
        return error_set(error, "two files are needed, ACTUAL and EXPECTED, but %d %s given", count,
                         count == 1 ? "was" : "were");
    request->paths[ROLE_ACTUAL] = operands[0];
    request->paths[ROLE_EXPECTED] = operands[1];
    share_reading(options);
    if (request->options.baseline_factor < 0)
        request->options.baseline_factor = ((kerf_close_options)KERF_CLOSE_DEFAULTS).baseline_factor;
    else if (!request->paths[ROLE_BASELINE])
        return error_set(error, "--baseline-factor needs --baseline");
    if (output_is_stdout(options->json_path) && output_is_stdout(options->image_path))
        return error_set(error, "--json and --image need a path each");
    for (int role = 0; role < ROLE_COUNT; role++)
        if (!claim_input(request->paths[role], error))
            return false;
    return claim_output(options->json_path, "--json", error) &&
           claim_output(options->image_path, "--image", error);
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.request.options = KERF_CLOSE_DEFAULTS};
    struct file_request *request = &options->request;
    request->options.baseline_factor = NOT_GIVEN;
    request->reading[ROLE_ACTUAL].offset = request->reading[ROLE_EXPECTED].offset = NOT_GIVEN;
    struct command_line line;
    struct error error;
    int status = options_read(&table, options, argc, argv, &line);
    if (status == OPTIONS_READY && !take_operands(options, line.operand_count, line.operands, &error))
        return cli_usage_error("%s", error.message);
    return status;
}
