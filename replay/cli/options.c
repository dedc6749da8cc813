#include "replay/cli/options.h"

#include "assert_close/dtype.h"
#include "common/base/cli.h"

enum {
    RECORD = 1 << COMMAND_RECORD,
    RUN = 1 << COMMAND_RUN,
    SHOW = 1 << COMMAND_SHOW,
    EXPORT = 1 << COMMAND_EXPORT
};
enum { MOST_RUNS = 1000000 };

static const struct option_row rows[] = {
    HEADING("Options"),
    {"kernel", 0, "PCRE", "count only the kernels that match, and save the first launch of those", RECORD,
     SETS(kernel)},
    {"launch", 0, "N",
     "save the Nth launch; N-M or N- saves each into a folder; `faulting` copies before every launch of "
     "--kernel, and needs one run",
     RECORD, SETS(launch), .choices = {NAMES("faulting"), .is_open = true}},
    {"fences", 0, "WHEN",
     "leave nothing mapped after each allocation, so that a small overrun faults: auto (in another run, if "
     "the first has no fault), always or never",
     RECORD, SETS(fences),
     .choices = {NAMES([FENCES_IF_NO_FAULT] = "auto", [FENCES_ALWAYS] = "always", [FENCES_NEVER] = "never")}},
    {"output", 'o', "PATH", "the bundle (default: launch.kerf), or the folder (default: launches)", RECORD,
     SETS(output)},

    {"with", 0, "FILE", "use edited code: a .cu, .ptx or .cubin file", RUN, SETS(with)},
    {"apart", 0, NULL, "give each buffer an allocation of its own, as under compute-sanitizer", RUN,
     SETS(apart)},
    {"runs", 0, "N", "time up to N runs (default: 11, and 1 under a sanitizer or a profiler)", RUN,
     SETS(runs), .min = 1, .max = MOST_RUNS},
    {"dtype", 0, "TYPE", "the type of the outputs (default: a guess from their values)", RUN, SETS(dtype),
     .choices = {.list = dtype_list_names, .is_open = true}},
    {"rtol", 0, "R", "how far outputs may differ (default: PyTorch's for the type)", RUN, SETS(rtol)},
    {"atol", 0, "A", "the same, as an absolute amount", RUN, SETS(atol)},
    {"json", 0, "PATH", "the verdict as JSON; - is stdout", RUN, SETS(json)},

    {"code", 0, "FORM", "give its $CHOICES instead", SHOW, SETS(form),
     .choices = {code_form_names, CODE_FORMS}},
    {"output", 'o', "PATH", "write that code to a file", SHOW, SETS(output)},

    {"code", 0, "FORM", "with the code as $CHOICES (default: the first that it holds)", EXPORT, SETS(form),
     .choices = {code_form_names, CODE_FORMS}},
    {"output", 'o', "PATH", "the program (default: BUNDLE with the extension .cu)", EXPORT, SETS(output)},
    {0},
};

static const struct command_row commands[] = {
    {.summary = "save a kernel launch of an unmodified program, and run it again by itself",
     .usage = "record [options] -- PROGRAM...\nrun|show|export BUNDLE [options]",
     .about = "Saves one kernel launch of an unmodified program as a bundle, and runs it again by itself. A "
              "bundle holds the launch's code, its arguments, and the memory that those reach. That is the "
              "program's data.",
     .statuses = "0 done, 1 the replay does not match the recording, 2 bad usage or input, 3 the replay "
                 "faults as recorded. record exits with the status of PROGRAM.",
     .examples =
         "kerf-replay record -- python train.py\ncompute-sanitizer kerf-replay run launch.kerf\n"
         "kerf-replay show launch.kerf --code source -o fix.cu\nkerf-replay run launch.kerf --with fix.cu"},
    [COMMAND_RECORD] =
        {"record", "save the first launch that faults, or any other", "record [options] -- PROGRAM...",
         "Saves the first launch that faults. PROGRAM runs once to find it, and again, silently, to copy it.",
         "that of PROGRAM, or 2 for bad usage or trouble.",
         "kerf-replay record -- python train.py\n"
         "kerf-replay record --kernel softmax --launch 20 -o softmax.kerf -- python train.py",
         .runs_operands = true},
    [COMMAND_RUN] =
        {"run", "replay a launch, check its outputs and time it", "run BUNDLE [options]",
         "Replays the launch, compares its outputs with the recorded ones, and times it.",
         "0 it matches the recording, 1 it does not, 2 bad usage or input, 3 it faults as recorded.",
         "compute-sanitizer kerf-replay run launch.kerf\nkerf-replay run launch.kerf --with fix.cu"},
    [COMMAND_SHOW] = {"show", "describe a bundle, or give its code", "show BUNDLE [options]",
                      "Describes the bundle. It needs no GPU.", "0 shown, 2 bad usage or input.",
                      "kerf-replay show launch.kerf\nkerf-replay show launch.kerf --code source -o fix.cu"},
    [COMMAND_EXPORT] =
        {"export", "write a launch as a program that needs only nvcc", "export BUNDLE [options]",
         "Writes a .cu program that needs only nvcc, with large data in a file beside it. It needs no GPU.",
         "0 written, 2 bad usage or input.", "kerf-replay export launch.kerf -o repro.cu"},
    {0},
};

static const struct variable_row environment[] = {{"KERF_CUPTI", "the CUPTI library to use"}, {0}};

static const struct program_table table = {
    "kerf-replay", commands, rows, environment, .manual = "kerf-replay.md", .needs_command = true,
};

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
    struct command_line line;
    int status = options_read(&table, options, argc, argv, &line);
    options->command = line.command;
    return status == OPTIONS_READY ? take_operands(options, line.operand_count, line.operands) : status;
}
