// The compilers' options and quoting rules, for compiler_command.c.
#pragma once

#include "common/toolchain/compiler_command.h"

// Who reads a list of words.
enum dialect {
    DIALECT_NONE, // for an option that passes nothing on
    DIALECT_NVCC,
    DIALECT_NVRTC, // nvcc's, without lists
    DIALECT_PTXAS,
    DIALECT_GCC,          // clang's too
    DIALECT_PREPROCESSOR, // gcc's, but -MD takes the file
    DIALECT_LINKER,
    DIALECT_ANY,
};

// The ways in which an option takes its value. One with none takes no value.
enum {
    VALUE_NEXT = 1 << 0,   // -o FILE
    VALUE_EQUALS = 1 << 1, // -o=FILE
    VALUE_JOINED = 1 << 2, // -oFILE
    VALUE_SUFFIX = 1 << 3, // the name goes on, and the value is the next word: -Xarch_sm_90 -O2
    VALUE_NONE = 1 << 4,   // it may stand alone, and so takes no option for its value
};

// How a value is split at its commas.
enum list_form {
    LIST_NONE,
    LIST_PLAIN,
    LIST_PATHS, // double quotes protect a comma, and go
    LIST_TEXTS, // so do backslashes, which go; the quotes stay
};

struct compiler_option {
    const char *names; // with one blank between them
    unsigned takes;
    enum argument_role role;
    enum list_form list;
    enum dialect passes_to;
    enum compiler_phase phase;
    bool names_options_file;
};

// The option that `word` starts, or NULL. `*name_len` is how much of the word is its name.
const struct compiler_option *compiler_option_find(enum dialect dialect, const char *word, size_t *name_len);

void compiler_split_list(enum list_form form, const char *value, struct strlist *items);
void compiler_split_options_file(enum dialect dialect, const char *text, struct strlist *words);
// For the value of one of nvcc's variables.
void compiler_split_variable(const char *text, struct strlist *words);
// Adds `text` so that a LIST_TEXTS gives it back as one item.
void compiler_add_list_text(struct strbuf *out, const char *text);
