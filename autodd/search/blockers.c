#include "autodd/search/blockers.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/str.h"

// With no better clue, a level is tried again once the candidate has shrunk to this fraction.
#define RETRY_FRACTION 0.7

static struct line text_of(const struct candidate *candidate) {
    return (struct line){candidate->files.items[0]->text, candidate->files.items[0]->len};
}

static const char *next_include(const char *at) {
    while ((at = strchr(at, '#'))) {
        at += 1 + strspn(at + 1, " \t");
        if (str_starts_with(at, "include"))
            break;
    }
    return at;
}

uint64_t hash_of_includes(const struct candidate *candidate) {
    uint64_t hash = 0;
    for (const char *at = text_of(candidate).text; (at = next_include(at));)
        hash = XXH3_64bits_withSeed(at, strcspn(at, "\n"), hash);
    return hash;
}

size_t count_includes(const struct candidate *candidate) {
    size_t count = 0;
    for (const char *at = text_of(candidate).text; (at = next_include(at));)
        count++;
    return count;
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
        char *name = message_missing_name(line);
        if (name && line_has_word(text_of(candidate), name))
            blocker->name = name;
        else
            free(name);
        if (line.text[0] == '/') // headers have absolute paths, and the candidate does not
            blocker->includes = hash_of_includes(candidate);
        return;
    }
}

bool blocker_holds(const struct blocker *blocker, const struct candidate *candidate) {
    if (blocker->includes)
        return blocker->includes == hash_of_includes(candidate);
    if (blocker->name)
        return line_has_word(text_of(candidate), blocker->name);
    return blocker->tokens && (double)candidate->tokens > RETRY_FRACTION * (double)blocker->tokens;
}
