#include "kernels/cli/options.h"

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

enum {
    CHECK = 1 << COMMAND_CHECK,
    BENCH = 1 << COMMAND_BENCH,
    TRAITS = 1 << COMMAND_TRAITS,
    EMIT = 1 << COMMAND_EMIT,
    PRECOMPILE = 1 << COMMAND_PRECOMPILE,
    TRACE = 1 << COMMAND_TRACE,
    REPRO = 1 << COMMAND_REPRO,
    RUNNERS = CHECK | BENCH,
    WITH_TABLES = RUNNERS | PRECOMPILE | TRAITS,
    WITH_CASES = WITH_TABLES | EMIT,
    WITH_WORDS = EMIT | TRAITS | PRECOMPILE,
};

enum { DEFAULT_TIMEOUT = 10, DEFAULT_MAX_FAULTS = 4, DEFAULT_EXPLAINED = 3, LARGEST_COUNT = 100000 };

static bool set_device(void *options, const char *value, struct error *error) {
    (void)error;
    ((struct options *)options)->subject.on_cpu = str_equal(value, "cpu");
    return true;
}

static bool save_nothing(void *options, const char *value, struct error *error) {
    (void)value, (void)error;
    ((struct options *)options)->suite.save_dir = NULL;
    return true;
}

#define COUNT(member) SETS(member), .min = 1, .max = LARGEST_COUNT
#define CONVENTION(which)                                                                                    \
    SETS(conventions[which]), .choices = {convention_choices[which], MAX_CONVENTION_CHOICES}

static const struct option_row rows[] = {
    HEADING("Which cases"),
    {"case", 'c', "WORDS", "a case, as in \"dim=64 seq={63|64} causal\"; repeatable", WITH_CASES,
     SETS(selection.lines)},
    {"dtype", 0, "TYPE", "$CHOICES; the same as the word dtype=", WITH_WORDS, SETS(selection.dtype),
     .choices = {NAMES("fp16", "bf16", "fp8"), .is_open = true}},
    {"head-dim", 0, "N", "the same as the word dim=", WITH_WORDS, SETS(selection.head_dim)},
    {"causal", 0, NULL, "the same as the word causal", WITH_WORDS, SETS(selection.causal)},
    {"filter", 0, "PCRE", "keep the cases whose \"TABLE: WORDS\" matches; repeatable", WITH_TABLES,
     SETS(selection.filters)},
    {"exclude", 0, "PCRE", "drop those that match; repeatable", WITH_TABLES, SETS(selection.excludes)},
    {"sample", 0, "N", "keep N cases, evenly spread", WITH_TABLES, COUNT(selection.sample)},
    {"with", 0, "WORDS", "defaults for every case, as in dtype=fp16", RUNNERS, SETS(selection.with)},
    {"list", 0, NULL, "print the cases and stop", RUNNERS, SETS(selection.list)},
    {"keys", 0, NULL, "explain the words of a case", WITH_CASES | REPRO, SETS(selection.keys)},

    HEADING("Another kernel, in place of Kerf's"),
    {"python", 0, "MODULE:FUNCTION",
     "a function with flash_attn_func's signature, and its varlen and cache forms", RUNNERS,
     SETS(subject.python)},
    {"adapter", 0, "NAME", "another library: $CHOICES", RUNNERS, SETS(subject.adapter),
     .choices = {NAMES("sdpa:flash", "sdpa:efficient", "sdpa:cudnn", "sdpa:math", "flex", "fa2", "fa3", "fa4",
                       "flashinfer"),
                 .is_open = true}},
    {"library", 0, "FILE", "a shared library with kerf/attention.h's plan and run", RUNNERS,
     SETS(subject.library)},
    {"device", 0, "KIND", "where it runs: $CHOICES (default: cuda)", RUNNERS,
     .choices = {NAMES("cuda", "cpu")}, .parse = set_device},
    {"causal-corner", 0, "CORNER", "of its masks: $CHOICES (default: the first)", RUNNERS,
     CONVENTION(CONVENTION_CAUSAL_CORNER)},
    {"layout", 0, "AXES", "of its tensors: $CHOICES (default: the first)", RUNNERS,
     CONVENTION(CONVENTION_LAYOUT)},
    {"lse", 0, "KIND", "the LSE to check: $CHOICES (default: the first)", RUNNERS,
     CONVENTION(CONVENTION_LSE)},
    {"empty-lse", 0, "VALUE", "of a row that sees no key: $CHOICES (default: the first)", RUNNERS,
     CONVENTION(CONVENTION_EMPTY_LSE)},
    {"skip-errors", 0, "PCRE", "its errors that only mean \"not offered\"", RUNNERS,
     SETS(subject.skipped_errors)},

    HEADING("How to run"),
    {"tuning", 't', "TEXT", "choices to force, as in kernel=portable,tile_k=64; repeat it to try several",
     WITH_CASES | REPRO, SETS(suite.tunings)},
    {"arch", 0, "ARCH", "as in sm_90a (default: this machine's GPU)", WITH_WORDS | REPRO, SETS(arch),
     .choices = {NAMES("sm_80", "sm_86", "sm_87", "sm_89", "sm_90a", "sm_100", "sm_103", "sm_120", "sm_121"),
                 .is_open = true}},
    {"repeats", 0, "N", "timed runs (default: 7 to 41); 1 is a single launch", BENCH, COUNT(suite.repeats)},
    {"tune", 0, NULL, "search for each case's fastest tuning", BENCH, SETS(tune)},
    {"jobs", 'j', "N", "cores for compiling and the reference (default: all)", WITH_TABLES | REPRO,
     COUNT(suite.threads)},
    {"timeout", 0, "SECONDS", "a case has hung after this long (default: 10)", RUNNERS | REPRO,
     SETS(suite.timeout), .min = 0.1},
    {"max-faults", 0, "N", "stop after N faults or hangs (default: 4, for Kerf only)", RUNNERS,
     COUNT(suite.max_faults)},
    {"max-failures", 0, "N", "stop after N failures of any kind", RUNNERS, COUNT(suite.max_failures)},
    {"explain", 0, "N",
     "shrink up to N failures, explain each and write it as a pytest file (default: 3; for Kerf, 0)", CHECK,
     SETS(explain), .max = LARGEST_COUNT},
    {"in-process", 0, NULL, "for compute-sanitizer and ncu: no child process, and buffers of the exact size",
     RUNNERS, SETS(suite.in_process)},
    {"no-shrink", 0, NULL, "write the case as it is, which needs no GPU", REPRO, SETS(no_shrink)},

    HEADING("Output"),
    {"save", 0, "DIR", "for failures' tensors and tests (default: kerf-failures)", CHECK,
     SETS(suite.save_dir)},
    {"no-save", 0, NULL, "save neither", CHECK, .parse = save_nothing},
    {"output", 'o', "PATH", "where to write the .cu file", EMIT | REPRO, SETS(output)},
    {"json", 0, "PATH", "write the results as JSON; - is stdout", RUNNERS | TRAITS | TRACE, SETS(json)},
    {"junit", 0, "PATH", "write the results as JUnit XML", CHECK, SETS(junit)},
    {"verbose", 'v', NULL, "leave nothing out", WITH_TABLES | REPRO, SETS(suite.verbose)},
    {0},
};

static const struct variable_row environment[] = {
    {"FA_LOG_LEVEL", "from 0 to 3: silent, the host's choices, a line from each block, scheduler traces"},
    {"KERF_CACHE_DIR", "the kernel cache (default: ~/.cache/kerf)"},
    {"KERF_PYTHON", "the interpreter for --python and --adapter (default: python3)"},
    {"KERF_DEVICE_SOURCE", "a copy of kernels/device to compile in place of the built-in one"},
    {"CUDA_VISIBLE_DEVICES", "the first GPU that it leaves is used"},
    {0},
};

static const struct program_table table = {
    "kerf-attn",
    attn_commands,
    rows,
    environment,
    .manual = "kerf-attn.md and other-kernels.md",
    .first_options =
        " case dtype head-dim causal tuning filter exclude sample list keys arch repeats tune jobs timeout "
        "max-faults in-process save no-save no-shrink output json junit verbose help ",
    .needs_command = true,
};

static const char *folder_of(enum command command) {
    return command == COMMAND_BENCH ? "bench" : command == COMMAND_TRAITS ? "traits" : "check";
}

static bool apply_filters(case_list *cases, const struct strlist *patterns, bool keep, struct error *error) {
    for (size_t i = 0; i < patterns->len; i++) {
        struct regex *pattern = regex_compile(patterns->items[i], error);
        if (!pattern)
            return false;
        case_list_filter(cases, pattern, keep);
        regex_free(pattern);
    }
    return true;
}

static bool add_lines(enum command command, struct selection *selection, case_list *cases,
                      struct error *error) {
    // Where only the kernel matters, a case that names no size stands for a large problem.
    const char *sizes = WITH_WORDS >> command & 1 ? "batch=4 heads=16 seq=4096" : "";
    struct strbuf words = {0}; // for every line
    if (selection->dtype)
        strbuf_addf(&words, " dtype=%s", selection->dtype);
    if (selection->head_dim)
        strbuf_addf(&words, " dim=%s", selection->head_dim);
    if (selection->causal)
        strbuf_add_str(&words, " causal");
    if (!selection->lines.len && (words.len || command == COMMAND_EMIT))
        strlist_add(&selection->lines, "");
    bool ok = true;
    for (size_t i = 0; ok && i < selection->lines.len; i++) {
        const char *given = selection->lines.items[i];
        bool sized = strstr(given, "seq") || strstr(given, "lens") || strstr(given, "heads");
        char *line = xformat("%s %s%s", sized ? "" : sizes, given, strbuf_text(&words));
        ok = case_list_add_line(cases, line, error);
        free(line);
    }
    strbuf_release(&words);
    return ok;
}

static bool select_cases(struct options *options, struct error *error) {
    enum command command = options->command;
    struct selection *selection = &options->selection;
    case_list *cases = &options->suite.cases;
    const char *folder = folder_of(command);
    if (command == COMMAND_EMIT && options->operand_count)
        return error_set(error, "unexpected argument '%s'", options->operands[0]);
    for (int i = 0; i < options->operand_count; i++)
        if (!case_list_add_table(cases, folder, options->operands[i], error))
            return false;
    if (!add_lines(command, selection, cases, error))
        return false;
    if (!options->operand_count && !selection->lines.len && !case_list_add_table(cases, folder, NULL, error))
        return false;
    if (selection->with && !case_list_prefix(cases, selection->with, error))
        return error_prefix(error, "--with");
    if (!apply_filters(cases, &selection->filters, true, error) ||
        !apply_filters(cases, &selection->excludes, false, error))
        return false;
    if (selection->sample)
        case_list_sample(cases, selection->sample);
    return cases->len || error_set(error, "no case is selected");
}

// A table or a log may be a file.
static bool claim_files(const struct options *options, struct error *error) {
    for (int i = 0; i < options->operand_count; i++)
        if (!claim_input(options->operands[i], error))
            return false;
    return claim_input(options->subject.library, error) && claim_output(options->json, "--json", error) &&
           claim_output(options->junit, "--junit", error) && claim_output(options->output, "--output", error);
}

// Also fills in the defaults that depend on whose kernel is tested.
static bool settle_subject(struct options *options, struct error *error) {
    const struct subject_choice *subject = &options->subject;
    struct suite *suite = &options->suite;
    int count = !!subject->python + !!subject->adapter + !!subject->library;
    bool is_described = subject->on_cpu || subject->skipped_errors;
    for (int i = 0; i < CONVENTIONS; i++) {
        if (options->conventions[i] &&
            !conventions_set(&suite->conventions, convention_name(i), options->conventions[i], error))
            return false;
        is_described |= suite->conventions.is_given[i];
    }
    if (count > 1)
        return error_set(error, "give one of --python, --adapter and --library");
    if (!count && is_described)
        return error_set(
            error, "--device cpu, --skip-errors and the conventions need --python, --adapter or --library");
    if (count && options->tune)
        return error_set(error, "--tune is for Kerf's own kernels");
    if (count && !subject->library && (suite->tunings.len || suite->in_process))
        return error_set(error, "--tuning and --in-process are not for a Python function");
    suite->spares_faulty_kernels = !count;
    if (!count && !suite->max_faults)
        suite->max_faults = DEFAULT_MAX_FAULTS;
    if (options->explain < 0)
        options->explain = count && !suite->in_process ? DEFAULT_EXPLAINED : 0;
    return true;
}

int options_parse(struct options *options, int argc, char **argv) {
    *options =
        (struct options){.suite = {.timeout = DEFAULT_TIMEOUT, .save_dir = "kerf-failures"}, .explain = -1};
    struct command_line line;
    int status = options_read(&table, options, argc, argv, &line);
    if (status != OPTIONS_READY)
        return status;
    if (options->selection.keys) {
        case_print_keys(stdout);
        return EXIT_SUCCESS;
    }
    options->command = line.command;
    options->operands = line.operands;
    options->operand_count = line.operand_count;
    if (line.command != COMMAND_CHECK)
        options->suite.save_dir = NULL;
    options->suite.quiet = output_is_stdout(options->json) || output_is_stdout(options->junit);
    struct error error;
    if (!settle_subject(options, &error))
        return cli_usage_error("%s", error.message);
    if (!claim_files(options, &error) || (WITH_CASES >> line.command & 1 && !select_cases(options, &error)))
        return cli_error("%s", error.message);
    for (size_t i = 0; options->selection.list && i < options->suite.cases.len; i++)
        safe_printf(stdout, "%s\n", options->suite.cases.items[i].text);
    return options->selection.list ? EXIT_SUCCESS : OPTIONS_READY;
}

void options_release(struct options *options) {
    strlist_release(&options->selection.lines);
    strlist_release(&options->selection.filters);
    strlist_release(&options->selection.excludes);
    suite_release(&options->suite);
}
