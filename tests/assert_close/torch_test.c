// Every verdict that PyTorch gave in testcases/assert_close/torch_verdicts.txt, or in $KERF_TORCH_VERDICTS.
#include <stdio.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/strlist.h"
#include "tests/assert_close/fixtures.h"

// Long enough for the vector loops and for their scalar tails.
enum { COPIES = 67 };

static DLTensor repeat(const char *type, const char *hex, uint64_t *storage, int64_t *shape) {
    DLTensor tensor = tensor_of(type, storage, 1, shape);
    uint64_t bits = strtoull(hex, NULL, 16);
    size_t size = tensor.dtype.bits / 8;
    for (size_t i = 0; i < COPIES; i++)
        memcpy((char *)storage + i * size, &bits, size);
    return tensor;
}

static void check_row(const char *line) {
    struct strlist words = {0};
    ck_assert(strlist_split_shell(&words, line, NULL) && words.len == 8);
    char **word = words.items;
    uint64_t storage[2][COPIES];
    int64_t shape[] = {COPIES};
    DLTensor actual = repeat(word[0], word[1], storage[0], shape);
    DLTensor expected = repeat(word[2], word[3], storage[1], shape);
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.rtol = strtod(word[4], NULL);
    options.atol = strtod(word[5], NULL);
    options.equal_nan = *word[6] == '1';
    bool close = *word[7] == '1';

    kerf_close_report *report;
    kerf_verdict verdict = kerf_assert_close(&actual, &expected, &options, &report);
    ck_assert_msg(verdict == (close ? KERF_CLOSE : KERF_NOT_CLOSE) &&
                      report->mismatches == (close ? 0 : COPIES),
                  "%s\n%s", line, report->text);
    kerf_close_report_free(report);
    strlist_release(&words);
}

START_TEST(gives_torchs_verdicts) {
    const char *other = getenv("KERF_TORCH_VERDICTS");
    struct strbuf table = {0};
    ck_assert(file_read(other ? other : KERF_SOURCE_DIR "/testcases/assert_close/torch_verdicts.txt", &table,
                        NULL));
    int rows = 0;
    for (char *rest, *line = strtok_r(table.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (*line != '#') {
            check_row(line);
            rows++;
        }
    }
    ck_assert_int_gt(rows, 1000);
    strbuf_release(&table);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, gives_torchs_verdicts);
}
