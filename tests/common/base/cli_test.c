#include "common/base/cli.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "tests/support/check_main.h"

START_TEST(any_text_and_any_number_make_json) {
    json_t *value = json_pack("[oooo]", cli_json_string("caf\xe9 \xc3\xa9\xe2\x82"), cli_json_string(NULL),
                              cli_json_number(-INFINITY), cli_json_number(0.5));
    char *path = path_join(scratch_dir(), "out.json");
    struct strbuf text = {0};
    ck_assert(cli_write_json(path, value, NULL) && file_read(path, &text, NULL));
    ck_assert_str_eq(text.data, "[\n  \"caf\ufffd \u00e9\ufffd\ufffd\",\n  null,\n  \"-inf\",\n  0.5\n]\n");
    strbuf_release(&text);
    free(path);
    json_decref(value);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, any_text_and_any_number_make_json);
}
