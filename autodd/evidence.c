#include "autodd/evidence.h"

#include "autodd/model/citation.h"
#include "autodd/model/language.h"
#include "autodd/testers/local/validity.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { LONGEST_QUOTE = 300 };

// Leaves only the names of the files in a sandbox, which is gone when the user reads this.
static char *without_sandbox(char *quote, const char *sandboxes) {
    for (char *path; (path = strstr(quote, sandboxes));) {
        const char *name = memrchr(path, '/', strlen(sandboxes) + strcspn(path + strlen(sandboxes), " ,:("));
        memmove(path, name + 1, strlen(name + 1) + 1);
    }
    return quote;
}

// A filter such as grep says nothing but the source itself.
static char *quote_from(const struct oracle *oracle, const struct strbuf *output) {
    if (oracle->signature.pattern && !command_runs_a_compiler(&oracle->command))
        return NULL;
    struct line line = signature_quote(&oracle->signature, output);
    if (!line.len)
        return NULL;
    return without_sandbox(xmemdup(line.text, line.len < LONGEST_QUOTE ? line.len : LONGEST_QUOTE),
                           oracle->dir);
}

char *evidence_of_input(const struct reduction *reduction, const struct strbuf *output) {
    return quote_from(&reduction->oracle, output);
}

static int count_lines(const char *text) {
    int count = 0;
    for (; text && (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

struct evidence evidence_of_result(const struct reduction *reduction, int comment_lines) {
    const struct history *history = &reduction->search.history;
    struct evidence evidence = {.quote = quote_from(&reduction->oracle, &history->confirmed_output)};
    if (!evidence.quote || task_is_project(reduction->task))
        return evidence;
    const char *name = path_basename(reduction->oracle.layout.file);
    int tested_lines = history->preamble_confirmed ? count_lines(history->preamble) : 0;
    struct strbuf quote = {0};
    size_t found = 0;
    for (char *at = evidence.quote; *at;) {
        const char *number = cited_number(evidence.quote, at, name);
        if (!number) {
            strbuf_add_char(&quote, *at++);
            continue;
        }
        const char *separator = at + strlen(name);
        int line = (int)strtol(number, &at, 10) - tested_lines;
        strbuf_addf(&quote, "%s%.*s%d", path_basename(reduction->task->output), (int)(number - separator),
                    separator, line + comment_lines);
        if (found < COUNT_OF(evidence.lines))
            evidence.lines[found++] = line;
    }
    free(evidence.quote);
    evidence.quote = strbuf_detach(&quote);
    return evidence;
}

// Not inside a string or a comment, where it would change the tokens or their number.
static bool takes_a_comment(const struct source *file, const struct strbuf *marked, size_t mark_end) {
    struct strbuf probe = {0};
    strbuf_add(&probe, marked->data, mark_end);
    strbuf_add_str(&probe, "\n0 0");
    strbuf_add(&probe, marked->data + mark_end, marked->len - mark_end);
    bool takes = file->language->count_tokens(marked->data, marked->len) == file->tokens &&
                 file->language->count_tokens(probe.data, probe.len) > file->tokens;
    strbuf_release(&probe);
    return takes;
}

static struct candidate *mark_line(struct candidate *candidate, int number) {
    const struct source *file = candidate->files.items[0];
    struct line line = line_numbered((struct line){file->text, file->len}, (size_t)number);
    while (line.len && isspace((unsigned char)line.text[line.len - 1]))
        line.len--;
    if (!line.len || line.text[line.len - 1] == '\\' ||
        memmem(line.text, line.len, "autodd: ", strlen("autodd: ")))
        return candidate;
    size_t end = (size_t)(line.text - file->text) + line.len;
    struct strbuf text = {0};
    strbuf_add(&text, file->text, end);
    strbuf_addf(&text, " %s " EVIDENCE_MARK, file->language->comment);
    size_t mark_end = text.len;
    strbuf_add(&text, file->text + end, file->len - end);
    if (takes_a_comment(file, &text, mark_end)) {
        struct candidate *marked = candidate_of_text(file->language, file->name, text.data, text.len);
        candidate_release(candidate);
        candidate = marked;
    }
    strbuf_release(&text);
    return candidate;
}

struct candidate *evidence_mark(const struct evidence *evidence, const struct candidate *candidate) {
    struct candidate *marked = candidate_retain((struct candidate *)candidate);
    for (size_t i = 0; i < COUNT_OF(evidence->lines); i++)
        marked = mark_line(marked, evidence->lines[i]);
    return marked;
}
