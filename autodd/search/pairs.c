#include "autodd/search/pairs.h"

#include <math.h>

#include "common/base/alloc.h"

// A larger candidate has too many pairs.
enum { MOST_TOKENS = 500 };

struct single {
    const struct edit *edit;
    double promise;
};

struct pair {
    const struct edit *edits[2];
    double promise;
};

struct pairs {
    VEC(struct pair) left; // the most promising comes last
    struct table seen;     // hashes of candidates
    size_t chosen;
};

static bool is_new(struct pairs *pairs, const struct candidate *candidate) {
    bool *was_seen = table_insert(&pairs->seen, candidate->hash), is_first = !*was_seen;
    *was_seen = true;
    return is_first;
}

static int by_promise(const void *left, const void *right) {
    double a = ((const struct pair *)left)->promise, b = ((const struct pair *)right)->promise;
    return (a > b) - (a < b);
}

// What is left by now is mostly needed, so the less an edit takes, the better.
static double promise_of(const struct edit *edit, const struct candidate *edited,
                         const struct candidate *base) {
    return edit->prior * pow(fmin((double)edited->tokens / (double)base->tokens, 1), 8);
}

static struct pairs *list_pairs(struct proposal *proposal, struct proposer *proposer) {
    struct pairs *pairs = xmalloc(sizeof *pairs);
    *pairs = (struct pairs){.seen.value_size = 1};
    struct candidate *base = proposal->base;
    proposer_propose(proposer, base, STAGE_GROW, ROLE_ANY, &proposal->stages[STAGE_GROW]);
    VEC(struct single) singles = {0};
    for (enum pass_stage stage = STAGE_COARSE; stage < STAGE_COUNT; stage++) {
        for (size_t i = 0; stage != STAGE_LAST && i < proposal->stages[stage].edits.len; i++) {
            const struct edit *edit = &proposal->stages[stage].edits.items[i];
            struct candidate *edited = candidate_apply(base, &edit, 1, NULL);
            if ((edited->tokens < base->tokens || stage == STAGE_GROW) && is_new(pairs, edited))
                vec_push(&singles, (struct single){edit, promise_of(edit, edited, base)});
            candidate_release(edited);
        }
    }
    for (const struct single *one = singles.items; one < singles.items + singles.len; one++)
        for (const struct single *other = singles.items; other < one; other++)
            vec_push(&pairs->left, (struct pair){{one->edit, other->edit}, one->promise * other->promise});
    vec_sort(&pairs->left, by_promise);
    vec_release(&singles);
    return pairs;
}

struct choice pairs_choose(struct proposal *proposal, struct proposer *proposer, size_t most) {
    struct choice choice = {.is_pair = true};
    if (proposal->base->tokens > MOST_TOKENS)
        return choice;
    if (!proposal->pairs)
        proposal->pairs = list_pairs(proposal, proposer);
    struct pairs *pairs = proposal->pairs;
    while (!choice.batch.len && pairs->left.len && pairs->chosen < most) {
        struct pair pair = vec_pop(&pairs->left);
        struct candidate *edited = candidate_apply(proposal->base, pair.edits, COUNT_OF(pair.edits), NULL);
        if (edited->tokens < proposal->base->tokens && is_new(pairs, edited)) {
            vec_push(&choice.batch, pair.edits[0]);
            vec_push(&choice.batch, pair.edits[1]);
            pairs->chosen++;
        }
        candidate_release(edited);
    }
    return choice;
}

void pairs_free(struct pairs *pairs) {
    if (!pairs)
        return;
    vec_release(&pairs->left);
    table_clear(&pairs->seen);
    free(pairs);
}
