#include "autodd/testers/local/strays.h"

#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

enum { MAX_STRAYS = 20 };

struct strays {
    pthread_mutex_t lock;
    struct stray list[MAX_STRAYS];
    size_t count;
};

struct strays *strays_create(void) {
    struct strays *strays = xcalloc(1, sizeof *strays);
    pthread_mutex_init(&strays->lock, NULL);
    return strays;
}

void strays_free(struct strays *strays) {
    if (!strays)
        return;
    for (size_t i = 0; i < strays->count; i++) {
        free(strays->list[i].failure);
        candidate_release(strays->list[i].candidate);
    }
    pthread_mutex_destroy(&strays->lock);
    free(strays);
}

void strays_note(struct strays *strays, const char *failure, const struct test *test) {
    if (test->flags) // the result's command would not show it
        return;
    pthread_mutex_lock(&strays->lock);
    struct stray *stray = strays->list, *end = stray + strays->count;
    while (stray < end && !str_equal(stray->failure, failure))
        stray++;
    if (stray == end && strays->count < MAX_STRAYS)
        strays->list[strays->count++].failure = xstrdup(failure);
    if (stray < strays->list + strays->count &&
        (!stray->candidate || cost_less(test->candidate->cost, stray->candidate->cost))) {
        candidate_release(stray->candidate);
        stray->candidate = candidate_retain((struct candidate *)test->candidate);
        stray->by_shortcut = test->level;
    }
    pthread_mutex_unlock(&strays->lock);
}

void strays_note_crash(struct strays *strays, const struct signature *signature,
                       const struct observation *run, const struct test *test) {
    struct signature other = {0};
    if (signature_would_be_crash(run) && signature_learn(&other, run) &&
        !(signature->message && str_equal(signature->message, other.message) &&
          str_equal(signature->step.tool, other.step.tool))) {
        struct strbuf failure = {0};
        signature_describe(&other, &failure);
        strays_note(strays, failure.data, test);
        strbuf_release(&failure);
    }
    signature_release(&other);
}

char *strays_shown_by(struct strays *strays, const struct candidate *candidate) {
    char *failure = NULL;
    pthread_mutex_lock(&strays->lock);
    for (size_t i = 0; i < strays->count && !failure; i++)
        if (strays->list[i].candidate == candidate)
            failure = xstrdup(strays->list[i].failure);
    pthread_mutex_unlock(&strays->lock);
    return failure;
}

const struct stray *strays_at(const struct strays *strays, size_t index) {
    return strays && index < strays->count ? &strays->list[index] : NULL;
}
