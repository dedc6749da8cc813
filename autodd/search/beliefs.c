#include "autodd/search/beliefs.h"

#include <math.h>

#include "common/base/alloc.h"

// That a batch which succeeded will do so again beside other edits.
#define PROVEN_CHANCE 0.92
#define DOUBTED_CHANCE 0.85
#define MAX_CHANCE 0.999999
#define LEAST_CHANCE 1e-4
// A pass's priors count for as much as this many outcomes of each kind, and each test fades the older ones.
#define PRIOR_WEIGHT 1.0
#define FADE 0.96
// Past this size, a run of successes grows the batches ever faster: there is far to go, and each step is
// slow.
#define BOLD_TOKENS 20000.0
// What is left of an edit's chance after it failed, once everything else is gone.
#define REVIVAL 0.6

struct belief {
    uint64_t failed_on; // the hash of the candidate where it last failed alone, plus the epoch
    uint64_t made;      // the hash of the candidate that its success made
    uint32_t tokens_then;
    uint16_t failures, proof_epoch;
    uint16_t under_test; // by this many jobs
    float proven_odds;   // 0 unless it succeeded
    float doubt;         // from failed batches: the odds are divided by 1 + doubt
};

void beliefs_init(struct beliefs *beliefs) {
    *beliefs = (struct beliefs){
        .edits = {.value_size = sizeof(struct belief)},
        .passes = {.value_size = sizeof(struct pass_record)},
    };
}

void beliefs_release(struct beliefs *beliefs) {
    table_clear(&beliefs->edits);
    table_clear(&beliefs->passes);
}

void beliefs_forget_edits(struct beliefs *beliefs) {
    table_clear(&beliefs->edits);
}

void beliefs_forget_passes(struct beliefs *beliefs) {
    for (size_t i = 0; i < beliefs->passes.count; i++) {
        struct pass_record *record = beliefs_record_at(beliefs, i);
        record->tallies[false] = record->tallies[true] = (struct tally){0};
    }
}

void beliefs_doubt_proofs(struct beliefs *beliefs) {
    beliefs->proof_epoch++;
}

void beliefs_doubt_failures(struct beliefs *beliefs) {
    beliefs->epoch++;
}

static double odds_of(double chance) {
    return chance / (1 - chance);
}

static double prior_of(const struct edit *edit) {
    return fmin(fmax(edit->prior, 0.01), 0.99);
}

static struct pass_record *beliefs_record(struct beliefs *beliefs, const struct pass *pass) {
    struct pass_record *record = table_insert(&beliefs->passes, (uintptr_t)pass);
    record->pass = pass;
    return record;
}

void beliefs_count_test(struct beliefs *beliefs, const edit_set *batch, bool kept, double seconds) {
    struct pass_record *record = beliefs_record(beliefs, batch->items[0]->pass);
    record->tests++;
    record->successes += kept;
    record->seconds += seconds;
}

void beliefs_count_gain(struct beliefs *beliefs, const edit_set *batch, double tokens) {
    beliefs_record(beliefs, batch->items[0]->pass)->tokens_removed += tokens;
}

static const struct pass_record *record_of(const struct beliefs *beliefs, const struct edit *edit) {
    static const struct pass_record untried;
    const struct pass_record *record = table_find(&beliefs->passes, (uintptr_t)edit->pass);
    return record ? record : &untried;
}

static double chance_from(const struct beliefs *beliefs, const struct edit *edit, const struct belief *belief,
                          const struct candidate *candidate) {
    const struct tally *tally = &record_of(beliefs, edit)->tallies[edit->exact];
    double loss_weight = PRIOR_WEIGHT / (1 + sqrt((double)candidate->tokens / BOLD_TOKENS));
    double odds = odds_of(prior_of(edit)) * (tally->kept + PRIOR_WEIGHT) /
                  (tally->expected_kept + PRIOR_WEIGHT) * (tally->expected_lost + loss_weight) /
                  (tally->lost + loss_weight);
    if (belief && belief->proven_odds) {
        odds = belief->proof_epoch == beliefs->proof_epoch ? belief->proven_odds : odds_of(DOUBTED_CHANCE);
    } else if (belief && belief->failures) {
        double shrunk = fmax(0, 1 - (double)candidate->tokens / (belief->tokens_then + 1.0));
        odds = fmin(odds, 1) * REVIVAL * shrunk * shrunk / (belief->failures * belief->failures);
    }
    odds /= 1 + (belief ? belief->doubt : 0);
    return fmin(fmax(odds / (1 + odds), LEAST_CHANCE), MAX_CHANCE);
}

double beliefs_chance(const struct beliefs *beliefs, const struct edit *edit,
                      const struct candidate *candidate) {
    const struct belief *belief = table_find(&beliefs->edits, edit->key);
    if (belief && (belief->under_test || belief->failed_on == candidate->hash + beliefs->epoch))
        return 0;
    return chance_from(beliefs, edit, belief, candidate);
}

bool beliefs_is_proven(const struct beliefs *beliefs, const struct edit *edit) {
    const struct belief *belief = table_find(&beliefs->edits, edit->key);
    return belief && belief->proven_odds && !belief->doubt && belief->proof_epoch == beliefs->proof_epoch;
}

bool beliefs_went_into(const struct beliefs *beliefs, const struct edit *edit, uint64_t hash) {
    const struct belief *belief = table_find(&beliefs->edits, edit->key);
    return belief && belief->made == hash;
}

void beliefs_note_offer(struct beliefs *beliefs, const struct edit *edit, const struct candidate *candidate) {
    struct belief *belief = table_find(&beliefs->edits, edit->key);
    if (belief && belief->made == candidate->hash)
        *belief = (struct belief){.under_test = belief->under_test};
}

bool beliefs_has_failed(const struct beliefs *beliefs, const struct edit *edit) {
    const struct belief *belief = table_find(&beliefs->edits, edit->key);
    return belief && belief->failures;
}

bool beliefs_any_under_test(const struct beliefs *beliefs, const edit_set *edits) {
    for (size_t i = 0; i < edits->len; i++) {
        const struct belief *belief = table_find(&beliefs->edits, edits->items[i]->key);
        if (belief && belief->under_test)
            return true;
    }
    return false;
}

static struct belief *belief_of(struct beliefs *beliefs, const struct edit *edit) {
    return table_insert(&beliefs->edits, edit->key);
}

void beliefs_set_under_test(struct beliefs *beliefs, const edit_set *batch, bool under_test) {
    for (size_t i = 0; i < batch->len; i++) {
        struct belief *belief = belief_of(beliefs, batch->items[i]);
        if (under_test)
            belief->under_test++;
        else if (belief->under_test) // unless it was forgotten meanwhile
            belief->under_test--;
    }
}

// Only an edit's first test says something about its pass. `kept` may be a probability.
static void learn_pass(struct beliefs *beliefs, const struct edit *edit, double kept, size_t batch_size) {
    const struct belief *belief = belief_of(beliefs, edit);
    if (belief->proven_odds || belief->failures)
        return;
    struct tally *tally = &beliefs_record(beliefs, edit->pass)->tallies[edit->exact];
    double fade = pow(FADE, 1.0 / (double)batch_size);
    tally->kept = tally->kept * fade + kept;
    tally->lost = tally->lost * fade + 1 - kept;
    tally->expected_kept = tally->expected_kept * fade + prior_of(edit);
    tally->expected_lost = tally->expected_lost * fade + 1 - prior_of(edit);
}

void beliefs_note_success(struct beliefs *beliefs, const edit_set *batch, const struct candidate *result) {
    float odds = (float)odds_of(pow(PROVEN_CHANCE, 1 / ((double)batch->len + 0.01)));
    for (size_t i = 0; i < batch->len; i++) {
        learn_pass(beliefs, batch->items[i], 1, batch->len);
        struct belief *belief = belief_of(beliefs, batch->items[i]);
        *belief = (struct belief){.made = result->hash,
                                  .under_test = belief->under_test,
                                  .proven_odds = odds,
                                  .proof_epoch = beliefs->proof_epoch};
    }
}

void beliefs_rule_out(struct beliefs *beliefs, const struct edit *edit, const struct candidate *base) {
    struct belief *belief = belief_of(beliefs, edit);
    *belief = (struct belief){
        .failed_on = base->hash + beliefs->epoch,
        .tokens_then = (uint32_t)base->tokens,
        .failures = belief->failures + (belief->failures < 1000),
        .under_test = belief->under_test,
    };
}

void beliefs_note_failure(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base) {
    if (batch->len == 1) {
        learn_pass(beliefs, batch->items[0], 0, 1);
        beliefs_rule_out(beliefs, batch->items[0], base);
        return;
    }
    double *chances = xcalloc(batch->len, sizeof *chances), all_keep = 1;
    for (size_t i = 0; i < batch->len; i++)
        all_keep *= chances[i] =
            chance_from(beliefs, batch->items[i], belief_of(beliefs, batch->items[i]), base);
    for (size_t i = 0; i < batch->len; i++) {
        double after = fmax((chances[i] - all_keep) / (1 - all_keep), LEAST_CHANCE);
        learn_pass(beliefs, batch->items[i], after, batch->len);
        struct belief *belief = belief_of(beliefs, batch->items[i]);
        // Always a little, so that the same batch is not chosen again.
        belief->doubt = (float)((1 + belief->doubt) * fmax(odds_of(chances[i]) / odds_of(after), 1.2) - 1);
    }
    free(chances);
}

void beliefs_note_suspects(struct beliefs *beliefs, const edit_set *suspects, const struct candidate *base) {
    beliefs_note_failure(beliefs, suspects, base);
    // It was not tested alone, so the last sweep still owes it a test.
    if (suspects->len == 1)
        belief_of(beliefs, suspects->items[0])->failed_on = 0;
}
