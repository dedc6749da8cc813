#include "common/base/json_file.h"

#include "common/base/file.h"

json_t *json_read_file(const char *path, struct error *error) {
    struct strbuf text = {0};
    json_error_t problem;
    json_t *value = NULL;
    if (file_read_text(path, &text, error) &&
        !(value = json_loadb(strbuf_text(&text), text.len, 0, &problem)))
        error_set(error, "%s:%d: not valid JSON: %s", path, problem.line, problem.text);
    strbuf_release(&text);
    return value;
}
