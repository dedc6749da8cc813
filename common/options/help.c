// --help.
#include "common/base/str.h"
#include "common/options/rows.h"

enum { NARROWEST = 60, WIDEST = 110, HELP_COLUMN = 28, SUMMARY_COLUMN = 14 };

static int page_width(void) {
    int columns = term_is_live(stdout) ? term_columns(stdout) : WIDEST;
    return columns < NARROWEST ? NARROWEST : columns < WIDEST ? columns : WIDEST;
}

// Goes on from `column`, and starts further lines at `indent`.
static void print_wrapped(const char *line, int column, int indent) {
    int width = page_width();
    for (const char *word = line; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (word != line && column + 1 + length >= width)
            column = printf("\n%*s", indent, "") - 1;
        else if (word != line)
            column += printf(" ");
        column += printf("%.*s", length, word);
        word += length;
    }
    putchar('\n');
}

static void print_beside(int column, int indent, const char *text) {
    if (column + 1 > indent)
        column = printf("\n") - 1;
    printf("%*s", indent - column, "");
    print_wrapped(text, indent, indent);
}

static void print_paragraphs(const char *text, const struct choices *choices) {
    char *expanded = choices_expand(text, choices), *rest = expanded;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line == ' ')
            puts(line);
        else
            print_wrapped(line, 0, 0);
    }
    free(expanded);
}

static void print_usage(const char *program, const char *usage) {
    char *lines = xstrdup(usage), *rest = lines;
    for (char *line; (line = strsep(&rest, "\n"));)
        printf("%s %s %s\n", line == lines ? "Usage:" : "      ", program, line);
    free(lines);
}

static void print_commands(const struct program_table *table) {
    puts("\nCommands, each with its own --help:");
    for (const struct command_row *command = table->commands + 1; command->name; command++)
        print_beside(printf("  %s", command->name), SUMMARY_COLUMN, command->summary);
}

static void print_option(const struct option_row *row) {
    int column = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
    column += printf("--%s%s%s ", row->name, row->value ? " " : "", row->value ? row->value : "");
    char *help = choices_expand(row->help, &row->choices);
    print_beside(column, HELP_COLUMN, help);
    free(help);
}

void help_print(const struct program_table *table, int index) {
    const struct command_row *command = &table->commands[index];
    print_usage(table->name, command->usage);
    putchar('\n');
    print_paragraphs(command->about, &command->operands);
    if (!index && table->commands[1].name)
        print_commands(table);
    option_rows rows = rows_of_command(table, index);
    for (size_t i = 0; i < rows.len; i++) {
        if (rows.items[i]->name)
            print_option(rows.items[i]);
        else
            printf("\n%s:\n", rows.items[i]->help);
    }
    vec_release(&rows);
    char *examples = str_replace_all(command->examples, "\n", "\n  ");
    printf("\nExamples:\n  %s\n\n", examples);
    free(examples);
    print_wrapped(command->statuses, printf("Exit status: "), 0);
}
