// Text for the user: coloured and paged on a terminal, plain in a pipe.
#pragma once

#include <stdio.h>

#include "common/toolchain/demangle.h"
#include "irdump/listing/listing.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_SOURCE,
    STYLE_OPCODE,
    STYLE_REGISTER,
    STYLE_NUMBER,
    STYLE_SYMBOL,
    STYLE_GOOD,
    STYLE_BAD,
    STYLE_WARNING,
};

enum { NAME_ROOM = 150 };

struct printer {
    bool color, pages, mangled;
    bool silent; // stdout is taken by JSON or the page

    FILE *stream; // opened by the first flush, so that progress and errors come before the pager
    bool has_pager;
    struct strbuf pending, formatted, scratch;
    struct strlist kernels; // mangled; their short names are yet to be made
    struct strmap known_kernels, brief_names;
    struct strlist brief_texts;
};

void printer_flush(struct printer *printer);
// Flushes, and waits for the pager.
void printer_finish(struct printer *printer);

// Long names are cut so that they differ from those of all the kernels that the printer has learnt.
void printer_learn_kernels(struct printer *printer, const struct target *target);
// Valid as long as the printer.
const char *short_name(struct printer *printer, const char *mangled);

// Text is masked as safe_text.h says.
void print(struct printer *printer, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void print_name(struct printer *printer, enum style style, const char *mangled, enum name_form form);
// Right-aligned; a dash when it is unknown, and in `style` when it is not 0.
void print_figure(struct printer *printer, enum style style, int width, int value);
// A line's text with its names demangled, without a newline. STYLE_PLAIN colours it by syntax.
void print_code(struct printer *printer, enum style style, enum artifact stage, const struct line *line);
// The same text without colour. Valid until the printer's next use.
const char *readable_code(struct printer *printer, const char *text);

// "12.3 kB"; returns `buffer`.
const char *format_size(char buffer[static 16], int64_t bytes);
// The part of a path worth showing: below the compile's folder, or else its last two parts.
const char *short_path(const struct sources *sources, int file);
