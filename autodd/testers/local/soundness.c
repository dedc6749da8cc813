#include "autodd/testers/local/soundness.h"

#include <pthread.h>
#include <xxhash.h>

#include "autodd/model/language.h"
#include "autodd/testers/local/message.h"
#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/regex.h"

// As EDG, clang and gcc warn of them.
static const struct {
    const char *name, *pattern;
} flaws[] = {
    {"a missing return",
     "missing return statement|no return statement|(should|does not) return a value|control reaches end"},
    {"an unset variable", "before its value is set|uninitialized"},
    {"an endless recursion", "will call itself|infinite recursion"},
    {"an index out of range", "subscript out of range|array index \\S+ is (past|before)"},
    {"a division by zero", "(division|remainder) by zero|right operand of \"%\""},
    {"a shift that is too wide", "shift count"},
    {"a wrong format", "format string|more '%' conversions"},
    {"a dangling reference", "(address of|pointer to|reference to) (local|stack memory)"},
};

enum site { SITE_UNSEEN, SITE_SOUND, SITE_FLAWED };

struct soundness {
    pthread_mutex_t lock;
    bool learning;
    struct regex *patterns[COUNT_OF(flaws)];
    size_t allowed[WITNESS_COUNT][COUNT_OF(flaws)]; // warnings
    struct strlist errors;                          // clang's that are allowed, normalized
    // Each loop and function as it was when first seen, by origin. An edit that makes one only copies it.
    struct number_map sites;
};

struct soundness *soundness_create(void) {
    struct soundness *soundness = xcalloc(1, sizeof *soundness);
    pthread_mutex_init(&soundness->lock, NULL);
    soundness->learning = true;
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        soundness->patterns[i] = regex_compile(flaws[i].pattern, NULL);
    return soundness;
}

void soundness_free(struct soundness *soundness) {
    if (!soundness)
        return;
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        regex_free(soundness->patterns[i]);
    strlist_release(&soundness->errors);
    number_map_release(&soundness->sites);
    pthread_mutex_destroy(&soundness->lock);
    free(soundness);
}

void soundness_set_learning(struct soundness *soundness, bool learning) {
    if (!soundness)
        return;
    pthread_mutex_lock(&soundness->lock);
    soundness->learning = learning;
    pthread_mutex_unlock(&soundness->lock);
}

bool soundness_is_learning(const struct soundness *soundness) {
    return soundness && soundness->learning;
}

static bool object_to(const char *flaw, struct strbuf *why) {
    if (flaw)
        strbuf_addf(why, OBJECTION "it gains %s\n", flaw);
    return !flaw;
}

struct inspection {
    struct soundness *soundness;
    const struct source *file;
    const char *new_flaw;
};

static void inspect_site(void *context, uint32_t offset, const char *flaw) {
    struct inspection *inspection = context;
    struct soundness *soundness = inspection->soundness;
    uint64_t origin = source_origin(inspection->file, offset);
    pthread_mutex_lock(&soundness->lock);
    enum site before = number_map_get(&soundness->sites, origin);
    if (before == SITE_UNSEEN)
        number_map_put(&soundness->sites, origin, flaw ? SITE_FLAWED : SITE_SOUND);
    pthread_mutex_unlock(&soundness->lock);
    if (flaw && before == SITE_SOUND)
        inspection->new_flaw = flaw;
}

bool soundness_accepts_text(struct soundness *soundness, const struct candidate *candidate,
                            struct strbuf *why) {
    struct inspection inspection = {.soundness = soundness};
    for (size_t i = 0; soundness && i < candidate->files.len && !inspection.new_flaw; i++) {
        const struct source *file = inspection.file = candidate->files.items[i];
        if (file->language->visit_flaws)
            file->language->visit_flaws(file->text, file->len, inspect_site, &inspection);
    }
    return object_to(inspection.new_flaw, why);
}

// Each of nvcc's steps repeats the warnings of the one before, and each side of clang those of the other.
static void count_warning(const struct soundness *soundness, struct line line, struct number_map *seen,
                          size_t counts[COUNT_OF(flaws)]) {
    uint64_t hash = XXH3_64bits(line.text, line.len);
    if (number_map_get(seen, hash))
        return;
    number_map_put(seen, hash, 1);
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        counts[i] += regex_search(soundness->patterns[i], line.text, line.len, NULL, 0);
}

static bool allows_error(struct soundness *soundness, struct line line) {
    struct strbuf normal = {0};
    message_normalize(line, &normal);
    bool known = strlist_contains(&soundness->errors, strbuf_text(&normal));
    if (!known && soundness->learning)
        strlist_add(&soundness->errors, strbuf_text(&normal));
    strbuf_release(&normal);
    return known || soundness->learning;
}

bool soundness_accepts_messages(struct soundness *soundness, enum witness witness,
                                const struct strbuf *messages, struct strbuf *why) {
    if (!soundness)
        return true;
    size_t counts[COUNT_OF(flaws)] = {0};
    struct number_map seen = {0};
    const char *flaw = NULL;
    pthread_mutex_lock(&soundness->lock);
    for (struct line rest = {messages->data, messages->len}, line; !flaw && line_next(&rest, &line);) {
        enum message_rank rank = message_rank(line);
        if (rank == MESSAGE_WARNING)
            count_warning(soundness, line, &seen, counts);
        else if (rank > MESSAGE_WARNING && witness == WITNESS_CLANG && !allows_error(soundness, line))
            flaw = "code that clang rejects";
    }
    for (size_t i = 0; i < COUNT_OF(flaws) && !flaw; i++) {
        size_t *allowed = &soundness->allowed[witness][i];
        if (counts[i] > *allowed && soundness->learning)
            *allowed = counts[i];
        flaw = counts[i] > *allowed ? flaws[i].name : NULL;
    }
    pthread_mutex_unlock(&soundness->lock);
    number_map_release(&seen);
    return object_to(flaw, why);
}
