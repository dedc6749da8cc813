#include "autodd/search/blockers.h"

#include "autodd/search/proposer.h"

// With no better clue, a level is tried again once the candidate has shrunk to this fraction.
#define RETRY_FRACTION 0.7

static bool has_word(const struct candidate *candidate, const char *word) {
    for (size_t i = 0; i < candidate->files.len; i++)
        if (line_has_word((struct line){candidate->files.items[i]->text, candidate->files.items[i]->len},
                          word))
            return true;
    return false;
}

void blocker_forget(struct blocker *blocker) {
    free(blocker->name);
    *blocker = (struct blocker){0};
}

void blocker_learn(struct blocker *blocker, const struct candidate *candidate, const struct strbuf *output) {
    blocker_forget(blocker);
    blocker->tokens = candidate->tokens;
    for (struct line rest = {output->data, output->len}, line; line_next(&rest, &line);) {
        if (message_rank(line) != MESSAGE_ERROR)
            continue;
        char *name = candidate_missing_name(candidate, line);
        if (name && has_word(candidate, name))
            blocker->name = name;
        else
            free(name);
        if (line.text[0] == '/') // headers have absolute paths, and the candidate does not
            blocker->includes = candidate->imports.hash;
        return;
    }
}

bool blocker_holds(const struct blocker *blocker, const struct candidate *candidate) {
    if (blocker->includes)
        return blocker->includes == candidate->imports.hash;
    if (blocker->name)
        return has_word(candidate, blocker->name);
    return blocker->tokens && (double)candidate->tokens > RETRY_FRACTION * (double)blocker->tokens;
}
