// What the terminal, if there is one, can show.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// Whether the cursor can be moved: a terminal, and not a dumb one.
bool term_is_live(FILE *stream);

enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

// For --color.
void term_choose_color(enum color_choice choice);
// As chosen, or else on a live terminal, unless NO_COLOR is set.
bool term_has_color(FILE *stream);
// 80 when unknown.
int term_columns(FILE *stream);
