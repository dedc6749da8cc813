// What the parser, the pages and the completions all ask of a table.
#pragma once

#include "common/base/term.h"
#include "common/base/vec.h"
#include "common/options/table.h"

enum shell { SHELL_BASH, SHELL_ZSH, SHELL_FISH, SHELL_NONE };

// Where the options that every program has go.
struct common_options {
    enum color_choice color;
    enum shell shell;
    bool no_progress, help, man, version;
};

typedef VEC(const struct option_row *) option_rows;

enum { EVERY_COMMAND = -1 };

// The command's options with their headings, then the common ones. The caller releases them.
option_rows rows_of_command(const struct program_table *table, int command);
bool row_is_common(const struct option_row *row);
bool row_serves(const struct option_row *row, int command);
// 0 for a word that names none.
int command_named(const struct program_table *table, const char *word);
// "autodd", or "irdump show". The caller frees it.
char *command_title(const struct program_table *table, int command);

// The caller releases them.
struct strlist choices_list(const struct choices *choices);
// `text`, with "a, b or c" for $CHOICES. The caller frees it.
char *choices_expand(const char *text, const struct choices *choices);

void help_print(const struct program_table *table, int index);
void man_page_print(const struct program_table *table);
void completion_print_script(const struct program_table *table, enum shell shell);

// What those scripts put before the words typed so far, of which the last may be empty.
#define COMPLETION_FLAG "--complete-words"
void completion_print_offers(const struct program_table *table, int count, char **words);
