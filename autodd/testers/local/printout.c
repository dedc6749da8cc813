#include "autodd/testers/local/printout.h"

#include <ctype.h>
#include <kerf/assert_close.h>
#include <string.h>

#include "common/base/str.h"
#include "common/base/vec.h"

#define FLOAT32_RTOL 1.3e-6
#define FLOAT32_ATOL 1e-5

struct printout {
    struct strbuf words;
    VEC(double) numbers;
    bool all_integers;
};

static struct printout read_printout(const struct strbuf *text) {
    struct printout printout = {.all_integers = true};
    const char *start = strbuf_text(text), *end = start + text->len;
    for (const char *at = start; at < end;) {
        char *after = (char *)at;
        double number = 0;
        if (!isspace((unsigned char)*at) && (at == start || !char_is_word(at[-1])))
            number = strtod(at, &after);
        // "info" does not start with a number, but "3ms" does.
        if (after > at && (isdigit((unsigned char)after[-1]) || !char_is_word(*after))) {
            vec_push(&printout.numbers, number);
            printout.all_integers &= strspn(at, "+-0123456789") >= (size_t)(after - at);
            strbuf_add_char(&printout.words, '\1');
            at = after;
        } else if (*at++ != ' ') { // padding varies with a number's width
            strbuf_add_char(&printout.words, at[-1]);
        }
    }
    return printout;
}

static bool numbers_agree(struct printout *actual, struct printout *expected, struct tolerance tolerance,
                          struct strbuf *summary) {
    int64_t count = (int64_t)actual->numbers.len;
    DLTensor tensors[2];
    for (int i = 0; i < 2; i++)
        tensors[i] = (DLTensor){.data = (i ? expected : actual)->numbers.items,
                                .device = {kDLCPU, 0},
                                .ndim = 1,
                                .dtype = {kDLFloat, 64, 1},
                                .shape = &count};
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.equal_nan = true;
    options.threads = 1;
    options.rtol = tolerance.rtol;
    options.atol = tolerance.atol;
    if (tolerance.rtol < 0 && tolerance.atol < 0) {
        bool exact = actual->all_integers && expected->all_integers;
        options.rtol = exact ? 0 : FLOAT32_RTOL;
        options.atol = exact ? 0 : FLOAT32_ATOL;
    }
    kerf_close_report *report = NULL;
    kerf_verdict verdict = kerf_assert_close(&tensors[0], &tensors[1], &options, summary ? &report : NULL);
    if (summary && verdict == KERF_NOT_CLOSE)
        strbuf_add_str(summary, report->summary);
    if (report)
        kerf_close_report_free(report);
    return verdict != KERF_NOT_CLOSE;
}

enum printout_match printouts_compare(const struct strbuf *actual, const struct strbuf *expected,
                                      struct tolerance tolerance, struct strbuf *summary) {
    struct printout a = read_printout(actual), b = read_printout(expected);
    enum printout_match match = PRINTOUTS_AGREE;
    if (a.numbers.len != b.numbers.len || a.words.len != b.words.len ||
        memcmp(strbuf_text(&a.words), strbuf_text(&b.words), a.words.len) != 0)
        match = PRINTOUTS_DIFFER_IN_WORDS;
    else if (a.numbers.len && !numbers_agree(&a, &b, tolerance, summary))
        match = PRINTOUTS_DIFFER_IN_NUMBERS;
    strbuf_release(&a.words);
    strbuf_release(&b.words);
    vec_release(&a.numbers);
    vec_release(&b.numbers);
    return match;
}
