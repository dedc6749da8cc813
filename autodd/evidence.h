// The failure in the tool's own words, and the lines of a result that they point to.
#pragma once

#include "autodd/reduction.h"

#define EVIDENCE_MARK "autodd: fails here"

// A zeroed one is empty.
struct evidence {
    char *quote;  // NULL if the failure has no words
    int lines[2]; // of the candidate, from 1; or 0. A race has two.
};

// Of the input, from the output of its first run.
char *evidence_of_input(const struct reduction *reduction, const struct strbuf *output);
// Of the confirmed candidate, as it will be saved behind a comment of `comment_lines`.
struct evidence evidence_of_result(const struct reduction *reduction, int comment_lines);
// A new candidate with a comment at the end of those lines, where one can stand.
struct candidate *evidence_mark(const struct evidence *evidence, const struct candidate *candidate);
