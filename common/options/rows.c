#include "common/options/rows.h"

#include "common/base/str.h"

#define COMMON(member) SETS_IN(struct common_options, member)

static const struct option_row common_rows[] = {
    HEADING("In every program of Kerf"),
    {"color", 0, "WHEN", "$CHOICES (default: auto, which is on a terminal without NO_COLOR)", COMMON(color),
     .choices = {NAMES([COLOR_AUTO] = "auto", [COLOR_ALWAYS] = "always", [COLOR_NEVER] = "never")}},
    {"no-progress", 0, NULL, "do not show how far long work has come", COMMON(no_progress)},
    {"help", 'h', NULL, "print this help", COMMON(help)},
    {"man", 0, NULL, "print the man page, for `man -l -`", COMMON(man)},
    {"completion", 0, "SHELL", "print the script that completes commands in $CHOICES", COMMON(shell),
     .choices = {NAMES([SHELL_BASH] = "bash", [SHELL_ZSH] = "zsh", [SHELL_FISH] = "fish")}},
    {"version", 0, NULL, "print the version; with --verbose, also the tools that were found",
     COMMON(version)},
    {0},
};

bool row_is_common(const struct option_row *row) {
    for (size_t i = 0; i < COUNT_OF(common_rows); i++)
        if (row == &common_rows[i])
            return true;
    return false;
}

bool row_serves(const struct option_row *row, int command) {
    return command == EVERY_COMMAND || !row->commands || row->commands >> command & 1;
}

// Leaves out a heading with nothing under it.
static void add_rows(option_rows *rows, const struct option_row *row, int command) {
    for (const struct option_row *heading = NULL; row->help; row++) {
        if (!row->name) {
            heading = row;
        } else if (row_serves(row, command)) {
            if (heading)
                vec_push(rows, heading);
            vec_push(rows, row);
            heading = NULL;
        }
    }
}

option_rows rows_of_command(const struct program_table *table, int command) {
    option_rows rows = {0};
    if (command || !table->needs_command)
        add_rows(&rows, table->options, command);
    add_rows(&rows, common_rows, command);
    return rows;
}

int command_named(const struct program_table *table, const char *word) {
    for (int i = 1; table->commands[i].name; i++)
        if (str_equal(table->commands[i].name, word))
            return i;
    return 0;
}

char *command_title(const struct program_table *table, int command) {
    return command ? xformat("%s %s", table->name, table->commands[command].name) : xstrdup(table->name);
}

struct strlist choices_list(const struct choices *choices) {
    struct strlist names = {0};
    for (size_t i = 0; i < choices->count && choices->names[i]; i++)
        strlist_add(&names, choices->names[i]);
    if (choices->list)
        choices->list(&names);
    return names;
}

char *choices_expand(const char *text, const struct choices *choices) {
    struct strlist names = choices_list(choices);
    struct strbuf phrase = {0};
    for (size_t i = 0; i < names.len; i++)
        strbuf_addf(&phrase, "%s%s", !i ? "" : i + 1 < names.len ? ", " : " or ", names.items[i]);
    char *expanded = str_replace_all(text, "$CHOICES", strbuf_text(&phrase));
    strbuf_release(&phrase);
    strlist_release(&names);
    return expanded;
}
