#include "autodd/state.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"

enum { STATE_FORMAT = 1 };

char *state_path_of(const char *output) {
    return xformat("%s.resume", output);
}

bool state_write(const char *path, const struct state *state, const char *text, size_t len,
                 struct error *error) {
    struct strbuf out = {0};
    strbuf_addf(&out,
                "{\"autodd_state\": %d, \"identity\": \"%016" PRIx64 "\", \"expanded\": %s, \"tests\": %zu, "
                "\"seconds\": %.3f, \"bytes\": %zu}\n",
                STATE_FORMAT, state->identity, state->expanded ? "true" : "false", state->tests,
                state->seconds, len);
    strbuf_add(&out, text, len);
    bool ok = file_write_atomic(path, out.data, out.len, error);
    strbuf_release(&out);
    return ok;
}

static bool parse_state(const struct strbuf *file, struct state *state, struct strbuf *text,
                        struct error *error) {
    size_t head = strcspn(strbuf_text(file), "\n");
    json_t *json = json_loadb(strbuf_text(file), head, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "autodd_state")), tests = 0, bytes = 0;
    const char *identity = NULL;
    int expanded = 0;
    bool ok = format == STATE_FORMAT &&
              json_unpack(json, "{s:s, s:b, s:I, s:F, s:I}", "identity", &identity, "expanded", &expanded,
                          "tests", &tests, "seconds", &state->seconds, "bytes", &bytes) == 0 &&
              tests >= 0 && head < file->len && (size_t)bytes == file->len - head - 1;
    if (ok) {
        state->identity = strtoull(identity, NULL, 16);
        state->expanded = expanded;
        state->tests = (size_t)tests;
        strbuf_add(text, file->data + head + 1, (size_t)bytes);
    } else if (format > STATE_FORMAT) {
        error_set(error, "its format %lld is newer than this autodd's, which is %d", format, STATE_FORMAT);
    } else {
        error_set(error, "it is damaged");
    }
    json_decref(json);
    return ok;
}

bool state_read(const char *path, struct state *state, struct strbuf *text, struct error *error) {
    struct strbuf file = {0};
    bool ok = file_read(path, &file, error) &&
              (parse_state(&file, state, text, error) || error_prefix(error, "cannot resume from %s", path));
    strbuf_release(&file);
    return ok;
}
