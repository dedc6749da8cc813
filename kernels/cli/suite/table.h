// Lists of cases. A table is a text file:
//
//     # a comment
//     with dim=64 {causal|}        words for the front of every line up to the next "with"
//     seq={1|63|64} heads=4        braces give one case for each choice, and may nest
#pragma once

#include "common/base/regex.h"
#include "common/base/strlist.h"
#include "common/base/vec.h"
#include "kernels/cli/suite/case.h"

struct listed_case {
    struct attn_case words;
    char *table; // its name, or "" for a case from the command line
    char *text;
};

typedef VEC(struct listed_case) case_list;

// These skip a case that is in the list already.
bool case_list_add_line(case_list *list, const char *line, struct error *error);
// `name` is a table that is built in under `folder`, another one as FOLDER/NAME, or a file.
// NULL is every table in `folder`.
bool case_list_add_table(case_list *list, const char *folder, const char *name, struct error *error);

// Puts the words in front of every case, and drops those that then make no sense.
bool case_list_prefix(case_list *list, const char *words, struct error *error);
// Keeps the cases whose "TABLE: TEXT" matches, or with `keep` false those that do not.
void case_list_filter(case_list *list, const struct regex *pattern, bool keep);
// Keeps `count` cases at even steps.
void case_list_sample(case_list *list, size_t count);
void case_list_release(case_list *list);

void list_tables(const char *folder, struct strlist *names);
