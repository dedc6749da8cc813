#include "kernels/cli/options.h"

#include <getopt.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

enum option_id {
    OPTION_CASE = 'c',
    OPTION_TUNING = 't',
    OPTION_JOBS = 'j',
    OPTION_OUTPUT = 'o',
    OPTION_VERBOSE = 'v',
    OPTION_HELP = 'h',
    OPTION_FILTER = 256,
    OPTION_EXCLUDE,
    OPTION_SAMPLE,
    OPTION_LIST,
    OPTION_KEYS,
    OPTION_ARCH,
    OPTION_REPEATS,
    OPTION_TUNE,
    OPTION_TIMEOUT,
    OPTION_MAX_FAULTS,
    OPTION_IN_PROCESS,
    OPTION_SAVE,
    OPTION_NO_SAVE,
    OPTION_NO_SHRINK,
    OPTION_JSON,
    OPTION_JUNIT,
    OPTION_DTYPE,
    OPTION_HEAD_DIM,
    OPTION_CAUSAL,
    OPTION_WITH,
    OPTION_PYTHON,
    OPTION_ADAPTER,
    OPTION_LIBRARY,
    OPTION_DEVICE,
    OPTION_SKIP_ERRORS,
    OPTION_MAX_FAILURES,
    OPTION_EXPLAIN,
    OPTION_CONVENTION, // the first of CONVENTIONS
};

enum {
    RUNNERS = FOR_CHECK | FOR_BENCH,
    WITH_TABLES = RUNNERS | FOR_PRECOMPILE | FOR_TRAITS,
    WITH_CASES = WITH_TABLES | FOR_EMIT,
    WITH_WORDS = FOR_EMIT | FOR_TRAITS | FOR_PRECOMPILE,
    DEFAULT_TIMEOUT = 10,
    DEFAULT_MAX_FAULTS = 4,
    DEFAULT_EXPLAINED = 3,
};

static const struct option_row {
    const char *name, *value;
    int id;
    int commands;
    const char *help;
} rows[] = {
    {"case", "WORDS", OPTION_CASE, WITH_CASES, "a case, as in \"dim=64 seq={63|64} causal\"; repeatable"},
    {"dtype", "TYPE", OPTION_DTYPE, WITH_WORDS, "fp16, bf16 or fp8; the same as the word dtype="},
    {"head-dim", "N", OPTION_HEAD_DIM, WITH_WORDS, "the same as the word dim="},
    {"causal", NULL, OPTION_CAUSAL, WITH_WORDS, "the same as the word causal"},
    {"tuning", "TEXT", OPTION_TUNING, WITH_CASES | FOR_REPRO, "choices to force; repeat it to try several"},
    {"filter", "PCRE", OPTION_FILTER, WITH_TABLES,
     "keep the cases whose \"TABLE: WORDS\" matches; repeatable"},
    {"exclude", "PCRE", OPTION_EXCLUDE, WITH_TABLES, "drop those that match; repeatable"},
    {"sample", "N", OPTION_SAMPLE, WITH_TABLES, "keep N cases, evenly spread"},
    {"with", "WORDS", OPTION_WITH, RUNNERS, "defaults for every case, as in dtype=fp16"},
    {"python", "MODULE:F", OPTION_PYTHON, RUNNERS, "test a function like flash_attn_func in place of Kerf"},
    {"adapter", "NAME", OPTION_ADAPTER, RUNNERS,
     "or sdpa:{flash,efficient,cudnn,math}, flex, fa2, fa3, fa4, flashinfer"},
    {"library", "FILE", OPTION_LIBRARY, RUNNERS, "or a shared library with kerf/attention.h's plan and run"},
    {"device", "KIND", OPTION_DEVICE, RUNNERS, "where that runs: cuda (the default) or cpu"},
    {"causal-corner", "C", OPTION_CONVENTION + CONVENTION_CAUSAL_CORNER, RUNNERS,
     "of its masks: bottom-right (the default) or top-left"},
    {"layout", "AXES", OPTION_CONVENTION + CONVENTION_LAYOUT, RUNNERS,
     "of its tensors: bshd (the default) or bhsd"},
    {"lse", "KIND", OPTION_CONVENTION + CONVENTION_LSE, RUNNERS,
     "its LSE: natural (the default), log2, or none to check"},
    {"empty-lse", "V", OPTION_CONVENTION + CONVENTION_EMPTY_LSE, RUNNERS,
     "of a row that sees no key: -inf (the default), inf, 0 or any"},
    {"skip-errors", "PCRE", OPTION_SKIP_ERRORS, RUNNERS, "its errors that only mean \"not offered\""},
    {"list", NULL, OPTION_LIST, RUNNERS, "print the cases and stop"},
    {"keys", NULL, OPTION_KEYS, WITH_CASES | FOR_REPRO, "explain the words of a case"},
    {"arch", "ARCH", OPTION_ARCH, WITH_WORDS | FOR_REPRO, "as in sm_90a (default: this machine's GPU)"},
    {"repeats", "N", OPTION_REPEATS, FOR_BENCH, "timed runs (default: 7 to 41); 1 is a single launch"},
    {"tune", NULL, OPTION_TUNE, FOR_BENCH, "search for each case's fastest tuning"},
    {"jobs", "N", OPTION_JOBS, WITH_TABLES | FOR_REPRO,
     "cores for compiling and the reference (default: all)"},
    {"timeout", "S", OPTION_TIMEOUT, RUNNERS | FOR_REPRO, "a case has hung after this long (default: 10)"},
    {"max-faults", "N", OPTION_MAX_FAULTS, RUNNERS,
     "stop after N faults or hangs (default: 4, for Kerf only)"},
    {"max-failures", "N", OPTION_MAX_FAILURES, RUNNERS, "stop after N failures of any kind"},
    {"explain", "N", OPTION_EXPLAIN, FOR_CHECK,
     "shrink and explain up to N failures (default: 3; for Kerf, 0)"},
    {"in-process", NULL, OPTION_IN_PROCESS, RUNNERS,
     "for compute-sanitizer and ncu: no child, exact buffers"},
    {"save", "DIR", OPTION_SAVE, FOR_CHECK, "for failures' tensors and tests (default: kerf-failures)"},
    {"no-save", NULL, OPTION_NO_SAVE, FOR_CHECK, "save neither"},
    {"no-shrink", NULL, OPTION_NO_SHRINK, FOR_REPRO, "write the case as it is, which needs no GPU"},
    {"output", "PATH", OPTION_OUTPUT, FOR_EMIT | FOR_REPRO, "where to write the .cu file"},
    {"json", "PATH", OPTION_JSON, RUNNERS | FOR_TRAITS | FOR_TRACE, "write the results as JSON; - is stdout"},
    {"junit", "PATH", OPTION_JUNIT, FOR_CHECK, "write the results as JUnit XML"},
    {"verbose", NULL, OPTION_VERBOSE, WITH_TABLES | FOR_REPRO, "leave nothing out"},
    {"help", NULL, OPTION_HELP, ~0, "show this help"},
};

// What can be applied only once all the options are known.
struct selection {
    struct strlist lines, filters, excludes;
    struct strbuf words; // for every line
    const char *with;
    int sample;
    bool list;
};

static bool has_letter(const struct option_row *row) {
    return row->id < OPTION_FILTER;
}

static const char *folder_of(enum command command) {
    return command == FOR_BENCH ? "bench" : command == FOR_TRAITS ? "traits" : "check";
}

static void print_help(const struct usage *usage) {
    printf("Usage: kerf-attn %s\n\nOptions:\n", usage->synopsis);
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!(row->commands & usage->command))
            continue;
        int width = has_letter(row) ? printf("  -%c, ", row->id) : printf("      ");
        width += printf("--%s %s", row->name, row->value ? row->value : "");
        printf("%*s%s\n", 26 - width, "", row->help);
    }
    if (usage->command & WITH_TABLES) {
        struct strbuf names = {0};
        add_table_names(folder_of(usage->command), &names);
        printf("\nA TABLE is a file of cases, or one of: %s.\n"
               "Another command's table goes by a name such as check/decode or bench/decode.\n",
               strbuf_text(&names));
        strbuf_release(&names);
    }
    printf("\nExamples:\n%s", usage->examples);
}

static bool parse_count(const char *option, int least, int *count, struct error *error) {
    enum { LARGEST = 100000 };
    int64_t value;
    if (!cli_parse_int(option, optarg, least, LARGEST, &value, error))
        return false;
    *count = (int)value;
    return true;
}

static bool apply_selecting(enum option_id id, struct selection *selection, struct error *error) {
    if (id == OPTION_CASE)
        strlist_add(&selection->lines, optarg);
    else if (id == OPTION_FILTER)
        strlist_add(&selection->filters, optarg);
    else if (id == OPTION_EXCLUDE)
        strlist_add(&selection->excludes, optarg);
    else if (id == OPTION_DTYPE || id == OPTION_HEAD_DIM)
        strbuf_addf(&selection->words, " %s=%s", id == OPTION_DTYPE ? "dtype" : "dim", optarg);
    else if (id == OPTION_CAUSAL)
        strbuf_add_str(&selection->words, " causal");
    else if (id == OPTION_WITH)
        selection->with = optarg;
    else if (id == OPTION_LIST)
        selection->list = true;
    else if (id == OPTION_SAMPLE)
        return parse_count("--sample", 1, &selection->sample, error);
    return true;
}

static bool apply_subject(int id, struct options *options, struct error *error) {
    struct subject_choice *subject = &options->subject;
    if (id == OPTION_PYTHON)
        subject->python = optarg;
    else if (id == OPTION_ADAPTER)
        subject->adapter = optarg;
    else if (id == OPTION_LIBRARY)
        subject->library = optarg;
    else if (id == OPTION_SKIP_ERRORS)
        subject->skipped_errors = optarg;
    else if (id == OPTION_DEVICE && !str_equal(optarg, "cpu") && !str_equal(optarg, "cuda"))
        return error_set(error, "--device is cuda or cpu, not '%s'", optarg);
    else if (id == OPTION_DEVICE)
        subject->on_cpu = str_equal(optarg, "cpu");
    else if (id >= OPTION_CONVENTION)
        return conventions_set(&options->suite.conventions, convention_name(id - OPTION_CONVENTION), optarg,
                               error);
    return true;
}

static bool apply_setting(enum option_id id, struct options *options, struct error *error) {
    struct suite *suite = &options->suite;
    if (id == OPTION_ARCH)
        options->arch = optarg;
    else if (id == OPTION_JSON)
        options->json = optarg;
    else if (id == OPTION_JUNIT)
        options->junit = optarg;
    else if (id == OPTION_OUTPUT)
        options->output = optarg;
    else if (id == OPTION_SAVE || id == OPTION_NO_SAVE)
        suite->save_dir = id == OPTION_SAVE ? optarg : NULL;
    else if (id == OPTION_TUNING)
        strlist_add(&suite->tunings, optarg);
    else if (id == OPTION_VERBOSE)
        suite->verbose = true;
    else if (id == OPTION_IN_PROCESS)
        suite->in_process = true;
    else if (id == OPTION_TUNE)
        options->tune = true;
    else if (id == OPTION_NO_SHRINK)
        options->no_shrink = true;
    else if (id == OPTION_JOBS)
        return parse_count("--jobs", 1, &suite->threads, error);
    else if (id == OPTION_REPEATS)
        return parse_count("--repeats", 1, &suite->repeats, error);
    else if (id == OPTION_MAX_FAULTS)
        return parse_count("--max-faults", 1, &suite->max_faults, error);
    else if (id == OPTION_MAX_FAILURES)
        return parse_count("--max-failures", 1, &suite->max_failures, error);
    else if (id == OPTION_EXPLAIN)
        return parse_count("--explain", 0, &options->explain, error);
    else if (id == OPTION_TIMEOUT)
        return cli_parse_double("--timeout", optarg, 0.1, &suite->timeout, error);
    return true;
}

static int read_options(const struct usage *usage, int argc, char **argv, struct options *options,
                        struct selection *selection) {
    struct option table[COUNT_OF(rows) + 1] = {0}, *next = table;
    char letters[2 * COUNT_OF(rows) + 2] = ":", *letter = letters + 1;
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!(row->commands & usage->command))
            continue;
        *next++ = (struct option){row->name, row->value ? required_argument : no_argument, NULL, row->id};
        if (has_letter(row))
            letter += sprintf(letter, row->value ? "%c:" : "%c", row->id);
    }
    struct error error;
    for (int id; (id = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (id == '?' || id == ':')
            return cli_option_error(id, argv);
        if (id == OPTION_HELP)
            print_help(usage);
        if (id == OPTION_KEYS)
            case_print_keys(stdout);
        if (id == OPTION_HELP || id == OPTION_KEYS)
            return EXIT_SUCCESS;
        if (!apply_selecting(id, selection, &error) || !apply_subject(id, options, &error) ||
            !apply_setting(id, options, &error))
            return cli_usage_error("%s", error.message);
    }
    options->operands = argv + optind;
    options->operand_count = argc - optind;
    return OPTIONS_READY;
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
    const char *sizes = command & WITH_WORDS ? "batch=4 heads=16 seq=4096" : "";
    if (!selection->lines.len && (selection->words.len || command == FOR_EMIT))
        strlist_add(&selection->lines, "");
    bool ok = true;
    for (size_t i = 0; ok && i < selection->lines.len; i++) {
        const char *given = selection->lines.items[i];
        bool sized = strstr(given, "seq") || strstr(given, "lens") || strstr(given, "heads");
        char *line = xformat("%s %s%s", sized ? "" : sizes, given, strbuf_text(&selection->words));
        ok = case_list_add_line(cases, line, error);
        free(line);
    }
    return ok;
}

static bool select_cases(enum command command, struct selection *selection, struct options *options,
                         struct error *error) {
    case_list *cases = &options->suite.cases;
    const char *folder = folder_of(command);
    if (command == FOR_EMIT && options->operand_count)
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
    for (int i = 0; i < CONVENTIONS; i++)
        is_described |= suite->conventions.is_given[i];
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

int options_parse(const struct usage *usage, int argc, char **argv, struct options *options) {
    *options = (struct options){.suite.timeout = DEFAULT_TIMEOUT, .explain = -1};
    if (usage->command == FOR_CHECK)
        options->suite.save_dir = "kerf-failures";
    struct selection selection = {0};
    struct error error;
    int status = read_options(usage, argc, argv, options, &selection);
    if (status == OPTIONS_READY && !settle_subject(options, &error))
        status = cli_usage_error("%s", error.message);
    if (status == OPTIONS_READY && !claim_files(options, &error))
        status = cli_error("%s", error.message);
    if (status == OPTIONS_READY && (usage->command & WITH_CASES) &&
        !select_cases(usage->command, &selection, options, &error))
        status = cli_error("%s", error.message);
    if (status == OPTIONS_READY && selection.list) {
        for (size_t i = 0; i < options->suite.cases.len; i++)
            safe_printf(stdout, "%s\n", options->suite.cases.items[i].text);
        status = EXIT_SUCCESS;
    }
    options->suite.quiet = output_is_stdout(options->json) || output_is_stdout(options->junit);
    strlist_release(&selection.lines);
    strlist_release(&selection.filters);
    strlist_release(&selection.excludes);
    strbuf_release(&selection.words);
    return status;
}
