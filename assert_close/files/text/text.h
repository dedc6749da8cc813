// Numbers as text: a table, or lists in brackets.
#pragma once

#include "assert_close/files/text/numbers.h"

struct text_reader {
    const struct tensor_file *file;
    const char *at, *end;
    size_t line_number;
    struct strbuf line;
    struct numbers numbers;
};

// Moves to the next line that is neither blank nor a comment, and returns it for the caller to cut up; or
// NULL.
char *text_next_line(struct text_reader *reader);

// These start from the first line, and set the shape. The caller adds the line's number to an error.
bool table_read(struct text_reader *reader, char *line, struct loaded_tensor *loaded, struct error *error);
bool brackets_read(struct text_reader *reader, char *line, struct loaded_tensor *loaded, struct error *error);
bool starts_brackets(const char *line);

bool is_utf16(const struct mapped_file *map);
