#include "autodd/options.h"

#include <getopt.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/parallel.h"
#include "common/base/str.h"

static const char help[] =
    "Usage: autodd FILE...|DIR [options] [-- NVCC_FLAGS... | -- COMMAND...]\n"
    "       autodd BUNDLE [options]\n"
    "       autodd [options] -- PROGRAM...\n"
    "\n"
    "Shrinks CUDA, PTX, Python, LLVM IR, MLIR or text while it fails the same way. FILE is never changed.\n"
    "Several files, or a folder, are reduced together, and give a folder in which COMMAND runs.\n"
    "COMMAND names the file by {} or by its own name; the default is nvcc -c, ptxas, python, llc or "
    "mlir-opt.\n"
    "\n"
    "With no FILE, records the launch that faults in PROGRAM, as kerf-replay does, and shrinks that.\n"
    "      --kernel PCRE         look only at these kernels, in one run of PROGRAM\n"
    "\n"
    "Which failure to keep (default: the one that the first run shows):\n"
    "      --err-msg TEXT        the output holds TEXT, whatever the exit status\n"
    "      --err-regex PCRE      the output matches PCRE, whatever the exit status\n"
    "      --hang SECONDS        the same step is still running after this much CPU time\n"
    "      --memory MB           the same step takes more memory than this\n"
    "      --test SCRIPT         SCRIPT exits with 0 in a folder that holds the file\n"
    "      --run                 build a program, and judge how it runs\n"
    "      --sanitizer TOOL      run it under compute-sanitizer's memcheck, racecheck, initcheck or "
    "synccheck\n"
    "      --differs-from FLAGS  the program prints something else than when FLAGS are added\n"
    "      --rtol R, --atol A    how far those numbers may differ (default: as for float32)\n"
    "      --valid-with COMMAND  COMMAND must keep succeeding; by default clang, if it accepts FILE\n"
    "      --no-guards           let the result gain undefined behaviour and endless loops\n"
    "      --samples N           measure how often the input fails with N runs\n"
    "\n"
    "How to compile:\n"
    "  -p, --project PATH        take the command from compile_commands.json, or the folder that holds it;\n"
    "                            for several files, build that CMake tree\n"
    "      --nvrtc               compile with NVRTC; the words after -- are its options\n"
    "      --backend NAME        for NVRTC: runner (reused workers, the default) or subproc\n"
    "      --timeout SECONDS     for each test (default: from the first run's time)\n"
    "      --no-shortcuts        run the whole command for every test\n"
    "\n"
    "How far to go:\n"
    "      --language NAME       read FILE as this language (default: by its extension)\n"
    "      --standalone           also inline and reduce library headers\n"
    "      --to-ptx              go on to reduce the PTX of a ptxas failure\n"
    "      --keep-flags          do not look for flags that the failure does without\n"
    "      --no-libclang         use only the passes that need no parser\n"
    "      --time-limit SECONDS  stop then, and keep the best so far\n"
    "      --resume              go on from where an earlier run stopped\n"
    "  -j, --jobs N              tests at a time (default: the usable cores)\n"
    "\n"
    "Output:\n"
    "  -o, --output PATH         the result (default: FILE.min.EXT, or the folder FILE.min)\n"
    "      --report PATH         a bug report in Markdown\n"
    "      --json PATH           a summary as JSON; - is stdout\n"
    "  -q, --quiet               print only errors\n"
    "      --trace               print a line for every test\n"
    "  -h, --help                this text\n"
    "      --version [--verbose] the version, and which tools were found\n"
    "\n"
    "Examples:\n"
    "  autodd buggy.cu -- -std=c++20 -arch=sm_90\n"
    "  autodd buggy.cu --err-msg 'Performance Loss' -- nvcc -arch=sm_90a -cubin {}\n"
    "  autodd src/gemm.cu -p build --standalone --report bug.md\n"
    "  autodd src -- cmake --build build\n"
    "  autodd slow.cu --hang 20\n"
    "  autodd wrong.cu --differs-from -G -- -O3 -arch=native\n"
    "\n"
    "Code between the comments 'autodd: freeze-start' and 'autodd: end-freeze' stays as it is.\n"
    "Exit status: 0 reduced, 1 the input does not fail as described, 2 bad usage or a missing tool,\n"
    "130 interrupted.\n";

enum { MAX_JOBS = 1024, MAX_SAMPLES = 100000, FIRST_LONG_ONLY = 256 };

// An option and where its value goes. With none of the places, the parser knows it by name.
struct setting {
    const char *name;
    int letter;
    bool *flag;
    const char **text;
    double *number; // positive, unless `zero_too`
    int *count;
    int most;
    bool zero_too;
};

static bool store(const struct setting *setting, const char *value, struct error *error) {
    char name[32];
    snprintf(name, sizeof name, "--%s", setting->name);
    int64_t count = 0;
    if (setting->flag)
        return *setting->flag = true;
    if (setting->text) {
        *setting->text = value;
        return *value || error_set(error, "%s needs a value that is not empty", name);
    }
    if (setting->number)
        return cli_parse_double(name, value, 0, setting->number, error) &&
               (*setting->number > 0 || setting->zero_too || error_set(error, "%s must be above 0", name));
    bool ok = cli_parse_int(name, value, 1, setting->most, &count, error);
    *setting->count = (int)count;
    return ok;
}

static int read_settings(const struct setting *settings, size_t count, int argc, char **argv) {
    struct option *table = xcalloc(count + 1, sizeof *table);
    for (size_t i = 0; i < count; i++)
        table[i] = (struct option){settings[i].name, settings[i].flag ? no_argument : required_argument, NULL,
                                   settings[i].letter ? settings[i].letter : FIRST_LONG_ONLY + (int)i};
    int status = OPTIONS_PARSED;
    for (int found;
         status == OPTIONS_PARSED && (found = getopt_long(argc, argv, ":hj:o:p:q", table, NULL)) != -1;) {
        size_t i = 0;
        while (i < count && table[i].val != found)
            i++;
        struct error error;
        if (i == count)
            status = cli_option_error(found, argv);
        else if (!store(&settings[i], optarg, &error))
            status = cli_usage_error("%s", error.message);
    }
    free(table);
    return status;
}

static bool at_most_one(bool a, const char *first, bool b, const char *second, struct error *error) {
    return !(a && b) || error_set(error, "%s and %s do not go together", first, second);
}

// A list of rivals ends with a NULL name.
struct rival {
    const char *name;
    bool given;
};

static bool at_most_one_of(const struct rival *rivals, struct error *error) {
    for (const struct rival *a = rivals; a->name; a++)
        for (const struct rival *b = a + 1; b->name; b++)
            if (!at_most_one(a->given, a->name, b->given, b->name, error))
                return false;
    return true;
}

static bool check_combinations(const struct options *options, const char *backend, struct error *error) {
    const struct failure_spec *failure = &options->failure;
    bool has_command = options->after_dashes.len && options->after_dashes.items[0][0] != '-';
    const struct rival failures[] = {
        {"--err-msg", failure->err_msg},
        {"--err-regex", failure->err_regex},
        {"--hang", failure->hang_seconds > 0},
        {"--memory", failure->memory_mb > 0},
        {"--differs-from", failure->differs_from},
        {"--test", options->test_script},
        {0},
    };
    const struct rival commands[] = {
        {"--test", options->test_script},
        {"--nvrtc", options->nvrtc},
        {"--project", options->project},
        {"a command after --", has_command},
        {0},
    };
    const struct rival stages[] = {
        {"running the program", failure->run},
        {"--test", options->test_script},
        {"--nvrtc", options->nvrtc},
        {"--to-ptx", options->to_ptx},
        {0},
    };
    if (!at_most_one_of(failures, error) || !at_most_one_of(commands, error) ||
        !at_most_one_of(stages, error) ||
        !at_most_one(options->test_script, "--test", options->after_dashes.len, "flags after --", error) ||
        !at_most_one(failure->sanitizer, "--sanitizer", failure->differs_from, "--differs-from", error))
        return false;
    if (!at_most_one(options->kernel, "--kernel", options->input, "a file to reduce", error))
        return false;
    if (backend && !str_equal(backend, "runner") && !str_equal(backend, "subproc"))
        return error_set(error, "--backend is runner or subproc, not '%s'", backend);
    if ((failure->tolerance.rtol >= 0 || failure->tolerance.atol >= 0) && !failure->differs_from)
        return error_set(error, "--rtol and --atol need --differs-from");
    static const char *const tools[] = {"memcheck", "racecheck", "initcheck", "synccheck"};
    bool known = !failure->sanitizer || str_index(tools, COUNT_OF(tools), failure->sanitizer) >= 0;
    return known || error_set(error, "--sanitizer is memcheck, racecheck, initcheck or synccheck, not '%s'",
                              failure->sanitizer);
}

static int read_options(struct options *options, int argc, char **argv, const char **backend,
                        bool *wants_help) {
    struct failure_spec *failure = &options->failure;
    const struct setting settings[] = {
        {"err-msg", .text = &failure->err_msg},
        {"err-regex", .text = &failure->err_regex},
        {"hang", .number = &failure->hang_seconds},
        {"memory", .number = &failure->memory_mb},
        {"test", .text = &options->test_script},
        {"run", .flag = &failure->run},
        {"sanitizer", .text = &failure->sanitizer},
        {"differs-from", .text = &failure->differs_from},
        {"rtol", .number = &failure->tolerance.rtol, .zero_too = true},
        {"atol", .number = &failure->tolerance.atol, .zero_too = true},
        {"valid-with", .text = &failure->valid_with},
        {"samples", .count = &failure->samples, .most = MAX_SAMPLES},
        {"language", .text = &options->language},
        {"project", 'p', .text = &options->project},
        {"kernel", .text = &options->kernel},
        {"nvrtc", .flag = &options->nvrtc},
        {"backend", .text = backend},
        {"timeout", .number = &failure->timeout},
        {"no-shortcuts", .flag = &failure->no_shortcuts},
        {"no-guards", .flag = &failure->no_guards},
        {"standalone", .flag = &options->standalone},
        {"to-ptx", .flag = &options->to_ptx},
        {"keep-flags", .flag = &options->keep_flags},
        {"no-libclang", .flag = &options->no_libclang},
        {"time-limit", .number = &options->time_limit},
        {"resume", .flag = &options->resume},
        {"jobs", 'j', .count = &options->jobs, .most = MAX_JOBS},
        {"output", 'o', .text = &options->output},
        {"report", .text = &options->report},
        {"json", .text = &options->json},
        {"quiet", 'q', .flag = &options->quiet},
        {"trace", .flag = &options->trace},
        {"help", 'h', .flag = wants_help},
    };
    return read_settings(settings, COUNT_OF(settings), argc, argv);
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.jobs = usable_cores(), .failure.tolerance = {-1, -1}};
    int own = 1;
    while (own < argc && !str_equal(argv[own], "--"))
        own++;
    for (int i = own + 1; i < argc; i++)
        strlist_add(&options->after_dashes, argv[i]);
    const char *backend = NULL;
    bool wants_help = false;
    int status = read_options(options, own, argv, &backend, &wants_help);
    if (status != OPTIONS_PARSED)
        return status;
    if (wants_help) {
        fputs(help, stdout);
        return 0;
    }
    if (optind == own && (!options->after_dashes.len || options->after_dashes.items[0][0] == '-'))
        return cli_usage_error("name the file to reduce, or a program after --");
    for (int i = optind; i < own; i++)
        strlist_add(&options->inputs, argv[i]);
    options->input = optind < own ? argv[optind] : NULL;
    options->failure.run |= options->failure.differs_from || options->failure.sanitizer;
    options->failure.standalone = options->standalone;
    int64_t simulated = 0;
    const char *wanted = getenv("KERF_SIMULATED_JOBS");
    if (wanted && !str_to_int(wanted, 1, MAX_JOBS, &simulated))
        return cli_usage_error("KERF_SIMULATED_JOBS is a number from 1 to %d", MAX_JOBS);
    options->simulated_jobs = (int)simulated;
    options->failure.fresh_nvrtc = backend && str_equal(backend, "subproc");
    struct error error;
    return check_combinations(options, backend, &error) ? OPTIONS_PARSED
                                                        : cli_usage_error("%s", error.message);
}

void options_release(struct options *options) {
    strlist_release(&options->inputs);
    strlist_release(&options->after_dashes);
}
