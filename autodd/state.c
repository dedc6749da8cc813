#include "autodd/state.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"

enum { ONE_FILE_FORMAT = 1, STATE_FORMAT = 2 };

char *state_path_of(const char *output) {
    return xformat("%s.resume", output);
}

bool state_write(const char *path, const struct state *state, const struct candidate *candidate,
                 struct error *error) {
    struct strbuf out = {0}, texts = {0}, sizes = {0};
    for (size_t i = 0; i < candidate->files.len; i++) {
        const struct source *file = candidate->files.items[i];
        strbuf_add(&texts, file->text, file->len);
        strbuf_addf(&sizes, "%s%zu", i ? ", " : "", file->len);
    }
    bool has_one_file = candidate->files.len == 1;
    strbuf_addf(&out,
                "{\"autodd_state\": %d, \"identity\": \"%016" PRIx64 "\", \"expanded\": %s, \"tests\": %zu, "
                "\"seconds\": %.3f, \"bytes\": %zu",
                has_one_file ? ONE_FILE_FORMAT : STATE_FORMAT, state->identity,
                state->expanded ? "true" : "false", state->tests, state->seconds, texts.len);
    if (!has_one_file)
        strbuf_addf(&out, ", \"files\": [%s]", sizes.data);
    json_t *learnt =
        json_pack("{s:o, s:o, s:f, s:i}", "failure", cli_json_string(state->failure), "quote",
                  cli_json_string(state->quote), "rate", state->rate, "guards", (int)state->guards);
    char *line = json_dumps(learnt, 0);
    strbuf_addf(&out, ", \"calibration\": %s}\n", line);
    free(line);
    json_decref(learnt);
    strbuf_add(&out, strbuf_text(&texts), texts.len);
    bool ok = file_write_atomic(path, out.data, out.len, error);
    strbuf_release(&sizes);
    strbuf_release(&texts);
    strbuf_release(&out);
    return ok;
}

// NULL if the sizes do not add up, or a text is no source.
static struct candidate *split_files(const char *texts, size_t len, const json_t *sizes,
                                     const struct candidate *input) {
    struct candidate *candidate = candidate_create();
    size_t count = sizes ? json_array_size(sizes) : 1, at = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = sizes ? (size_t)json_integer_value(json_array_get(sizes, i)) : len;
        if (size > len - at || !source_check(texts + at, size, NULL))
            break;
        const struct source *like = input->files.items[i % input->files.len];
        candidate_add_file(candidate, like->language, like->name, texts + at, size);
        at += size;
    }
    if (count && candidate->files.len == count && at == len)
        return candidate;
    candidate_release(candidate);
    return NULL;
}

static char *copy_of_text(const json_t *text) {
    return json_is_string(text) ? xstrdup(json_string_value(text)) : NULL;
}

static void read_calibration(const json_t *learnt, struct state *state) {
    double rate = json_number_value(json_object_get(learnt, "rate"));
    state->failure = copy_of_text(json_object_get(learnt, "failure"));
    state->quote = copy_of_text(json_object_get(learnt, "quote"));
    state->rate = rate > 0 && rate <= 1 ? rate : 0;
    state->guards = (unsigned)json_integer_value(json_object_get(learnt, "guards"));
}

void state_release(struct state *state) {
    free(state->failure);
    free(state->quote);
}

static struct candidate *parse_state(const struct strbuf *file, struct state *state,
                                     const struct candidate *input, struct error *error) {
    size_t head = strcspn(strbuf_text(file), "\n");
    json_t *json = json_loadb(strbuf_text(file), head, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "autodd_state")), tests = 0, bytes = 0;
    const char *identity = NULL;
    int expanded = 0;
    bool ok = format >= ONE_FILE_FORMAT && format <= STATE_FORMAT &&
              json_unpack(json, "{s:s, s:b, s:I, s:F, s:I}", "identity", &identity, "expanded", &expanded,
                          "tests", &tests, "seconds", &state->seconds, "bytes", &bytes) == 0 &&
              tests >= 0 && head < file->len && (size_t)bytes == file->len - head - 1;
    struct candidate *candidate =
        ok ? split_files(file->data + head + 1, (size_t)bytes, json_object_get(json, "files"), input) : NULL;
    if (candidate) {
        state->identity = strtoull(identity, NULL, 16);
        state->expanded = expanded;
        state->tests = (size_t)tests;
        read_calibration(json_object_get(json, "calibration"), state);
    } else if (format > STATE_FORMAT) {
        error_set(error, "its format %lld is newer than this autodd's, which is %d", format, STATE_FORMAT);
    } else {
        error_set(error, "it is damaged");
    }
    json_decref(json);
    return candidate;
}

struct candidate *state_read(const char *path, struct state *state, const struct candidate *input,
                             struct error *error) {
    struct strbuf file = {0};
    struct candidate *candidate = NULL;
    if (file_read(path, &file, error) && !(candidate = parse_state(&file, state, input, error)))
        error_prefix(error, "cannot resume from %s", path);
    strbuf_release(&file);
    return candidate;
}
