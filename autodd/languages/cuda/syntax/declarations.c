// Removes declarations that nothing names, or that have a namesake to stand in, and empties bodies.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/aggregates.h"
#include "autodd/languages/cuda/semantic/layouts.h"
#include "autodd/languages/cuda/semantic/reach.h"
#include "autodd/languages/cuda/semantic/roles.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/values/values.h"

// A specialisation needs its primary template.
static bool is_specialized_next(const struct pass_context *c, uint32_t n) {
    return c->names->symbols.items[names_declared_by(c->unit, n)].declaration == n &&
           c->nodes[c->names->next_declaration[n]].flags & NODE_SPECIALIZES;
}

static bool is_declaration(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_DIRECTIVE || node->kind == NODE_LABEL)
        return c->at[node->first].word == KW_PRAGMA;
    if (node->kind == NODE_NAMESPACE)
        return node->after == n + 1;
    if (node->kind == NODE_VARIABLE && node->flags & NODE_IN_LIST)
        return node_is_item(c->unit, node->parent);
    return node->kind == NODE_ENUMERATOR || node_is_item(c->unit, n);
}

void propose_declarations(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (!is_declaration(c, n))
            continue;
        bool is_used =
            node->kind != NODE_NAMESPACE && (declares_something_used(c, n) || is_specialized_next(c, n));
        enum coverage coverage = values_coverage(c->values, c->unit, n);
        bool has_rival = has_namesake(c, n) || (coverage == COVERAGE_NEVER_RAN && !is_the_callee(c, n));
        if (is_used && (is_specialized_next(c, n) || !has_rival))
            continue;
        float prior = is_used                                                   ? 0.4f
                      : node->flags & (NODE_IS_STRUCTOR | NODE_IS_OPERATOR)     ? 0.6f
                      : node->kind == NODE_VARIABLE || node->kind == NODE_GROUP ? 0.9f
                                                                                : 0.98f;
        if (fact_on(c, FACT_PROBED, node->body) &&
            (is_used || node->flags & (NODE_IS_STRUCTOR | NODE_IS_OPERATOR)))
            prior = is_never_instantiated(c, node->body) ? 0.9f : 0.1f;
        if (holds_a_place(c, n) || coverage == COVERAGE_RAN)
            prior = coverage == COVERAGE_RAN && is_used ? 0.001f : 0.05f;
        else if (coverage == COVERAGE_NEVER_RAN)
            prior = 0.9f;
        draft_delete_node(c, n);
        draft_set_exact(c, !is_used && !holds_a_place(c, n) && !may_take_unseen_values(c, n) &&
                               coverage != COVERAGE_RAN && !token_is(c->tokens, node->name, "main") &&
                               !(node->flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR)));
        float as_deletion = prior_of_deletion(c, prior);
        draft_emit(c, node->first, is_used, coverage == COVERAGE_NEVER_RAN ? prior : as_deletion);
    }
}

void propose_bodies(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if ((node->kind != NODE_FUNCTION && node->kind != NODE_LAMBDA) || !node->body)
            continue;
        // An empty body deduces void, and is no constant.
        bool is_deduced = c->at[node->type].word == KW_AUTO || c->at[node->type].word == KW_DECLTYPE;
        bool is_constant = node->type && node_has_word(c->unit, n, KW_CONSTEXPR);
        float compiles = is_deduced ? 0.15f : is_constant ? 0.5f : 0.98f;
        draft_delete(c, node->body + 1, c->at[node->body].partner);
        draft_set_exact(c, !is_deduced && values_coverage(c->values, c->unit, n) == COVERAGE_NEVER_RAN);
        draft_emit(c, node->body, 0,
                   prior_of_deletion(c, range_is_hot(c, node->name, node->name + 1) ? 0.15f : compiles));
    }
}

void propose_class_bodies(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (node->kind == NODE_BASE || node->kind == NODE_INITIALIZER) {
            draft_delete_node(c, n);
            draft_emit(c, node->first, 0, prior_of_deletion(c, node->kind == NODE_BASE ? 0.45f : 0.85f));
        }
        if (node->kind != NODE_CLASS || !node->body ||
            c->nodes[c->unit->owner[node->body + 1]].after == node->after)
            continue;
        draft_delete(c, node->body + 1, c->at[node->body].partner);
        draft_emit(c, node->body, 0, prior_of_deletion(c, 0.25f));
    }
}

// "struct A; void f(A *);" says no more than "void f(struct A *);".
static void propose_declaring_at_use(struct pass_context *c, uint32_t n, index_vec *uses) {
    const struct node *node = &c->nodes[n];
    if (node->header || node->end != node->first + 3 || c->nodes[node->parent].kind == NODE_CLASS ||
        !leads_few_declarations(c, n) || !find_outside_uses(c, n, uses) || !uses->len)
        return;
    uint32_t t = uses->items[0], before = c->at[t - 1].word;
    if (before == KW_SCOPE || word_class(before) == WORD_CLASS_KEY)
        return;
    draft_delete_node(c, n);
    draft_replace(c, t, t + 1, text_of(c, node->first, node->name + 1));
    draft_emit(c, node->name, 1, 0.3f);
}

void propose_forward_declarations(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c)
        if (c->nodes[n].kind == NODE_CLASS && c->nodes[n].name && !c->nodes[n].body)
            propose_declaring_at_use(c, n, &uses);
    vec_release(&uses);
}

void propose_prototypes(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (!node->body || !node->name || node->flags & NODE_EMBEDDED ||
            (c->runs && values_coverage(c->values, c->unit, n) != COVERAGE_NEVER_RAN))
            continue;
        uint32_t first = node->value ? node->value : node->body;
        if (node->kind == NODE_FUNCTION)
            draft_replace(c, first, node->end, ";");
        else if (node->kind == NODE_CLASS)
            draft_delete(c, first, token_skip(c->tokens, node->body));
        draft_emit(c, node->body, 0,
                   node->kind == NODE_FUNCTION && c->at[node->body + 1].word == '}'
                       ? 0.5f
                       : prior_of_deletion(c, 0.2f));
    }
}
