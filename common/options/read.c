// Reads a command line as its table describes it.
#include <getopt.h>

#include "common/base/cli.h"
#include "common/base/progress.h"
#include "common/base/str.h"
#include "common/options/rows.h"
#include "common/toolchain/version.h"

enum { FIRST_ROW_CODE = 256 };

// The table in getopt_long()'s terms. A long option's code is its index in `rows`, plus FIRST_ROW_CODE.
struct parser {
    const struct program_table *table;
    int command;
    option_rows rows; // the command's own come first
    size_t own_rows;
    VEC(struct option) spellings;
    struct strlist names; // that the spellings point to
    struct strbuf letters;
};

// The first row to claim a spelling keeps it.
static void add_spelling(struct parser *parser, size_t row, size_t length) {
    char *name = xmemdup(parser->rows.items[row]->name, length);
    if (strlist_contains(&parser->names, name)) {
        free(name);
        return;
    }
    strlist_add_owned(&parser->names, name);
    vec_push(&parser->spellings,
             (struct option){name, parser->rows.items[row]->value != NULL, NULL, FIRST_ROW_CODE + (int)row});
}

static void add_row(struct parser *parser, size_t index) {
    const struct option_row *row = parser->rows.items[index];
    if (row->name)
        add_spelling(parser, index, strlen(row->name));
    if (row->letter)
        strbuf_addf(&parser->letters, "%c%s", row->letter, row->value ? ":" : "");
}

static bool was_in_first_release(const struct parser *parser, const struct option_row *row) {
    char word[64];
    return row->name && parser->table->first_options && snprintf(word, sizeof word, " %s ", row->name) > 0 &&
           strstr(parser->table->first_options, word);
}

// Spells out each abbreviation that the first release took, since a newer option may have made it ambiguous.
static void add_first_abbreviations(struct parser *parser, size_t index) {
    const char *name = parser->rows.items[index]->name;
    size_t shared = 0;
    for (size_t i = 0; i < parser->own_rows; i++)
        if (i != index && was_in_first_release(parser, parser->rows.items[i]))
            while (name[shared] && strncmp(name, parser->rows.items[i]->name, shared + 1) == 0)
                shared++;
    for (size_t length = shared + 1; length < strlen(name); length++)
        add_spelling(parser, index, length);
}

static void parser_init(struct parser *parser, const struct program_table *table, int command) {
    *parser = (struct parser){table, command, .rows = rows_of_command(table, command)};
    parser->own_rows = parser->rows.len;
    strbuf_add_str(&parser->letters, table->commands[command].runs_operands ? "+:" : ":");
    for (size_t i = 0; i < parser->own_rows; i++)
        add_row(parser, i);
    for (size_t i = 0; i < parser->own_rows; i++)
        if (was_in_first_release(parser, parser->rows.items[i]))
            add_first_abbreviations(parser, i);
    // The other commands' options, for a better error than "unknown".
    for (const struct option_row *row = table->options; row->help; row++) {
        vec_push(&parser->rows, row);
        add_row(parser, parser->rows.len - 1);
    }
    vec_push(&parser->spellings, (struct option){0});
}

static void parser_release(struct parser *parser) {
    vec_release(&parser->rows);
    vec_release(&parser->spellings);
    strlist_release(&parser->names);
    strbuf_release(&parser->letters);
}

static size_t row_of_code(const struct parser *parser, int code) {
    if (code >= FIRST_ROW_CODE)
        return (size_t)(code - FIRST_ROW_CODE);
    size_t index = 0;
    while (parser->rows.items[index]->letter != code)
        index++;
    return index;
}

// For the '?' or ':' that getopt_long() has just returned.
static int report_bad_option(int code, char *const *argv) {
    const char *word = argv[optind - 1];
    if (code == ':')
        return cli_usage_error("option '%s' needs a value", word);
    int name_length = (int)strcspn(word, "=");
    if (!optopt)
        return cli_usage_error("unknown or ambiguous option '%.*s'", name_length, word);
    if (optopt >= FIRST_ROW_CODE)
        return cli_usage_error("option '%.*s' takes no value", name_length, word);
    return cli_usage_error("unknown option '-%c'", optopt);
}

static int report_stranger(const struct parser *parser, const struct option_row *row) {
    char *title = command_title(parser->table, parser->command);
    bool has_commands = !parser->command && parser->table->commands[1].name;
    cli_usage_error("--%s is not an option of `%s`%s", row->name, title,
                    has_commands ? " without a command" : "");
    free(title);
    return CLI_EXIT_ERROR;
}

static bool find_choice(const struct option_row *row, const char *flag, const char *value, int *index,
                        struct error *error) {
    struct strlist names = choices_list(&row->choices);
    *index = str_index((const char *const *)names.items, (int)names.len, value);
    bool is_allowed = *index >= 0 || !names.len || row->choices.is_open;
    strlist_release(&names);
    if (is_allowed)
        return true;
    char *phrase = choices_expand("$CHOICES", &row->choices);
    error_set(error, "%s is %s, not '%s'", flag, phrase, value);
    free(phrase);
    return false;
}

static bool store_integer(const struct option_row *row, const char *flag, const char *value, void *field,
                          struct error *error) {
    int64_t number, largest = row->type == FIELD_INT ? INT32_MAX : INT64_MAX;
    if (!cli_parse_int(flag, value, (int64_t)row->min, row->max > 0 ? (int64_t)row->max : largest, &number,
                       error))
        return false;
    if (row->type == FIELD_INT)
        *(int *)field = (int)number;
    else
        *(int64_t *)field = number;
    return true;
}

static bool store_real(const struct option_row *row, const char *flag, const char *value, double *field,
                       struct error *error) {
    if (!str_to_double(value, field) || *field < row->min)
        return error_set(error, "%s needs a number of at least %g, not '%s'", flag, row->min, value);
    return *field > 0 || !row->is_positive || error_set(error, "%s must be above 0", flag);
}

static bool store(const struct program_table *table, const struct option_row *row, const char *value,
                  void *options, struct error *error) {
    char flag[64];
    snprintf(flag, sizeof flag, "--%s", row->name);
    void *field = (char *)options + row->offset;
    int choice = 0;
    if (row->value && !find_choice(row, flag, value, &choice, error))
        return false;
    switch (row->type) {
    case FIELD_FLAG:
        return *(bool *)field = true;
    case FIELD_TEXT:
        *(const char **)field = value;
        return *value || !table->refuses_empty_text ||
               error_set(error, "%s needs a value that is not empty", flag);
    case FIELD_LIST:
        strlist_add(field, value);
        return true;
    case FIELD_ENUM:
        *(unsigned *)field = (unsigned)choice;
        return true;
    case FIELD_INT:
    case FIELD_INT64:
        return store_integer(row, flag, value, field, error);
    case FIELD_REAL:
        return store_real(row, flag, value, field, error);
    default:
        return true;
    }
}

static int obey_common(const struct parser *parser, const struct common_options *common) {
    term_choose_color(common->color);
    if (common->no_progress)
        progress_turn_off();
    if (common->help)
        help_print(parser->table, parser->command);
    else if (common->man)
        man_page_print(parser->table);
    else if (common->shell != SHELL_NONE)
        completion_print_script(parser->table, common->shell);
    else if (common->version)
        version_print(false);
    else
        return OPTIONS_READY;
    return 0;
}

static int read_flags(const struct parser *parser, void *options, int argc, char **argv) {
    struct common_options common = {.shell = SHELL_NONE};
    int status = OPTIONS_READY;
    optind = 0; // starts afresh
    for (int code; status == OPTIONS_READY && (code = getopt_long(argc, argv, parser->letters.data,
                                                                  parser->spellings.items, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return report_bad_option(code, argv);
        size_t index = row_of_code(parser, code);
        const struct option_row *row = parser->rows.items[index];
        if (index >= parser->own_rows)
            return report_stranger(parser, row);
        struct error error;
        if (!store(parser->table, row, optarg, row_is_common(row) ? &common : options, &error) ||
            (row->parse && !row->parse(options, optarg, &error)))
            return cli_usage_error("%s", error.message);
        status = obey_common(parser, &common);
    }
    return status;
}

static int report_no_command(const struct program_table *table, const struct command_line *line) {
    if (line->operand_count && !command_named(table, line->operands[0]))
        return cli_usage_error("unknown command '%s'", line->operands[0]);
    struct strbuf names = {0};
    for (const struct command_row *command = table->commands + 1; command->name; command++)
        strbuf_addf(&names, "%s%s", names.len ? ", " : "", command->name);
    cli_usage_error("name a command first: %s", strbuf_text(&names));
    strbuf_release(&names);
    return CLI_EXIT_ERROR;
}

static bool has_flag(int argc, char *const *argv, const char *flag) {
    for (int i = 1; i < argc && !str_equal(argv[i], "--"); i++)
        if (str_equal(argv[i], flag))
            return true;
    return false;
}

int options_read(const struct program_table *table, void *options, int argc, char **argv,
                 struct command_line *line) {
    *line = (struct command_line){.passed_on = argv + argc};
    if (argc > 2 && str_equal(argv[1], COMPLETION_FLAG)) {
        completion_print_offers(table, argc - 2, argv + 2);
        return 0;
    }
    line->command = argc > 1 ? command_named(table, argv[1]) : 0;
    // Wherever it stands, and with or without a --verbose in the table.
    if (!table->commands[line->command].runs_operands && has_flag(argc, argv, "--version")) {
        version_print(has_flag(argc, argv, "--verbose") || has_flag(argc, argv, "-v"));
        return 0;
    }
    if (line->command)
        argc--, argv++;
    int dashes = table->passes_words_on ? str_index((const char *const *)argv, argc, "--") : -1;
    if (dashes > 0) {
        line->passed_on = argv + dashes + 1;
        argc = dashes;
    }
    bool lacks_command = table->needs_command && !line->command;
    int status = OPTIONS_READY, first_operand = 1;
    if (!lacks_command || (argc > 1 && argv[1][0] == '-')) {
        struct parser parser;
        parser_init(&parser, table, line->command);
        status = read_flags(&parser, options, argc, argv);
        parser_release(&parser);
        first_operand = optind;
    }
    line->operands = argv + first_operand;
    line->operand_count = argc - first_operand;
    return status == OPTIONS_READY && lacks_command ? report_no_command(table, line) : status;
}
