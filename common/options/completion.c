// Completion. A shell's script asks the program what may follow the words typed so far. The answer's first
// line says what the shell should add: "files", "programs" or "nothing". Each further line is an offer, a tab
// and its meaning.
#include "common/base/embedded.h"
#include "common/base/str.h"
#include "common/options/rows.h"

extern const struct embedded_file completion_scripts[];

void completion_print_script(const struct program_table *table, enum shell shell) {
    static const char *const files[] = {[SHELL_BASH] = "bash.sh", [SHELL_ZSH] = "zsh", [SHELL_FISH] = "fish"};
    char *script = str_replace_all(embedded_find(completion_scripts, files[shell]), "PROGRAM", table->name);
    fputs(script, stdout);
    free(script);
}

// Offers the choices that go on from `typed`, of which `kept` bytes come before the value.
static void offer_choices(const struct choices *choices, const char *typed, size_t kept) {
    struct strlist names = choices_list(choices);
    const char *comma = strrchr(typed + kept, ','); // of a list, the last item
    kept = comma ? (size_t)(comma + 1 - typed) : kept;
    for (size_t i = 0; i < names.len; i++)
        if (str_starts_with(names.items[i], typed + kept))
            printf("%.*s%s\t\n", (int)kept, typed, names.items[i]);
    strlist_release(&names);
}

static void offer_value(const struct option_row *row, const char *typed, size_t kept) {
    static const char *const paths[] = {"PATH", "FILE", "DIR", "SCRIPT"};
    puts(str_index(paths, COUNT_OF(paths), row->value) >= 0 ? "files" : "nothing");
    offer_choices(&row->choices, typed, kept);
}

static void offer_options(const option_rows *rows, const char *typed) {
    puts("nothing");
    for (size_t i = 0; i < rows->len; i++) {
        const struct option_row *row = rows->items[i];
        char *flag = xformat("--%s", row->name ? row->name : ""),
             *help = choices_expand(row->help, &row->choices);
        if (row->name && str_starts_with(flag, typed))
            printf("%s\t%s\n", flag, help);
        free(help);
        free(flag);
    }
}

static void offer_commands(const struct program_table *table, const char *typed) {
    puts(table->needs_command ? "nothing" : "files");
    for (const struct command_row *command = table->commands + 1; command->name; command++)
        if (str_starts_with(command->name, typed))
            printf("%s\t%s\n", command->name, command->summary);
}

// The option that `word` names in full, as in -j, --jobs or --jobs=2, if it takes a value.
static const struct option_row *row_with_value(const option_rows *rows, const char *word) {
    size_t length = strcspn(word, "=");
    for (size_t i = 0; word[0] == '-' && i < rows->len; i++) {
        const struct option_row *row = rows->items[i];
        bool is_letter = row->letter && word[1] == row->letter && !word[2];
        if (row->value && (is_letter || (word[1] == '-' && length == 2 + strlen(row->name) &&
                                         str_starts_with(word + 2, row->name))))
            return row;
    }
    return NULL;
}

static void offer_in_command(const struct program_table *table, const struct command_row *command,
                             const option_rows *rows, char **word, char **last) {
    int operands = 0;
    for (; word < last; word++) {
        const struct option_row *row = strchr(*word, '=') ? NULL : row_with_value(rows, *word);
        bool is_dashes = str_equal(*word, "--"), is_operand = **word != '-';
        if (row && ++word == last) {
            offer_value(row, *last, 0);
            return;
        }
        if (is_dashes || (is_operand && command->runs_operands)) {
            bool may_run = table->passes_words_on || command->runs_operands;
            puts(is_dashes && may_run && word + 1 == last && **last != '-' ? "programs" : "files");
            return;
        }
        operands += is_operand;
    }
    const char *typed = *last, *equals = strchr(typed, '=');
    const struct option_row *row = equals ? row_with_value(rows, typed) : NULL;
    if (row) {
        offer_value(row, typed, (size_t)(equals + 1 - typed));
    } else if (*typed == '-') {
        offer_options(rows, typed);
    } else {
        puts(command->runs_operands                    ? "programs"
             : command->names_one_operand && !operands ? "nothing"
                                                       : "files");
        if (!command->names_one_operand || !operands)
            offer_choices(&command->operands, typed, 0);
    }
}

void completion_print_offers(const struct program_table *table, int count, char **words) {
    if (count == 1 && words[0][0] != '-') {
        offer_commands(table, words[0]);
        return;
    }
    int command = command_named(table, words[0]);
    option_rows rows = rows_of_command(table, command);
    offer_in_command(table, &table->commands[command], &rows, words + (command > 0), words + count - 1);
    vec_release(&rows);
}
