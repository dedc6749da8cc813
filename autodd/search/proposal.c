#include "autodd/search/proposal.h"

#include <math.h>
#include <xxhash.h>

#include "autodd/search/pairs.h"
#include "common/base/alloc.h"

// What an edit that saves no tokens is worth.
#define BYTES_ONLY_GAIN 0.2
// Below this size, tests get no quicker.
#define SMALL_TOKENS 100
#define MERGE_CHANCE 0.9
#define LARGE_CUT_SHARE 0.1
// Past this size, the later stages take long to propose.
#define HUGE_TOKENS 300000

struct proposal *proposal_create(struct candidate *base) {
    struct proposal *proposal = xcalloc(1, sizeof *proposal);
    proposal->references = 1;
    proposal->seen.value_size = 1;
    proposal->base = candidate_retain(base);
    return proposal;
}

struct proposal *proposal_retain(struct proposal *proposal) {
    proposal->references++;
    return proposal;
}

void proposal_release(struct proposal *proposal) {
    if (!proposal || --proposal->references > 0)
        return;
    for (int i = 0; i < STAGE_COUNT; i++)
        edit_list_release(&proposal->stages[i]);
    table_clear(&proposal->seen);
    candidate_release(proposal->base);
    candidate_release(proposal->tidied);
    pairs_free(proposal->pairs);
    free(proposal);
}

// A stage is proposed once the yield of those before it is under this.
static double opening_yield(enum pass_stage stage, size_t tokens) {
    switch (stage) {
    case STAGE_MEDIUM:
        return tokens > HUGE_TOKENS ? 60 : 0.1 * (double)tokens;
    case STAGE_FINE:
        return tokens > HUGE_TOKENS ? 10 : fmax(fmin(10, 0.05 * (double)tokens), 0.02 * (double)tokens);
    case STAGE_LAST:
        return 0.5;
    default:
        return INFINITY;
    }
}

static double tokens_of_files(const struct edit *edit, const struct candidate *base) {
    size_t tokens = 0;
    for (uint32_t i = 0; i < edit->count; i++)
        if (!i || edit->replacements[i].file != edit->replacements[i - 1].file)
            tokens += base->files.items[edit->replacements[i].file]->tokens;
    return (double)tokens;
}

// The work that is left goes with the logarithm of the size, so a deep cut is worth more than its tokens.
static double worth_of(const struct edit *edit, const struct candidate *base) {
    double gain = fmax(edit->gain, BYTES_ONLY_GAIN), size = (double)base->tokens + SMALL_TOKENS;
    return edit->alone && gain < (double)base->tokens ? -size * log1p(-gain / size) : gain;
}

static void add_options(option_vec *options, option_vec *proven, const struct proposal *proposal,
                        enum pass_stage stage, const struct beliefs *beliefs, const struct goal *goal) {
    const struct edit_list *list = &proposal->stages[stage];
    for (size_t i = 0; i < list->edits.len; i++) {
        const struct edit *edit = &list->edits.items[i];
        if (goal->tokens_only && edit->gain <= 0 && stage != STAGE_OPEN)
            continue;
        struct option option = {edit, beliefs_chance(beliefs, edit, proposal->base),
                                worth_of(edit, proposal->base)};
        // Laying code bare gains nothing by itself, but lets everything else work.
        if (stage == STAGE_OPEN && !beliefs_has_failed(beliefs, edit))
            option.gain = fmax(option.gain, 0.1 * (double)proposal->base->tokens);
        option.gain += edit->pass->bonus ? edit->pass->bonus * tokens_of_files(edit, proposal->base) : 0;
        bool is_proven = beliefs_is_proven(beliefs, edit);
        if (is_proven && (!proposal->ahead || option.chance > 0))
            vec_push(proven, (struct option){edit, 0.5, option.gain});
        else if (!is_proven && option.chance > (proposal->bet ? LONG_SHOT_CHANCE : 0) &&
                 !(goal->excursion && stage != STAGE_COARSE && beliefs_has_failed(beliefs, edit)))
            vec_push(options, option);
    }
}

// Several passes may offer the same change, and what is learnt of one would not reach its twin.
static void drop_twins(struct table *seen, struct edit_list *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->edits.len; i++) {
        const struct edit *edit = &list->edits.items[i];
        uint64_t hash = 0;
        for (uint32_t j = 0; j < edit->count; j++) {
            const struct replacement *change = &edit->replacements[j];
            uint32_t place[] = {change->kind, change->file, change->start, change->end};
            hash = XXH3_64bits_withSeed(change->text, change->len,
                                        XXH3_64bits_withSeed(place, sizeof place, hash));
        }
        bool *is_twin = table_insert(seen, hash);
        if (!*is_twin)
            list->edits.items[kept++] = *edit;
        *is_twin = true;
    }
    list->edits.len = kept;
}

static void open_stage(struct proposal *proposal, const struct chooser *chooser) {
    double start = chooser->clock->now(chooser->clock);
    enum pass_stage stage = (enum pass_stage)proposal->opened++;
    proposer_propose(chooser->proposer, proposal->base, stage, chooser->goal->only, &proposal->stages[stage]);
    drop_twins(&proposal->seen, &proposal->stages[stage]);
    for (size_t i = 0; i < proposal->stages[stage].edits.len; i++) {
        struct edit *edit = &proposal->stages[stage].edits.items[i];
        edit->alone |= chooser->goal->singly;
        beliefs_note_offer(chooser->beliefs, edit, proposal->base);
    }
    proposal->seconds += chooser->clock->now(chooser->clock) - start;
}

static bool awaits_test(const edit_set *merge, const struct beliefs *beliefs,
                        const struct proposal *proposal) {
    for (size_t i = 0; i < merge->len; i++)
        if (beliefs_chance(beliefs, merge->items[i], proposal->base) > 0 &&
            !beliefs_went_into(beliefs, merge->items[i], proposal->current))
            return true;
    return false;
}

static double expected_gain(const struct option *option) {
    return option->chance * option->gain;
}

// With many workers there is always a merge under way, which must not keep out a far larger cut that overlaps
// it.
static struct option outweighing(const option_vec *options, const option_vec *proven, size_t tokens) {
    struct option best = {0};
    double proven_gain = 0;
    for (size_t i = 0; i < proven->len; i++)
        proven_gain += proven->items[i].gain;
    // Gains overlap, and count code that only such a cut will take.
    proven_gain = fmin(proven_gain, LARGE_CUT_SHARE * (double)tokens);
    for (size_t i = 0; i < options->len && proven->len; i++)
        if (options->items[i].edit->alone &&
            expected_gain(&options->items[i]) > fmax(proven_gain, expected_gain(&best)))
            best = options->items[i];
    return best;
}

static void estimate(struct choice *choice, const struct beliefs *beliefs, const struct candidate *base) {
    bool is_merge = !isfinite(choice->yield);
    choice->chance = is_merge ? MERGE_CHANCE : 1;
    for (size_t i = 0; i < choice->batch.len; i++) {
        choice->chance *= is_merge ? 1 : beliefs_chance(beliefs, choice->batch.items[i], base);
        choice->gain += fmax(choice->batch.items[i]->gain, BYTES_ONLY_GAIN);
    }
}

struct choice proposal_choose(struct proposal *proposal, const struct chooser *chooser, int least_stage) {
    const struct beliefs *beliefs = chooser->beliefs;
    const struct goal *goal = chooser->goal;
    struct choice choice = {0};
    option_vec options = {0}, proven = {0};

    while (proposal->opened <= STAGE_COARSE || proposal->opened <= least_stage)
        open_stage(proposal, chooser);
    for (int stage = 0; stage < proposal->opened; stage++)
        add_options(&options, &proven, proposal, (enum pass_stage)stage, beliefs, goal);
    struct option cut =
        proposal->current ? (struct option){0} : outweighing(&options, &proven, proposal->base->tokens);
    if (cut.edit) {
        vec_push(&choice.batch, cut.edit);
        choice.yield = expected_gain(&cut);
        choice.leaves_proven = true;
    }
    while (!cut.edit) {
        batch_merge(&proven, &options, proposal->base, &choice.assumed);
        if (awaits_test(&choice.assumed, beliefs, proposal)) {
            vec_release(&choice.batch);
            choice = (struct choice){.batch = choice.assumed, .yield = INFINITY};
            break;
        }
        choice.yield = batch_choose(&options, proposal->base, chooser->success_cost, &choice.batch);
        enum pass_stage next = (enum pass_stage)proposal->opened;
        if (next == STAGE_GROW || proposal->current ||
            (choice.batch.len && choice.yield >= opening_yield(next, proposal->base->tokens)))
            break;
        open_stage(proposal, chooser);
        add_options(&options, &proven, proposal, next, beliefs, goal);
    }
    vec_release(&proven);
    vec_release(&options);
    estimate(&choice, beliefs, proposal->base);
    return choice;
}

void choice_release(struct choice *choice) {
    vec_release(&choice->batch);
    vec_release(&choice->assumed);
}
