// A comparison in words, and in JSON. docs/formats.md describes the JSON.
#pragma once

#include <jansson.h>

#include "assert_close/compare/comparison.h"

struct report_style {
    int columns;
    bool colored;
    bool detailed; // the histogram of a comparison that passed, too
};

// One line, without a newline.
void report_summary(struct strbuf *out, const struct comparison *comparison);
// The summary and the lines below it.
void report_text(struct strbuf *out, const struct comparison *comparison, struct report_style style);
json_t *report_json(const struct comparison *comparison);
const char *verdict_name(kerf_verdict verdict);
