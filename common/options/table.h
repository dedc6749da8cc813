// A program's command line, described once. The parser, --help, the man page and the shells' completions all
// come from this table.
//
// In any text, $CHOICES stands for the choices of its row. A line that starts with a space is not wrapped.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/alloc.h"
#include "common/base/strlist.h"

enum field_type {
    FIELD_NONE,
    FIELD_FLAG,
    FIELD_TEXT,
    FIELD_LIST,
    FIELD_ENUM,
    FIELD_INT,
    FIELD_INT64,
    FIELD_REAL
};

// Where the value goes, in the `struct options` of the file that holds the table. The member's type says how
// it is read: a list takes each value given, and an enum the index of a choice.
#define SETS(member) SETS_IN(struct options, member)
#define SETS_IN(holder, member)                                                                              \
    .offset = offsetof(holder, member), \
    .type = _Generic(((holder *)0)->member, bool: FIELD_FLAG, const char *: FIELD_TEXT, struct strlist: FIELD_LIST, unsigned: FIELD_ENUM, int: FIELD_INT, int64_t: FIELD_INT64, double: FIELD_REAL)

// The words that a value may be.
struct choices {
    const char *const *names;
    size_t count;
    void (*list)(struct strlist *names); // or these
    bool is_open;                        // they are only suggestions, or the program checks them itself
};

#define NAMES(...)                                                                                           \
    .names = (const char *const[]){__VA_ARGS__}, .count = COUNT_OF(((const char *const[]){__VA_ARGS__}))

struct option_row {
    const char *name; // NULL in a row that is only a heading
    char letter;
    const char *value; // its placeholder, or NULL for a flag. PATH, FILE, DIR and SCRIPT complete to files.
    const char *help;
    unsigned commands; // a bit for the index of each that takes it; 0: all
    size_t offset;
    enum field_type type;
    double min, max; // of a number; a `max` of 0 is no bound
    bool is_positive;
    struct choices choices;
    // Runs after the field, if there is one, is set.
    bool (*parse)(void *options, const char *value, struct error *error);
};

#define HEADING(text)                                                                                        \
    { .help = (text) }

struct command_row {
    const char *name;
    const char *summary;  // one line
    const char *usage;    // lines, each of which follows the program's name
    const char *about;    // paragraphs
    const char *statuses; // of exit
    const char *examples; // lines
    struct choices operands;
    bool names_one_operand; // the choices are for the first operand, which is no file
    bool runs_operands;     // they are a program, and what follows its name is its own
};

struct variable_row {
    const char *name, *help;
};

// Each list ends with a zeroed row.
struct program_table {
    const char *name;
    const struct command_row *commands; // the first has no name, and describes the program
    const struct option_row *options;
    const struct variable_row *environment;
    const char *details; // paragraphs for the man page alone, or NULL
    const char *manual;  // its pages in the manual
    // The options of the first release, with a space on each side. They keep the abbreviations that they had
    // then, whatever is added.
    const char *first_options;
    bool needs_command;
    bool passes_words_on; // those after "--" are not operands
    bool refuses_empty_text;
};

// These point into argv.
struct command_line {
    int command; // an index into the table's commands
    char **operands;
    int operand_count;
    char **passed_on; // ends with NULL
};

enum { OPTIONS_READY = -1 };

// Stores the options in *options, which holds their defaults. Returns OPTIONS_READY, or the status to exit
// with after it has answered --help or the like, or reported bad usage.
int options_read(const struct program_table *table, void *options, int argc, char **argv,
                 struct command_line *line);
