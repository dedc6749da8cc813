#include "autodd/testers/slurm/letter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/str.h"

#define MARK "@autodd "
#define IN_FOLDER '*'

// Slurm cuts lines at 1024 bytes.
enum { LONGEST_IN_LINE = 440 };

static char *path_of_body(const struct letter *letter, const char *folder) {
    return xformat("%s/%" PRIu64 ".%d", folder, letter->id, (int)letter->kind);
}

bool letter_write(const struct letter *letter, const char *folder, struct strbuf *out, struct error *error) {
    const struct strbuf *body = &letter->body.bytes;
    bool fits = body->len <= LONGEST_IN_LINE;
    char *path = path_of_body(letter, folder);
    bool ok = fits || file_write(path, body->data, body->len, error);
    free(path);
    if (!ok)
        return false;
    strbuf_addf(out, MARK "%d %d %" PRIu64 " ", letter->task, (int)letter->kind, letter->id);
    for (size_t i = 0; fits && i < body->len; i++)
        strbuf_addf(out, "%02x", (unsigned char)body->data[i]);
    strbuf_addf(out, "%c\n", fits ? '.' : IN_FOLDER);
    return true;
}

static void read_body(struct letter *letter, const char *text, const char *folder) {
    struct wire *body = &letter->body;
    for (; isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]); text += 2)
        strbuf_add_char(&body->bytes, (char)strtol((char[]){text[0], text[1], '\0'}, NULL, 16));
    if (*text != IN_FOLDER) {
        body->damaged = *text != '.';
        return;
    }
    char *path = path_of_body(letter, folder);
    body->damaged = !file_read(path, &body->bytes, NULL);
    unlink(path);
    free(path);
}

static bool parse(char *line, int task, const char *folder, struct letter *letter) {
    char *at = strstr(line, MARK);
    if (!at)
        return false;
    *letter = (struct letter){.body.reading = true};
    letter->task = (int)strtol(at + strlen(MARK), &at, 10);
    letter->kind = (enum letter_kind)strtol(at, &at, 10);
    letter->id = strtoull(at, &at, 10);
    if (*at != ' ' || (task != EVERY_TASK && letter->task != EVERY_TASK && letter->task != task))
        return false;
    read_body(letter, at + 1, folder);
    return true;
}

bool letter_take(struct strbuf *input, int task, const char *folder, struct letter *letter) {
    bool found = false;
    size_t used = 0;
    for (char *end;
         !found && used < input->len && (end = memchr(input->data + used, '\n', input->len - used));) {
        *end = '\0';
        found = parse(input->data + used, task, folder, letter);
        used = (size_t)(end + 1 - input->data);
    }
    strbuf_drop_front(input, used);
    return found;
}
