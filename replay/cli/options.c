#include "replay/cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/str.h"

static const char help[] =
    "Usage: kerf-replay record [options] -- PROGRAM...\n"
    "       kerf-replay run|show|export BUNDLE [options]\n"
    "\n"
    "Saves one kernel launch of an unmodified program as a bundle, and runs it again by itself.\n"
    "A bundle holds the program's data.\n"
    "\n"
    "record: save the first launch that faults, which takes a second, silent run of PROGRAM\n"
    "      --kernel PCRE    count only the kernels that match, and save the first launch of those\n"
    "      --launch N       save the Nth launch; N-M or N- saves each into a folder;\n"
    "                       `faulting` copies before every launch of --kernel, and needs one run\n"
    "      --fences WHEN    leave nothing mapped after each allocation, so that a small overrun faults:\n"
    "                       auto (in another run, if the first has no fault), always or never\n"
    "  -o, --output PATH    the bundle (default: launch.kerf), or the folder (default: launches)\n"
    "\n"
    "run: replay the launch, compare its outputs with the recorded ones, and time it\n"
    "      --with FILE      use edited code: a .cu, .ptx or .cubin file\n"
    "      --apart          give each buffer an allocation of its own, as under compute-sanitizer\n"
    "      --runs N         time up to N runs (default: 11, and 1 under a sanitizer or a profiler)\n"
    "      --dtype TYPE     the type of the outputs (default: a guess from their values)\n"
    "      --rtol R         how far outputs may differ (default: PyTorch's for the type)\n"
    "      --atol A         the same, as an absolute amount\n"
    "      --json PATH      the verdict as JSON; - is stdout\n"
    "\n"
    "show: describe the bundle; needs no GPU\n"
    "      --code FORM      give its source, ptx or cubin instead\n"
    "  -o, --output PATH    write that code to a file\n"
    "\n"
    "export: write a .cu program that needs only nvcc, with large data in a file beside it\n"
    "      --code FORM      with the code as source, ptx or cubin (default: the first that it holds)\n"
    "  -o, --output PATH    the program (default: BUNDLE with the extension .cu)\n"
    "\n"
    "  -h, --help           this text\n"
    "      --version [--verbose] the version, and which tools were found\n"
    "\n"
    "Examples:\n"
    "  kerf-replay record -- python train.py\n"
    "  kerf-replay record --kernel softmax --launch 20 -o softmax.kerf -- python train.py\n"
    "  compute-sanitizer kerf-replay run launch.kerf\n"
    "  kerf-replay show launch.kerf --code source -o fix.cu\n"
    "  kerf-replay run launch.kerf --with fix.cu\n"
    "\n"
    "Exit status: 0 done, 1 the replay does not match the recording, 2 bad usage or input,\n"
    "3 the replay faults as recorded. record exits with the status of PROGRAM.\n";

static const char *const command_names[] = {
    [COMMAND_RECORD] = "record", [COMMAND_RUN] = "run", [COMMAND_SHOW] = "show", [COMMAND_EXPORT] = "export"};

enum { KERNEL = 256, LAUNCH, FENCES, WITH, APART, RUNS, DTYPE, RTOL, ATOL, JSON, CODE };
enum { MOST_RUNS = 1000000 };

static const struct option long_options[] = {
    {"kernel", required_argument, NULL, KERNEL},
    {"launch", required_argument, NULL, LAUNCH},
    {"fences", required_argument, NULL, FENCES},
    {"with", required_argument, NULL, WITH},
    {"apart", no_argument, NULL, APART},
    {"runs", required_argument, NULL, RUNS},
    {"dtype", required_argument, NULL, DTYPE},
    {"rtol", required_argument, NULL, RTOL},
    {"atol", required_argument, NULL, ATOL},
    {"json", required_argument, NULL, JSON},
    {"code", required_argument, NULL, CODE},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool applies(int option, enum command command) {
    if (option == 'o')
        return command != COMMAND_RUN;
    if (option == CODE)
        return command == COMMAND_SHOW || command == COMMAND_EXPORT;
    return command == (option <= FENCES ? COMMAND_RECORD : COMMAND_RUN);
}

static bool store(struct options *options, int option, const char *value, struct error *error) {
    int64_t runs = 0;
    int form;
    switch (option) {
    case APART:
        return options->apart = true;
    case RTOL:
        return cli_parse_double("--rtol", value, 0, &options->rtol, error);
    case ATOL:
        return cli_parse_double("--atol", value, 0, &options->atol, error);
    case RUNS:
        return cli_parse_int("--runs", value, 1, MOST_RUNS, &runs, error) && (options->runs = (int)runs);
    case CODE:
        form = str_index(code_form_names, CODE_FORMS, value);
        options->form = form;
        return form >= 0 || error_set(error, "--code is source, ptx or cubin, not '%s'", value);
    default:
        *(option == KERNEL   ? &options->kernel
          : option == LAUNCH ? &options->launch
          : option == FENCES ? &options->fences
          : option == WITH   ? &options->with
          : option == DTYPE  ? &options->dtype
          : option == JSON   ? &options->json
                             : &options->output) = value;
        return true;
    }
}

static int take_operands(struct options *options, int count, char **operands) {
    if (options->command == COMMAND_RECORD) {
        options->program = operands;
        return count ? OPTIONS_READY : cli_usage_error("name the program to record, after --");
    }
    if (options->command == COMMAND_SHOW && options->output && options->form == CODE_FORMS)
        return cli_usage_error("show takes --output only with --code");
    options->bundle = operands[0];
    return count == 1 ? OPTIONS_READY : cli_usage_error("name one bundle");
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.form = CODE_FORMS, .rtol = -1, .atol = -1};
    int command = argc > 1 ? str_index(command_names, COUNT_OF(command_names), argv[1]) : -1;
    options->command = command;
    optind = command < 0 ? 1 : 2;
    // What follows a program's name is its own.
    const char *letters = command == COMMAND_RECORD ? "+:ho:" : ":ho:";
    for (int option; (option = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        const struct option *row = long_options;
        struct error error;
        while (row->name && row->val != option)
            row++;
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!row->name)
            return cli_option_error(option, argv);
        if (command >= 0 && !applies(option, command))
            return cli_usage_error("%s takes no --%s", command_names[command], row->name);
        if (!store(options, option, optarg, &error))
            return cli_usage_error("%s", error.message);
    }
    if (command < 0)
        return cli_usage_error("name a command first: record, run, show or export");
    return take_operands(options, argc - optind, argv + optind);
}
