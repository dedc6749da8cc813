// Puts in the constants that a run has shown, and keeps only the branches that it took.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/effects.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"
#include "autodd/languages/cuda/values/values.h"
#include "common/base/str.h"

// For an edit that is not exact.
#define PRIOR 0.6f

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

void propose_seen_values(struct pass_context *c) {
    site_vec sites = c->values ? sites_find(c->unit) : (site_vec){0};
    for (const struct site *site = sites.items; site < sites.items + sites.len; site++) {
        const char *literal = values_find(c->values, site_key(c->unit, site));
        if (!literal || site->kind == SITE_ENTRY || (site->kind == SITE_CASE && str_equal(literal, "true")))
            continue;
        // A condition may do something, such as a call that is checked.
        draft_set_exact(c, site->kind < SITE_CONDITION || !has_effects(c, site->span));
        if (site->kind == SITE_MEMBER || site->kind == SITE_SIZE) {
            draft_replace(c, site->span.first, site->span.end, literal);
        } else if (site->kind == SITE_CASE) {
            draft_delete(c, site->span.first, end_of_sequel(c->unit, site->node));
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
        draft_emit(c, site->span.first, mix_numbers(site->kind, hash_text(literal)), PRIOR);
    }
    vec_release(&sites);
}
