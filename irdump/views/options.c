#include "irdump/views/options.h"

#include <getopt.h>
#include <stddef.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/analysis/cards.h"
#include "irdump/analysis/findings.h"
#include "irdump/built/recognize.h"
#include "irdump/text/scan.h"

const char *const command_names[COMMAND_COUNT] = {"dump",  "show", "passes", "diff",
                                                  "stats", "html", "list",   "loops"};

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

static bool set_stage(struct options *options, char *value, struct error *error) {
    options->stage = str_index(artifact_names, STAGE_COUNT, value);
    return options->stage != UNSET || error_set(error,
                                                "'%s' is not a stage: choose ii, host, templates, device, "
                                                "nvvm, mir, ptx or sass, or Triton's ttir, ttgir or llir",
                                                value);
}

static bool set_output(struct options *options, char *value, struct error *error) {
    *(options->command == COMMAND_HTML ? &options->page_path : &options->dump_dir) = value;
    return *value || error_set(error, "--output needs a path");
}

static bool set_archs(struct options *options, char *value, struct error *error) {
    for (char *arch; (arch = strsep(&value, ","));) {
        const char *number = char_is_digit(*arch) ? arch : skip_prefix(arch, "sm_");
        if (!number)
            number = skip_prefix(arch, "compute_");
        if (scan_number(number) < 0 || arch[word_length(arch)])
            return error_set(error, "--arch takes names such as sm_90a, not '%s'", arch);
        strlist_add_owned(&options->request.archs, xformat("%s%s", number == arch ? "sm_" : "", arch));
    }
    return true;
}

static bool set_kernel(struct options *options, char *value, struct error *error) {
    regex_free((struct regex *)options->filter.kernel);
    options->kernel_pattern = value;
    options->filter.kernel = regex_compile(value, error);
    return options->filter.kernel || error_prefix(error, "--kernel");
}

static bool set_module(struct options *options, char *value, struct error *error) {
    regex_free(options->module);
    return (options->module = regex_compile(value, error)) || error_prefix(error, "--module");
}

static bool set_card(struct options *options, char *value, struct error *error) {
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

static bool set_line(struct options *options, char *value, struct error *error) {
    char *colon = strrchr(value, ':');
    if (colon) {
        *colon = '\0';
        while (str_starts_with(value, "./") || str_starts_with(value, "../")) // it is matched as a path's end
            value = skip_past(value, "/");
        options->filter.file = value;
    }
    struct filter *filter = &options->filter;
    return read_range("--line", colon ? colon + 1 : value, 1, &filter->first_line, &filter->last_line, error);
}

static bool set_range(struct options *options, char *value, struct error *error) {
    return read_range("--range", value, 0, &options->first_pass, &options->last_pass, error) &&
           (options->first_pass < options->last_pass ||
            error_set(error, "--range takes two passes: FIRST-LAST"));
}

static bool set_color(struct options *options, char *value, struct error *error) {
    static const char *const choices[] = {"auto", "always", "never"};
    int choice = str_index(choices, COUNT_OF(choices), value);
    options->color = choice == UNSET ? COLOR_AUTO : (enum color_choice)choice;
    return choice != UNSET || error_set(error, "--color takes auto, always or never, not '%s'", value);
}

static bool set_fail_on(struct options *options, char *value, struct error *error) {
    for (char *name; (name = strsep(&value, ","));) {
        int kind = str_index(finding_names, FINDING_COUNT, name);
        if (kind == UNSET && !str_equal(name, "any"))
            return error_set(error, "--fail-on takes spill, local, double, wgmma, printf or any, not '%s'",
                             name);
        options->fail_on |= kind == UNSET ? ~0U : 1U << kind;
    }
    return true;
}

enum value_kind { FLAG, TEXT, NUMBER, PARSED };

#define FIELD(name) .offset = offsetof(struct options, name)

static const struct rule {
    const char *name;
    int commands;
    enum value_kind kind;
    size_t offset;
    int min, max;
    bool (*parse)(struct options *options, char *value, struct error *error);
    char letter;
} rules[] = {
    {"help", EVERY, FLAG, FIELD(help), .letter = 'h'},
    {"output", EVERY & ~DIFF, PARSED, .parse = set_output, .letter = 'o'},
    {"project", EVERY, TEXT, FIELD(request.database), .letter = 'p'},
    {"compile-commands", EVERY, TEXT, FIELD(request.database)},
    {"arch", EVERY, PARSED, .parse = set_archs},
    {"nvrtc", EVERY, FLAG, FIELD(request.nvrtc)},
    {"json", EVERY & ~HTML, TEXT, FIELD(json_path)},
    {"color", EVERY, PARSED, .parse = set_color},
    {"no-pager", EVERY, FLAG, FIELD(no_pager)},
    {"mangled", EVERY, FLAG, FIELD(mangled)},
    {"all", DUMP | HTML, FLAG, FIELD(all)},
    {"kernel", EVERY & ~DUMP, PARSED, .parse = set_kernel, .letter = 'k'},
    {"module", EVERY & ~DUMP & ~PASSES, PARSED, .parse = set_module},
    {"gpu", LIST, PARSED, .parse = set_card},
    {"live", SHOW, FLAG, FIELD(live)},
    {"profile", SHOW | LOOPS | HTML, TEXT, FIELD(profile_path)},
    {"resources", DIFF, FLAG, FIELD(resources)},
    {"line", SHOW | DIFF | PASSES, PARSED, .parse = set_line, .letter = 'l'},
    {"system", SHOW | DIFF | HTML, FLAG, FIELD(filter.system)},
    {"host", SHOW | DIFF, FLAG, FIELD(host)},
    {"raw", SHOW, FLAG, FIELD(raw)},
    {"no-source", SHOW | PASSES, FLAG, FIELD(no_source)},
    {"after", SHOW, TEXT, FIELD(after)},
    {"body", SHOW, TEXT, FIELD(body)},
    {"depth", SHOW, NUMBER, FIELD(depth), 1, INT32_MAX},
    {"stage", DIFF | PASSES | LOOPS, PARSED, .parse = set_stage},
    {"context", DIFF | PASSES, NUMBER, FIELD(context), 0, INT32_MAX, .letter = 'U'},
    {"changed", PASSES, FLAG, FIELD(changed)},
    {"exact", PASSES, FLAG, FIELD(exact)},
    {"at", PASSES, NUMBER, FIELD(at), 0, INT32_MAX},
    {"diff", PASSES, NUMBER, FIELD(diff_at), 1, INT32_MAX},
    {"find", PASSES, TEXT, FIELD(find)},
    {"test", PASSES, TEXT, FIELD(test)},
    {"range", PASSES, PARSED, .parse = set_range},
    {"block-size", STATS | DIFF, NUMBER, FIELD(block_size), 1, 1024},
    {"dynamic-shared", STATS | DIFF, NUMBER, FIELD(dynamic_shared), 0, INT32_MAX},
    {"fail-on", STATS, PARSED, .parse = set_fail_on},
    {"snapshots", HTML, NUMBER, FIELD(snapshots), 0, INT32_MAX},
};

enum { FIRST_RULE_CODE = 256 };

static bool apply(struct options *options, const struct rule *rule, const char *value, struct error *error) {
    void *field = (char *)options + rule->offset;
    if (!(rule->commands >> options->command & 1))
        return error_set(error, "--%s is not an option of `irdump %s`", rule->name,
                         options->command == COMMAND_DUMP ? "FILE" : command_names[options->command]);
    if (rule->kind == PARSED)
        return rule->parse(options, arena_copy(&options->arena, value, strlen(value)), error);
    if (rule->kind == FLAG) {
        *(bool *)field = true;
    } else if (rule->kind == TEXT) {
        *(const char **)field = value;
    } else {
        char name[32];
        int64_t number;
        snprintf(name, sizeof name, "--%s", rule->name);
        if (!cli_parse_int(name, value, rule->min, rule->max, &number, error))
            return false;
        *(int *)field = (int)number;
    }
    return true;
}

static int read_options(struct options *options, int argc, char **argv) {
    struct option table[COUNT_OF(rules) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        table[i] = (struct option){rules[i].name, rules[i].kind != FLAG, NULL,
                                   rules[i].letter ? rules[i].letter : FIRST_RULE_CODE + (int)i};
    for (int code; (code = getopt_long(argc, argv, ":ho:p:k:l:U:", table, NULL)) != -1;) {
        size_t index = 0;
        while (index < COUNT_OF(rules) && table[index].val != code)
            index++;
        struct error error;
        if (index == COUNT_OF(rules))
            return cli_option_error(code, argv);
        if (!apply(options, &rules[index], optarg, &error))
            return cli_usage_error("%s", error.message);
    }
    return 0;
}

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
    if (options->command == COMMAND_PASSES && options->stage != UNSET && options->stage != STAGE_NVVM &&
        options->stage != STAGE_PTX && options->stage != STAGE_SASS)
        return cli_usage_error("snapshots have the stages nvvm, ptx and sass");
    if (options->command == COMMAND_LOOPS && options->stage != UNSET && options->stage != STAGE_PTX &&
        options->stage != STAGE_SASS)
        return cli_usage_error("loops are found in the stages ptx and sass");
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
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].kind == NUMBER)
            *(int *)((char *)options + rules[i].offset) = UNSET;
    options->first_pass = options->last_pass = UNSET;
    int command = argc > 1 ? str_index(command_names, COMMAND_COUNT, argv[1]) : UNSET;
    if (command > COMMAND_DUMP) { // that one goes without saying
        options->command = command;
        argc--, argv++;
    }
    int own_count = 1;
    while (own_count < argc && !str_equal(argv[own_count], "--"))
        own_count++;
    for (int i = own_count + 1; i < argc; i++)
        strlist_add(&options->request.words, argv[i]);
    int status = read_options(options, own_count, argv);
    if (status || options->help)
        return status;
    status = read_operands(options, own_count - optind, argv + optind);
    return status ? status : check_combinations(options);
}

void options_release(struct options *options) {
    regex_free((struct regex *)options->filter.kernel);
    regex_free(options->module);
    strlist_release(&options->program);
    strlist_release(&options->request.words);
    strlist_release(&options->request.archs);
    arena_release(&options->arena);
}
