#include "autodd/options.h"

#include "autodd/languages/table.h"
#include "common/base/cli.h"
#include "common/base/parallel.h"
#include "common/base/str.h"

enum { MAX_JOBS = 1024, MAX_SAMPLES = 100000 };

static void list_languages(struct strlist *names) {
    for (size_t i = 0; i < language_count; i++)
        strlist_add(names, languages[i]->name);
}

static bool set_backend(void *options, const char *value, struct error *error) {
    (void)error;
    ((struct options *)options)->failure.fresh_nvrtc = str_equal(value, "subproc");
    return true;
}

// Inside an allocation, srun needs no options.
static bool set_slurm(void *options, const char *value, struct error *error) {
    (void)error;
    ((struct options *)options)->slurm = value;
    return true;
}

static const struct option_row rows[] = {
    HEADING("Which failure to keep (default: the one that the first run shows)"),
    {"err-msg", 0, "TEXT", "the output holds TEXT, whatever the exit status", SETS(failure.err_msg)},
    {"err-regex", 0, "PCRE", "the output matches PCRE, whatever the exit status", SETS(failure.err_regex)},
    {"hang", 0, "SECONDS", "the same step is still running after this much CPU time",
     SETS(failure.hang_seconds), .is_positive = true},
    {"memory", 0, "MB", "the same step takes more memory than this", SETS(failure.memory_mb),
     .is_positive = true},
    {"test", 0, "SCRIPT", "SCRIPT exits with 0 in a folder that holds the file", SETS(test_script)},
    {"run", 0, NULL, "build a program, and judge how it runs", SETS(failure.run)},
    {"sanitizer", 0, "TOOL", "run it under compute-sanitizer's $CHOICES", SETS(failure.sanitizer),
     .choices = {NAMES("memcheck", "racecheck", "initcheck", "synccheck")}},
    {"differs-from", 0, "FLAGS", "the program prints something else than when FLAGS are added",
     SETS(failure.differs_from)},
    {"rtol", 0, "R", "how far those numbers may differ (default: as for float32)",
     SETS(failure.tolerance.rtol)},
    {"atol", 0, "A", "the same, as an absolute amount", SETS(failure.tolerance.atol)},
    {"valid-with", 0, "COMMAND",
     "COMMAND must keep succeeding (default: clang, if it accepts FILE; `true` turns that off)",
     SETS(failure.valid_with)},
    {"no-guards", 0, NULL, "let the result gain undefined behaviour and endless loops",
     SETS(failure.no_guards)},
    {"samples", 0, "N", "measure how often the input fails with N runs", SETS(failure.samples), .min = 1,
     .max = MAX_SAMPLES},
    {"kernel", 0, "PCRE", "with no FILE: look only at these kernels, in one run of PROGRAM", SETS(kernel)},

    HEADING("How to compile"),
    {"project", 'p', "PATH",
     "take the command from compile_commands.json, or the folder that holds it; for several files, build "
     "that CMake tree",
     SETS(project)},
    {"nvrtc", 0, NULL, "compile with NVRTC; the words after -- are its options", SETS(nvrtc)},
    {"backend", 0, "NAME", "for NVRTC: runner (reused workers, the default) or subproc",
     .choices = {NAMES("runner", "subproc")}, .parse = set_backend},
    {"timeout", 0, "SECONDS", "for each test (default: from the first run's time)", SETS(failure.timeout),
     .is_positive = true},
    {"no-shortcuts", 0, NULL, "run the whole command for every test", SETS(failure.no_shortcuts)},

    HEADING("How far to go"),
    {"language", 0, "NAME", "read FILE as $CHOICES (default: by its extension)", SETS(language),
     .choices = {.list = list_languages, .is_open = true}},
    {"standalone", 0, NULL, "also inline and reduce library headers", SETS(standalone)},
    {"to-ptx", 0, NULL, "go on to reduce the PTX of a ptxas failure", SETS(to_ptx)},
    {"keep-flags", 0, NULL, "do not look for flags that the failure does without", SETS(keep_flags)},
    {"no-libclang", 0, NULL, "use only the passes that need no parser", SETS(no_libclang)},
    {"time-limit", 0, "SECONDS", "stop then, and keep the best so far", SETS(time_limit),
     .is_positive = true},
    {"resume", 0, NULL, "go on from where an earlier run stopped", SETS(resume)},
    {"jobs", 'j', "N", "tests at a time (default: the usable cores)", SETS(jobs), .min = 1, .max = MAX_JOBS},
    {"slurm", 0, "'SRUN OPTIONS'",
     "run the tests on a cluster; with --jobs, in as many such jobs as that takes", .parse = set_slurm},

    HEADING("Output"),
    {"output", 'o', "PATH", "the result (default: FILE.min.EXT, or the folder FILE.min)", SETS(output)},
    {"report", 0, "PATH", "a bug report in Markdown", SETS(report)},
    {"json", 0, "PATH", "a summary as JSON; - is stdout", SETS(json)},
    {"quiet", 'q', NULL, "print only errors", SETS(quiet)},
    {"trace", 0, NULL, "print a line for every test", SETS(trace)},
    {0},
};

static const struct command_row overview[] = {
    {.summary = "shrink a program while it keeps failing the same way",
     .usage = "FILE...|DIR [options] [-- NVCC_FLAGS... | -- COMMAND...]\n"
              "BUNDLE [options]\n"
              "[options] -- PROGRAM...",
     .about = "Shrinks CUDA, PTX, Python, LLVM IR, MLIR or text while it fails the same way. FILE is never "
              "changed. Several files, or a folder, are reduced together, and give a folder in which COMMAND "
              "runs. COMMAND names the file by {} or by its own name; the default is nvcc -c, ptxas, python, "
              "llc or mlir-opt.\n\n"
              "With no FILE, records the launch that faults in PROGRAM, as kerf-replay does. That launch, or "
              "BUNDLE's, is shrunk to a program that needs only nvcc.\n\n"
              "Code between the comments 'autodd: freeze-start' and 'autodd: end-freeze' stays as it is.",
     .statuses =
         "0 reduced, 1 the input does not fail as described, 2 bad usage or a missing tool, 130 interrupted.",
     .examples = "autodd buggy.cu -- -std=c++20 -arch=sm_90\n"
                 "autodd buggy.cu --err-msg 'Performance Loss' -- nvcc -arch=sm_90a -cubin {}\n"
                 "autodd src/gemm.cu -p build --standalone --report bug.md\n"
                 "autodd src -- cmake --build build\n"
                 "autodd slow.cu --hang 20\n"
                 "autodd gemm.cu -p build --slurm '-N4 -c16'\n"
                 "autodd wrong.cu --differs-from -G -- -O3 -arch=native\n"
                 "autodd -- python train.py"},
    {0},
};

static const struct variable_row environment[] = {
    {"CUDA_VISIBLE_DEVICES", "the GPUs for --run"},
    {"TMPDIR", "where the tests run"},
    {0},
};

static const struct program_table table = {
    "autodd",
    overview,
    rows,
    environment,
    .details = "autodd runs the command, infers how it fails (the tool, its exit status or signal, and its "
               "message), and removes all that this failure does not need. The output always holds the best "
               "result so far. A CMake build tree that COMMAND builds is copied, and left as it is.",
    .manual = "autodd.md",
    .first_options = " err-msg err-regex hang memory test run sanitizer differs-from rtol atol valid-with "
                     "samples project nvrtc backend timeout no-shortcuts standalone to-ptx keep-flags "
                     "no-libclang time-limit resume jobs output report json quiet trace help ",
    .passes_words_on = true,
    .refuses_empty_text = true,
};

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

static bool check_combinations(const struct options *options, struct error *error) {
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
    if ((failure->tolerance.rtol >= 0 || failure->tolerance.atol >= 0) && !failure->differs_from)
        return error_set(error, "--rtol and --atol need --differs-from");
    return true;
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.failure.tolerance = {-1, -1}};
    for (int i = 1; i < argc; i++)
        strlist_add(&options->arguments, argv[i]);
    struct command_line line;
    int status = options_read(&table, options, argc, argv, &line);
    if (status != OPTIONS_READY)
        return status;
    if (!line.operand_count && (!*line.passed_on || **line.passed_on == '-'))
        return cli_usage_error("name the file to reduce, or a program after --");
    for (char **word = line.passed_on; *word; word++)
        strlist_add(&options->after_dashes, *word);
    for (int i = 0; i < line.operand_count; i++)
        strlist_add(&options->inputs, line.operands[i]);
    options->input = line.operand_count ? line.operands[0] : NULL;
    options->failure.run |= options->failure.differs_from || options->failure.sanitizer;
    options->failure.standalone = options->standalone;
    if (!options->jobs && !options->slurm)
        options->jobs = usable_cores();
    int64_t simulated = 0;
    const char *wanted = getenv("KERF_SIMULATED_JOBS");
    if (wanted && !str_to_int(wanted, 1, MAX_JOBS, &simulated))
        return cli_usage_error("KERF_SIMULATED_JOBS is a number from 1 to %d", MAX_JOBS);
    options->simulated_jobs = (int)simulated;
    int64_t seconds = 0;
    if ((wanted = getenv("KERF_SIMULATED_SECONDS")) && !str_to_int(wanted, 0, INT32_MAX, &seconds))
        return cli_usage_error("KERF_SIMULATED_SECONDS is a whole number of seconds");
    options->simulated_seconds = (int)seconds;
    options->simulated_records = getenv("KERF_SIMULATED_RECORDS");
    options->jobs = simulated ? 1 : options->jobs; // that one really runs their tests
    struct error error;
    return check_combinations(options, &error) ? OPTIONS_READY : cli_usage_error("%s", error.message);
}

void options_release(struct options *options) {
    strlist_release(&options->arguments);
    strlist_release(&options->inputs);
    strlist_release(&options->after_dashes);
}
