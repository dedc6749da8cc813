// Puts in the constants that a run has shown, and keeps only the branches that it took.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"
#include "autodd/languages/cuda/values/values.h"
#include "common/base/str.h"

// The program does the same, but a compiler that knows more may leave out the faulting access.
#define SEEN_PRIOR 0.98f
#define HOT_PRIOR 0.5f

static bool draft_variable(struct pass_context *c, const struct site *site, const char *literal) {
    const struct node *node = &c->nodes[site->node];
    index_vec uses = {0};
    bool is_constant = find_outside_uses(c, site->node, &uses);
    for (size_t i = 0; is_constant && i < uses.len; i++)
        is_constant = !is_changed_at(c, uses.items[i]);
    for (size_t i = 0; is_constant && i < uses.len; i++)
        draft_replace(c, uses.items[i], uses.items[i] + 1, literal);
    bool is_used = uses.len;
    vec_release(&uses);
    if (node->kind == NODE_VARIABLE && is_constant)
        draft_delete_node(c, site->node);
    else if (node->kind == NODE_VARIABLE && c->at[node->value].word == '=')
        draft_replace(c, node->value + 1, node->end - (c->at[node->end - 1].word == ';'), literal);
    return is_used;
}

// A condition that does something, such as a call that is checked, has to stay.
static bool calls_something(const struct pass_context *c, struct span range) {
    for (uint32_t t = range.first + 1; t < range.end; t++)
        if (c->at[t].word == '(' && c->at[t - 1].kind == TOKEN_NAME)
            return true;
    return false;
}

void propose_seen_values(struct pass_context *c) {
    site_vec sites = c->values ? sites_find(c->unit) : (site_vec){0};
    for (const struct site *site = sites.items; site < sites.items + sites.len; site++) {
        const char *literal = values_find(c->values, site_key(c->unit, site));
        float prior = range_is_hot(c, site->span.first, site->span.end) ? HOT_PRIOR : SEEN_PRIOR;
        if (!literal)
            continue;
        if (site->kind == SITE_CONDITION || site->kind == SITE_TEST)
            prior *= calls_something(c, site->span) ? 0.9f : 1;
        if (site->kind == SITE_MEMBER) {
            draft_replace(c, site->span.first, site->span.end, literal);
        } else if (site->kind == SITE_TEST) {
            draft_replace(c, site->span.first, site->span.end, str_equal(literal, "true") ? "1" : "0");
        } else if (site->kind == SITE_CONDITION) {
            draft_known_condition(c, site->node, str_equal(literal, "true"));
        } else if (site->kind == SITE_COUNTER) {
            draft_single_round(c, site->node, literal);
        } else if (!draft_variable(c, site, literal)) {
            draft_discard(c); // its declaration goes by other means
            continue;
        }
        prior_of_deletion(c, 1); // for what it releases
        draft_emit(c, site->span.first, mix_numbers(site->kind, hash_text(literal)), prior);
    }
    vec_release(&sites);
}
