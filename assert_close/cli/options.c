#include "assert_close/cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/str.h"

static const char help[] =
    "Usage: assert_close ACTUAL EXPECTED [options]\n"
    "Compare two files or folders of tensors, and say where they differ.\n"
    "The formats are .npy, .npz, .pt, .safetensors, text (.csv, .txt) and raw elements.\n"
    "\n"
    "What counts as close:\n"
    "      --rtol R, --atol A   |actual - expected| <= A + R * |expected|\n"
    "                           (default: PyTorch's for the type; 0 beside --ulp or --baseline)\n"
    "      --ulp N              or at most N representable values apart\n"
    "      --baseline FILE      also allow a multiple of this file's largest error against EXPECTED\n"
    "      --baseline-factor N  that multiple (default 2)\n"
    "      --equal-nan          NaN matches NaN\n"
    "      --check-dtype        two types are never close\n"
    "      --squeeze            shapes may differ by axes of size 1\n"
    "\n"
    "Input:\n"
    "      --dtype TYPE         the type in raw files and text: float64, float32, float16, bfloat16,\n"
    "                           float8_e4m3fn, float8_e5m2, int8 to int64, uint8 to uint64, bool, "
    "complex64...\n"
    "      --expected-dtype TYPE  the same for EXPECTED alone\n"
    "      --shape N,N,...      the shape of raw files and text (default: the other file's)\n"
    "      --offset N           skip the first N bytes of raw files\n"
    "      --expected-offset N  the same for EXPECTED alone\n"
    "      --force-raw          read a file as raw elements even if it looks like text\n"
    "      --tensor NAME        only this one of many tensors\n"
    "\n"
    "Output:\n"
    "      --order ORDER        of many tensors: natural or stored (default: stored in .pt and .npz)\n"
    "      --json PATH          write the report as JSON; - is standard output\n"
    "      --image PATH         write the heat map of the worst tensor as a PNG\n"
    "  -q, --quiet              print errors only\n"
    "  -v, --verbose            print the full report of every tensor, not just the first wrong one\n"
    "  -j, --jobs N             threads (default: the usable cores)\n"
    "  -h, --help               show this text\n"
    "      --version            show the version; with --verbose, also the tools that were found\n"
    "\n"
    "Exit status: 0 close, 1 not close, 2 could not compare.\n"
    "\n"
    "Examples:\n"
    "  assert_close out.npy reference.npy\n"
    "  assert_close activations.pt reference/\n"
    "  assert_close out.bin reference.npy --dtype bfloat16 --image errors.png\n"
    "  assert_close fused.safetensors float64.safetensors --baseline naive.safetensors\n";

enum { MAX_JOBS = 4096 };

enum {
    RTOL = 256,
    ATOL,
    ULP,
    BASELINE,
    BASELINE_FACTOR,
    EQUAL_NAN,
    CHECK_DTYPE,
    DTYPE,
    EXPECTED_DTYPE,
    SHAPE,
    OFFSET,
    EXPECTED_OFFSET,
    SQUEEZE,
    ORDER,
    FORCE_RAW,
    TENSOR,
    JSON,
    IMAGE
};

static const struct option long_options[] = {
    {"rtol", required_argument, NULL, RTOL},
    {"atol", required_argument, NULL, ATOL},
    {"ulp", required_argument, NULL, ULP},
    {"baseline", required_argument, NULL, BASELINE},
    {"baseline-factor", required_argument, NULL, BASELINE_FACTOR},
    {"equal-nan", no_argument, NULL, EQUAL_NAN},
    {"check-dtype", no_argument, NULL, CHECK_DTYPE},
    {"dtype", required_argument, NULL, DTYPE},
    {"expected-dtype", required_argument, NULL, EXPECTED_DTYPE},
    {"shape", required_argument, NULL, SHAPE},
    {"offset", required_argument, NULL, OFFSET},
    {"expected-offset", required_argument, NULL, EXPECTED_OFFSET},
    {"squeeze", no_argument, NULL, SQUEEZE},
    {"order", required_argument, NULL, ORDER},
    {"force-raw", no_argument, NULL, FORCE_RAW},
    {"tensor", required_argument, NULL, TENSOR},
    {"json", required_argument, NULL, JSON},
    {"image", required_argument, NULL, IMAGE},
    {"quiet", no_argument, NULL, 'q'},
    {"verbose", no_argument, NULL, 'v'},
    {"jobs", required_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool take_value(struct options *options, int option, const char *value, struct error *error) {
    struct file_request *request = &options->request;
    kerf_close_options *rule = &request->options;
    struct read_options *all = &request->reading[ROLE_ACTUAL], *expected = &request->reading[ROLE_EXPECTED];
    int64_t jobs;
    switch (option) {
    case RTOL:
        return cli_parse_double("--rtol", value, 0, &rule->rtol, error);
    case ATOL:
        return cli_parse_double("--atol", value, 0, &rule->atol, error);
    case ULP:
        return cli_parse_int("--ulp", value, 0, INT64_MAX, &rule->max_ulp, error);
    case BASELINE_FACTOR:
        return cli_parse_double("--baseline-factor", value, 0, &rule->baseline_factor, error);
    case DTYPE:
        return (all->type = dtype_from_name(value, error)) != NULL;
    case EXPECTED_DTYPE:
        return (expected->type = dtype_from_name(value, error)) != NULL;
    case OFFSET:
        all->has_offset = true;
        return cli_parse_int("--offset", value, 0, INT64_MAX, &all->offset, error);
    case EXPECTED_OFFSET:
        expected->has_offset = true;
        return cli_parse_int("--expected-offset", value, 0, INT64_MAX, &expected->offset, error);
    case ORDER:
        all->order = str_equal(value, "stored") ? ORDER_STORED : ORDER_NATURAL;
        return all->order == ORDER_STORED || str_equal(value, "natural") ||
               error_set(error, "--order is natural or stored, not '%s'", value);
    case SHAPE:
        all->shape = &options->shape;
        return shape_parse(value, &options->shape, error) || error_prefix(error, "--shape");
    case 'j':
        if (!cli_parse_int("--jobs", value, 1, MAX_JOBS, &jobs, error))
            return false;
        rule->threads = (int)jobs;
        return true;
    default:
        BUG("option %d has no handler", option);
    }
}

static bool take_option(struct options *options, int option, const char *value, struct error *error) {
    if (option == BASELINE)
        options->request.paths[ROLE_BASELINE] = value;
    else if (option == TENSOR)
        options->request.tensor_name = value;
    else if (option == FORCE_RAW)
        options->request.reading[ROLE_ACTUAL].force_raw = true;
    else if (option == SQUEEZE)
        options->request.squeeze = true;
    else if (option == JSON)
        options->json_path = value;
    else if (option == IMAGE)
        options->image_path = value;
    else if (option == EQUAL_NAN)
        options->request.options.equal_nan = true;
    else if (option == CHECK_DTYPE)
        options->request.options.check_dtype = true;
    else if (option == 'q')
        options->quiet = true;
    else if (option == 'v')
        options->verbose = true;
    else
        return take_value(options, option, value, error);
    return true;
}

// What was said of ACTUAL holds for the others, but for what was said of EXPECTED alone.
static void share_reading(struct options *options) {
    struct read_options *reading = options->request.reading, own = reading[ROLE_EXPECTED];
    progress_init(&options->progress, options->quiet ? NULL : stderr);
    reading[ROLE_ACTUAL].progress = &options->progress;
    reading[ROLE_EXPECTED] = reading[ROLE_BASELINE] = reading[ROLE_ACTUAL];
    if (own.type)
        reading[ROLE_EXPECTED].type = own.type;
    if (own.has_offset) {
        reading[ROLE_EXPECTED].has_offset = true;
        reading[ROLE_EXPECTED].offset = own.offset;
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

bool options_parse(struct options *options, int argc, char **argv, int *status) {
    *options = (struct options){.request.options = KERF_CLOSE_DEFAULTS};
    options->request.options.baseline_factor = -1; // to tell whether it was given
    struct error error;
    bool valid = true;
    for (int option; valid && (option = getopt_long(argc, argv, ":hj:qv", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            *status = 0;
            return false;
        }
        if (option == '?' || option == ':') {
            *status = cli_option_error(option, argv);
            return false;
        }
        valid = take_option(options, option, optarg, &error);
    }
    valid = valid && take_operands(options, argc - optind, argv + optind, &error);
    if (!valid)
        *status = cli_usage_error("%s", error.message);
    return valid;
}
