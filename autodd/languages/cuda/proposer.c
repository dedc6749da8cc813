#include "autodd/languages/cuda/analysis/clues.h"
#include "autodd/languages/cuda/analysis/pull.h"
#include "autodd/languages/cuda/draft.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/cut_memory.h"
#include "common/base/alloc.h"

struct proposer {
    struct unit *unit;
    struct facts *facts;
    struct clues clues;
    uint32_t *hot_before; // these two are for `unit`
    double *pull_before;
    struct cut_memory cuts;
    bool runs;
};

struct proposer *proposer_create(void) {
    return xcalloc(1, sizeof(struct proposer));
}

static void forget_parse(struct proposer *proposer) {
    unit_free(proposer->unit);
    free(proposer->hot_before);
    free(proposer->pull_before);
    proposer->pull_before = NULL;
    proposer->unit = NULL;
    proposer->hot_before = NULL;
}

void proposer_free(struct proposer *proposer) {
    if (!proposer)
        return;
    forget_parse(proposer);
    facts_free(proposer->facts);
    clues_release(&proposer->clues);
    cut_memory_release(&proposer->cuts);
    free(proposer);
}

static const struct unit *parse(struct proposer *proposer, struct candidate *candidate) {
    if (proposer->unit && proposer->unit->candidate == candidate)
        return proposer->unit;
    forget_parse(proposer);
    proposer->unit = unit_parse(candidate, proposer->facts);
    proposer->hot_before = clues_count_hot(&proposer->clues, proposer->unit);
    proposer->pull_before = proposer->unit->nodes ? pull_before_each_token(proposer->unit) : NULL;
    return proposer->unit;
}

void proposer_propose_pass(struct proposer *proposer, struct candidate *candidate, const struct pass *pass,
                           struct edit_list *out) {
    if (pass->language != candidate->language)
        return;
    struct pass_context context = pass_context_for(parse(proposer, candidate), pass, out);
    context.facts = proposer->facts;
    context.hot_before = proposer->hot_before;
    context.pull_before = proposer->pull_before;
    context.cuts = &proposer->cuts;
    context.runs = proposer->runs;
    pass->propose(&context);
    pass_context_release(&context);
}

void proposer_propose(struct proposer *proposer, struct candidate *candidate, enum pass_stage stage,
                      struct edit_list *out) {
    for (size_t i = 0; i < pass_count; i++)
        if (pass_table[i].stage == stage)
            proposer_propose_pass(proposer, candidate, &pass_table[i], out);
}

void proposer_note_failure(struct proposer *proposer, struct candidate *candidate, const char *output,
                           size_t len) {
    clues_read(&proposer->clues, parse(proposer, candidate), output, len);
    free(proposer->hot_before);
    proposer->hot_before = clues_count_hot(&proposer->clues, proposer->unit);
}

bool proposer_note_rejection(struct proposer *proposer, const struct edit *edit, const char *output,
                             size_t len) {
    return cut_memory_learn(&proposer->cuts, edit->key, output, len);
}

void proposer_expect_runs(struct proposer *proposer) {
    proposer->runs = true;
}

void proposer_set_facts(struct proposer *proposer, struct facts *facts) {
    forget_parse(proposer);
    facts_free(proposer->facts);
    proposer->facts = facts;
    cut_memory_note_facts(&proposer->cuts);
}

// Facts tell about templates, deduced types and constants; code with none of those gains little.
static bool has_hidden_meaning(const struct unit *unit) {
    for (uint32_t t = 1; t < unit->tokens.end; t++) {
        uint32_t word = unit->at[t].word;
        if (word == KW_TEMPLATE || word == KW_AUTO || word == KW_DECLTYPE || word == KW_CONSTEXPR ||
            (word == KW_SCOPE && unit->at[t + 1].kind == TOKEN_NAME))
            return true;
    }
    return false;
}

bool proposer_wants_facts(struct proposer *proposer, struct candidate *candidate) {
    if (candidate->language != LANGUAGE_CUDA || !has_hidden_meaning(parse(proposer, candidate)))
        return false;
    size_t then = proposer->facts ? proposer->facts->tokens : 0, now = candidate->tokens;
    return now > then || now * 2 < then;
}
