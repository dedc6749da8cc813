// The man page, in roff.
#include "common/base/str.h"
#include "common/options/rows.h"

static const struct variable_row common_variables[] = {
    {"KERF_CUDA", "the folder of the CUDA Toolkit to use"},
    {"NO_COLOR", "turns colour off"},
    {0},
};

static void print_escaped(const char *text) {
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void print_line(const char *text) {
    fputs(*text == '.' ? "\\&" : "", stdout);
    print_escaped(text);
    putchar('\n');
}

// Each line has `name` in front, in bold, unless that is NULL.
static void print_unfilled(const char *name, const char *text) {
    char *lines = xstrdup(text), *rest = lines;
    puts(".nf");
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (name) {
            fputs("\\fB", stdout);
            print_escaped(name);
            fputs("\\fR ", stdout);
        }
        print_line(line);
    }
    puts(".fi");
    free(lines);
}

static void print_paragraphs(const char *text, const struct choices *choices) {
    char *expanded = choices_expand(text, choices), *rest = expanded;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            print_line(line);
        if (rest)
            puts(*line ? ".br" : ".PP");
    }
    free(expanded);
}

static void print_command(const struct program_table *table, const struct command_row *command) {
    printf(".SS %s\n", command->name);
    print_unfilled(table->name, command->usage);
    puts(".PP");
    print_paragraphs(command->about, &command->operands);
    fputs(".PP\nExit status: ", stdout);
    print_line(command->statuses);
    puts(".PP\n.RS");
    print_unfilled(NULL, command->examples);
    puts(".RE");
}

// As in "[show, diff] ", unless every command takes it.
static void print_takers(const struct program_table *table, const struct option_row *row) {
    const char *separator = "[";
    for (int i = table->needs_command; row->commands && table->commands[i].usage; i++) {
        if (row_serves(row, i)) {
            printf("%s%s", separator, i ? table->commands[i].name : "no command");
            separator = ", ";
        }
    }
    fputs(row->commands ? "] " : "", stdout);
}

static void print_option(const struct program_table *table, const struct option_row *row) {
    puts(".TP");
    if (row->letter)
        printf("\\fB\\-%c\\fR, ", row->letter);
    fputs("\\fB\\-\\-", stdout);
    print_escaped(row->name);
    fputs(row->value ? "\\fI " : "", stdout);
    print_escaped(row->value ? row->value : "");
    puts("\\fR");
    print_takers(table, row);
    char *help = choices_expand(row->help, &row->choices);
    print_line(help);
    free(help);
}

static void print_options(const struct program_table *table) {
    option_rows rows = rows_of_command(table, EVERY_COMMAND);
    for (size_t i = 0; i < rows.len; i++) {
        if (rows.items[i]->name) {
            print_option(table, rows.items[i]);
        } else {
            fputs(".SS ", stdout);
            print_line(rows.items[i]->help);
        }
    }
    vec_release(&rows);
}

static void print_variables(const struct variable_row *variable) {
    for (; variable && variable->name; variable++) {
        printf(".TP\n.B %s\n", variable->name);
        print_line(variable->help);
    }
}

void man_page_print(const struct program_table *table) {
    const struct command_row *program = table->commands;
    fputs(".TH ", stdout);
    for (const char *c = table->name; *c; c++)
        putchar(toupper(*c));
    printf(" 1 \"\" \"Kerf %s\" \"Kerf Manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", KERF_VERSION, table->name);
    print_line(program->summary);
    puts(".SH SYNOPSIS");
    print_unfilled(table->name, program->usage);
    puts(".SH DESCRIPTION");
    print_paragraphs(program->about, &program->operands);
    if (table->details) {
        puts(".PP");
        print_paragraphs(table->details, &program->operands);
    }
    if (program[1].name)
        puts(".SH COMMANDS");
    for (const struct command_row *command = program + 1; command->name; command++)
        print_command(table, command);
    puts(".SH OPTIONS");
    print_options(table);
    puts(".SH EXIT STATUS");
    print_line(program->statuses);
    puts(".SH ENVIRONMENT");
    print_variables(table->environment);
    print_variables(common_variables);
    puts(".SH EXAMPLES");
    print_unfilled(NULL, program->examples);
    fputs(".SH SEE ALSO\nKerf's manual, in share/doc/kerf/docs beside this page's share/man: ", stdout);
    print_line(table->manual);
}
