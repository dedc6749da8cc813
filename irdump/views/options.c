#include "irdump/views/options.h"

#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/analysis/cards.h"
#include "irdump/analysis/findings.h"
#include "irdump/built/recognize.h"
#include "irdump/text/scan.h"
#include "irdump/views/commands.h"

enum {
    DUMP = 1 << COMMAND_DUMP,
    SHOW = 1 << COMMAND_SHOW,
    PASSES = 1 << COMMAND_PASSES,
    DIFF = 1 << COMMAND_DIFF,
    STATS = 1 << COMMAND_STATS,
    HTML = 1 << COMMAND_HTML,
    LIST = 1 << COMMAND_LIST,
    LOOPS = 1 << COMMAND_LOOPS,
    EVERY = (1 << COMMAND_COUNT) - 1,
};

static bool set_stage(void *context, const char *value, struct error *error) {
    struct options *options = context;
    options->stage = str_index(artifact_names, STAGE_COUNT, value);
    return options->stage != UNSET || error_set(error,
                                                "'%s' is not a stage: choose ii, host, templates, device, "
                                                "nvvm, mir, ptx or sass, or Triton's ttir, ttgir or llir",
                                                value);
}

static bool check_output(void *context, const char *value, struct error *error) {
    (void)context;
    return *value || error_set(error, "--output needs a path");
}

// One that can be cut into parts.
static char *copy_of(struct options *options, const char *value) {
    return arena_copy(&options->arena, value, strlen(value));
}

static bool set_archs(void *context, const char *value, struct error *error) {
    struct options *options = context;
    for (char *arch, *rest = copy_of(options, value); (arch = strsep(&rest, ","));) {
        const char *number = char_is_digit(*arch) ? arch : skip_prefix(arch, "sm_");
        if (!number)
            number = skip_prefix(arch, "compute_");
        if (scan_number(number) < 0 || arch[word_length(arch)])
            return error_set(error, "--arch takes names such as sm_90a, not '%s'", arch);
        strlist_add_owned(&options->request.archs, xformat("%s%s", number == arch ? "sm_" : "", arch));
    }
    return true;
}

static bool set_kernel(void *context, const char *value, struct error *error) {
    struct options *options = context;
    regex_free((struct regex *)options->filter.kernel);
    options->kernel_pattern = value;
    options->filter.kernel = regex_compile(value, error);
    return options->filter.kernel || error_prefix(error, "--kernel");
}

static bool set_module(void *context, const char *value, struct error *error) {
    struct options *options = context;
    regex_free(options->module);
    return (options->module = regex_compile(value, error)) || error_prefix(error, "--module");
}

static bool set_card(void *context, const char *value, struct error *error) {
    struct options *options = context;
    return (options->card = card_capability(value)) > 0 ||
           error_set(
               error,
               "--gpu takes a card such as H100, or a compute capability such as 8.6 or sm_86, not '%s'",
               value);
}

// "N" or "N-M".
static bool read_range(const char *option, char *value, int lowest, int *first, int *last,
                       struct error *error) {
    char *dash = *value ? strchr(value + 1, '-') : NULL;
    if (dash)
        *dash = '\0';
    int64_t from, to;
    if (!cli_parse_int(option, value, lowest, INT32_MAX, &from, error) ||
        !cli_parse_int(option, dash ? dash + 1 : value, from, INT32_MAX, &to, error))
        return false;
    *first = (int)from;
    *last = (int)to;
    return true;
}

static bool set_line(void *context, const char *typed, struct error *error) {
    struct options *options = context;
    char *value = copy_of(options, typed), *colon = strrchr(value, ':');
    if (colon) {
        *colon = '\0';
        while (str_starts_with(value, "./") || str_starts_with(value, "../")) // it is matched as a path's end
            value = skip_past(value, "/");
        options->filter.file = value;
    }
    struct filter *filter = &options->filter;
    return read_range("--line", colon ? colon + 1 : value, 1, &filter->first_line, &filter->last_line, error);
}

static bool set_range(void *context, const char *value, struct error *error) {
    struct options *options = context;
    return read_range("--range", copy_of(options, value), 0, &options->first_pass, &options->last_pass,
                      error) &&
           (options->first_pass < options->last_pass ||
            error_set(error, "--range takes two passes: FIRST-LAST"));
}

static bool set_fail_on(void *context, const char *value, struct error *error) {
    struct options *options = context;
    for (char *name, *rest = copy_of(options, value); (name = strsep(&rest, ","));) {
        int kind = str_index(finding_names, FINDING_COUNT, name);
        if (kind == UNSET && !str_equal(name, "any"))
            return error_set(error, "--fail-on takes spill, local, double, wgmma, printf or any, not '%s'",
                             name);
        options->fail_on |= kind == UNSET ? ~0U : 1U << kind;
    }
    return true;
}

static const struct option_row rows[] = {
    HEADING("Options"),
    {"all", 0, NULL, "make the costly stages now, not on first use", DUMP, SETS(all)},
    {"all", 0, NULL, "make every stage, however long that takes", HTML, SETS(all)},
    {"snapshots", 0, "N", "stops on the pass slider, one compile each (default: what fits in about 15 s)",
     HTML, SETS(snapshots)},
    {"gpu", 0, "CARD", "say which kernels this card runs: H100, 8.6 or sm_86", LIST, .parse = set_card},
    {"live", 0, NULL, "sass: the live registers at each instruction", SHOW, SETS(live)},
    {"profile", 0, "FILE", "add the samples and stall reasons of an .ncu-rep", SHOW | LOOPS | HTML,
     SETS(profile_path)},
    {"depth", 0, "N", "templates: levels of the tree", SHOW, SETS(depth), .min = 1},
    {"body", 0, "N|PCRE", "templates: an instantiated body, by its number or name", SHOW, SETS(body)},
    {"after", 0, "NAME", "mir: the state after this pass, not the last", SHOW, SETS(after)},
    {"raw", 0, NULL, "the stage's file as it is", SHOW, SETS(raw)},
    {"changed", 0, NULL, "list only the marked passes", PASSES, SETS(changed)},
    {"exact", 0, NULL, "mark by comparing snapshots, which takes many compiles", PASSES, SETS(exact)},
    {"at", 0, "N", "show snapshot N", PASSES, SETS(at)},
    {"diff", 0, "N", "show what pass N changed", PASSES, SETS(diff_at), .min = 1},
    {"find", 0, "PCRE", "bisect to the pass at which the pattern appears or vanishes", PASSES, SETS(find)},
    {"test", 0, "COMMAND",
     "bisect to the pass at which the shell command starts to fail. In it nvcc obeys the limit, {} and "
     "$IRDUMP_CUBIN are the cubin, $IRDUMP_PTX the PTX and $IRDUMP_LIMIT the limit",
     PASSES, SETS(test)},
    {"range", 0, "A-B", "list or search only between snapshots A and B", PASSES, .parse = set_range},
    {"stage", 0, "STAGE", "of the snapshots: $CHOICES", PASSES, .choices = {NAMES("nvvm", "ptx", "sass")},
     .parse = set_stage},
    {"stage", 0, "STAGE", "any stage (default: sass, or ptx where there is no SASS)", DIFF,
     .choices = {artifact_names, STAGE_COUNT}, .parse = set_stage},
    {"stage", 0, "STAGE", "$CHOICES (default: sass)", LOOPS, .choices = {NAMES("sass", "ptx")},
     .parse = set_stage},
    {"resources", 0, NULL, "check any two inputs as builds are checked", DIFF, SETS(resources)},
    {"fail-on", 0, "LIST", "exit with 1 on a finding of $CHOICES; or of any", STATS,
     .choices = {finding_names, FINDING_COUNT, .is_open = true}, .parse = set_fail_on},
    {"block-size", 0, "N", "threads, for occupancy (default: as launched, the launch bound, or 256)",
     STATS | DIFF, SETS(block_size), .min = 1, .max = 1024},
    {"dynamic-shared", 0, "N", "bytes, for occupancy (default: as launched, or 0)", STATS | DIFF,
     SETS(dynamic_shared)},

    HEADING("Which code"),
    {"kernel", 'k', "PCRE", "only the kernels whose names match, and what they call", EVERY & ~DUMP,
     .parse = set_kernel},
    {"module", 0, "PCRE", "of built code, only the modules whose names match", EVERY & ~DUMP & ~PASSES,
     .parse = set_module},
    {"line", 'l', "[FILE:]N[-M]", "only what these source lines became", SHOW | DIFF | PASSES,
     .parse = set_line},
    {"system", 0, NULL, "also code from system and library headers", SHOW | DIFF | HTML, SETS(filter.system)},
    {"host", 0, NULL, "ii: the host side, not the device side", SHOW | DIFF, SETS(host)},

    HEADING("How to compile"),
    {"project", 'p', "PATH",
     "take the command from compile_commands.json, or its folder; with no input, list, stats, loops and diff "
     "take the whole build",
     SETS(request.database)},
    {"compile-commands", 0, "PATH", "the same as --project", SETS(request.database)},
    {"arch", 0, "LIST", "architectures to compile for, or to pick from a dump: sm_90a,sm_100",
     .parse = set_archs,
     .choices = {NAMES("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_120"),
                 .is_open = true}},
    {"nvrtc", 0, NULL, "compile with NVRTC", SETS(request.nvrtc)},

    HEADING("Output"),
    {"output", 'o', "DIR", "the dump folder (default: INPUT.irdump)", EVERY & ~DIFF & ~HTML, SETS(dump_dir),
     .parse = check_output},
    {"output", 'o', "PATH", "the page (default: INPUT.html)", HTML, SETS(page_path), .parse = check_output},
    {"json", 0, "PATH", "also write the result as JSON; - is stdout", EVERY & ~HTML, SETS(json_path)},
    {"context", 'U', "N", "unchanged lines around a change (default: 3)", DIFF | PASSES, SETS(context)},
    {"no-source", 0, NULL, "leave the source lines out", SHOW | PASSES, SETS(no_source)},
    {"mangled", 0, NULL, "leave names mangled", SETS(mangled)},
    {"no-pager", 0, NULL, "do not page", SETS(no_pager)},
    {0},
};

static const struct variable_row environment[] = {
    {"KERF_NVRTC, KERF_LIBCLANG", "the two libraries to use"},
    {"PAGER", "pages long output (default: less)"},
    {"TMPDIR", "where scratch files go"},
    {0},
};

static const struct program_table table = {
    "irdump",
    irdump_commands,
    rows,
    environment,
    .details = "The commands reuse the dump until an input or the flags change, and add costly stages to it "
               "on first use.",
    .manual = "irdump.md",
    .first_options = " help output project compile-commands arch nvrtc json color no-pager mangled all "
                     "kernel line system host raw no-source after body depth stage context changed exact at "
                     "diff find test range block-size dynamic-shared fail-on snapshots ",
    .passes_words_on = true,
};

// A script names the dump better than its interpreter does.
static void take_program(struct options *options) {
    options->program = options->request.words;
    options->request.words = (struct strlist){0};
    char **words = options->program.items;
    bool is_script = str_starts_with(path_basename(*words), "python") && words[1] && file_exists(words[1]);
    options->inputs[0] = path_basename(words[is_script]);
}

static int read_operands(struct options *options, int count, char **operands) {
    struct error error;
    if (options->command == COMMAND_SHOW) {
        if (count < 1)
            return cli_usage_error("name a stage and a file, as in `irdump show ptx kernel.cu`");
        if (!set_stage(options, *operands, &error))
            return cli_usage_error("%s", error.message);
        count--, operands++;
    }
    int wanted = options->command == COMMAND_DIFF ? 2 : 1;
    const char *first_word = options->request.words.len ? options->request.words.items[0] : "-";
    if (count == wanted - 1 && options->request.database) { // the whole build
        options->inputs[--wanted] = options->request.database;
    } else if (!count && wanted == 1 && *first_word != '-' && !is_compiler_word(first_word)) {
        take_program(options);
        return 0;
    }
    if (count < wanted)
        return cli_usage_error(wanted == 2 ? "name two files or dump folders"
                                           : "name a file or a folder, or a program after --");
    if (count > wanted)
        return cli_usage_error("unexpected '%s'; compiler flags and commands go after --", operands[wanted]);
    memcpy(options->inputs, operands, (size_t)count * sizeof *operands);
    return 0;
}

static int check_combinations(struct options *options) {
    bool is_templates = options->stage == STAGE_TEMPLATES;
    if ((options->body || options->depth != UNSET) && !is_templates)
        return cli_usage_error("--body and --depth are for the templates stage");
    if (is_templates && options->filter.first_line)
        return cli_usage_error(
            "the compiler's trace of templates has no lines; try `irdump show device --line`");
    if (options->after && options->stage != STAGE_MIR)
        return cli_usage_error("--after is for the mir stage; see `irdump passes` for the others");
    if (options->host && options->stage != STAGE_II)
        return cli_usage_error("--host is for the ii stage");
    if (options->raw && (options->filter.kernel || options->filter.first_line || options->json_path))
        return cli_usage_error("--raw prints the whole file, so it takes no --kernel, --line or --json");
    if (!!options->find + !!options->test + (options->at != UNSET) + (options->diff_at != UNSET) +
            (options->exact || options->changed) >
        1)
        return cli_usage_error("choose one of --at, --diff, --find, --test and a list");
    if ((options->live || options->profile_path) &&
        (options->raw || (options->stage != UNSET && options->stage != STAGE_SASS)))
        return cli_usage_error(
            "--live and --profile are for the sass stage; `irdump html` lays a profile over all");
    for (int side = 0; options->command == COMMAND_DIFF && side < 2; side++) {
        enum input_kind kind = input_recognize(options->inputs[side], true);
        options->resources |= kind == INPUT_BUILD || kind == INPUT_BASELINE ||
                              options->inputs[side] == options->request.database;
    }
    if (options->resources && (options->stage != UNSET || options->filter.first_line))
        return cli_usage_error(
            "of builds and saved reports, diff compares resources only; for lines, name two files");
    options->request.defers_host = options->command == COMMAND_HTML || options->command == COMMAND_LIST ||
                                   options->command == COMMAND_LOOPS;
    if (options->host)
        options->stage = ARTIFACT_HOST_II;
    return 0;
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.stage = UNSET};
    options->depth = options->at = options->diff_at = options->first_pass = options->last_pass = UNSET;
    options->context = options->block_size = options->dynamic_shared = options->snapshots = UNSET;
    struct command_line line;
    int status = options_read(&table, options, argc, argv, &line);
    if (status != OPTIONS_READY)
        return status;
    options->command = line.command;
    for (char **word = line.passed_on; *word; word++)
        strlist_add(&options->request.words, *word);
    bool is_bad = read_operands(options, line.operand_count, line.operands) || check_combinations(options);
    return is_bad ? CLI_EXIT_ERROR : OPTIONS_READY;
}

void options_release(struct options *options) {
    regex_free((struct regex *)options->filter.kernel);
    regex_free(options->module);
    strlist_release(&options->program);
    strlist_release(&options->request.words);
    strlist_release(&options->request.archs);
    arena_release(&options->arena);
}
