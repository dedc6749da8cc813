#include "autodd/search/ladder.h"

// With no better clue, a level is tried again once the candidate has shrunk to this fraction.
#define RETRY_FRACTION 0.7

static bool has_word(const struct candidate *candidate, const char *word) {
    for (size_t i = 0; i < candidate->files.len; i++)
        if (line_has_word((struct line){candidate->files.items[i]->text, candidate->files.items[i]->len},
                          word))
            return true;
    return false;
}

static void forget(struct blocker *blocker) {
    free(blocker->name);
    *blocker = (struct blocker){0};
}

void ladder_learn(struct ladder *ladder, const struct job *probe) {
    struct blocker *blocker = &ladder->blockers[probe->level];
    struct line error = {strbuf_text(&probe->outcome.first_error), probe->outcome.first_error.len};
    forget(blocker);
    blocker->tokens = probe->candidate->tokens;
    char *name = candidate_missing_name(probe->candidate, error);
    if (name && has_word(probe->candidate, name))
        blocker->name = name;
    else
        free(name);
    if (error.text[0] == '/') // headers have absolute paths, and the candidate does not
        blocker->imports = probe->candidate->imports.hash;
}

bool ladder_is_open(const struct ladder *ladder, int level, const struct candidate *candidate) {
    if (level > ladder->lightest)
        return false;
    const struct blocker *blocker = &ladder->blockers[level];
    if (blocker->imports)
        return blocker->imports != candidate->imports.hash;
    if (blocker->name)
        return !has_word(candidate, blocker->name);
    return !blocker->tokens || (double)candidate->tokens <= RETRY_FRACTION * (double)blocker->tokens;
}

void ladder_forget(struct ladder *ladder) {
    for (int level = 0; level < MAX_LEVELS; level++)
        forget(&ladder->blockers[level]);
}

void ladder_give_up(struct ladder *ladder) {
    ladder->lightest = 0;
}
