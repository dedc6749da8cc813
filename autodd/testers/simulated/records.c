#include "autodd/testers/simulated/records.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"

// The first error and the output follow it.
struct record {
    uint64_t kept, objected, error_len;
    double cpu_seconds;
    struct warm_up warm_up;
};

static char *path_of(const char *dir, uint64_t key) {
    return xformat("%s/%016" PRIx64, dir, key);
}

bool records_read(const char *dir, uint64_t key, struct outcome *outcome) {
    char *path = path_of(dir, key);
    struct strbuf file = {0};
    struct record record;
    bool found = file_read(path, &file, NULL) && file.len >= sizeof record;
    if (found)
        memcpy(&record, file.data, sizeof record);
    if ((found = found && record.error_len <= file.len - sizeof record)) {
        const char *texts = file.data + sizeof record;
        *outcome = (struct outcome){record.kept ? VERDICT_KEPT : VERDICT_LOST, .objected = record.objected,
                                    .cpu_seconds = record.cpu_seconds, .warm_up = record.warm_up};
        strbuf_add(&outcome->first_error, texts, record.error_len);
        strbuf_add(&outcome->output, texts + record.error_len, file.len - sizeof record - record.error_len);
    }
    strbuf_release(&file);
    free(path);
    return found;
}

void records_write(const char *dir, uint64_t key, struct outcome *outcome) {
    struct record record = {outcome->verdict == VERDICT_KEPT, outcome->objected, outcome->first_error.len,
                            outcome->cpu_seconds, outcome->warm_up};
    char *path = path_of(dir, key);
    struct strbuf file = {0};
    strbuf_add(&file, (const char *)&record, sizeof record);
    strbuf_add(&file, strbuf_text(&outcome->first_error), outcome->first_error.len);
    strbuf_add(&file, strbuf_text(&outcome->output), outcome->output.len);
    outcome->broken =
        !dir_make_all(dir, &outcome->error) || !file_write_atomic(path, file.data, file.len, &outcome->error);
    strbuf_release(&file);
    free(path);
}
