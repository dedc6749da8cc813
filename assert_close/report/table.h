// Many comparisons at a glance: a row for each, the first to go wrong, and where the error grows.
#pragma once

#include "assert_close/report/report.h"

struct table_row {
    char *name, *shape;
    kerf_verdict verdict;
    uint64_t mismatches;
    int64_t elements;
    double max_absolute, relative_l2, cosine;
    bool wrong_specials; // NaN or an infinity mismatches, which the three figures leave out
};

typedef VEC(struct table_row) table_row_vec;

void report_table_add(table_row_vec *rows, const char *name, const struct comparison *comparison);
void report_table(struct strbuf *out, const table_row_vec *rows, struct report_style style);
void report_table_release(table_row_vec *rows);
