// Removes what decorates a declaration: specifiers, attributes, initializers, bounds, unused names.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { FEW_CONSTS = 4 };

static float specifier_prior(uint32_t word) {
    if (word == KW_GLOBAL || word == KW_DEVICE || word == KW_SHARED || word == KW_FRIEND)
        return 0.15f;
    return word == KW_CONSTEXPR || word == KW_STATIC || word == KW_NOINLINE || word == KW_VIRTUAL ? 0.45f
                                                                                                  : 0.8f;
}

// The tighter a kernel's limit on registers, the less code it takes to pass it. ptxas raises a lower one to
// this.
void propose_register_limits(struct pass_context *c) {
    FOR_TOKENS (t, c) {
        if (!c->counts_registers || c->at[t].word != KW_LAUNCH_BOUNDS)
            continue;
        draft_replace(c, t, skip_attribute(c->tokens, t), "__maxnreg__(24)");
        draft_emit_alone(c, t, 0, 0.8f);
    }
}

// A definition may take __device__ from a header's prototype, but that header could then never go.
static bool needs_own_space(const struct pass_context *c, uint32_t t) {
    uint32_t n = c->unit->owner[t];
    if (c->at[t].word != KW_DEVICE || c->nodes[n].kind != NODE_FUNCTION || !c->nodes[n].body)
        return false;
    const struct node *first = &c->nodes[c->names->symbols.items[names_declared_by(c->unit, n)].declaration];
    return unit_file_at(c->unit, c->at[first->first].start) != unit_file_at(c->unit, c->at[t].start);
}

// What it says is a hint to the compiler, which a program's own bug does without.
static bool is_only_a_hint(const struct pass_context *c, uint32_t t) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    uint32_t word = c->at[t].word;
    return word == KW_FORCEINLINE || word == KW_INLINE || word == KW_RESTRICT || word == KW_PRAGMA ||
           (word == KW_ATTRIBUTE && token_is(c->tokens, t + 3, "unused")) ||
           (word == KW_STATIC && owner->kind == NODE_FUNCTION && c->nodes[owner->parent].kind != NODE_CLASS);
}

// As in "struct range keys", which only C needs.
static bool is_needless_class_key(const struct pass_context *c, uint32_t t) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    return word_class(c->at[t].word) == WORD_CLASS_KEY && owner->kind != NODE_CLASS &&
           owner->kind != NODE_ENUM && owner->kind != NODE_TEMPLATE_PARAMETER &&
           c->nodes[names_declaration_of(c->unit, t + 1)].kind == NODE_CLASS &&
           c->at[t + 1].word != c->at[t + 2].word;
}

// One const often calls for another, so that neither can go alone.
static void propose_no_const(struct pass_context *c) {
    FOR_TOKENS (t, c)
        if (c->at[t].word == KW_CONST && !unit_is_frozen(c->unit, c->at[t].start, token_stop(c->tokens, t)))
            draft_delete(c, t, t + 1);
    if (c->draft.len > 1 && c->draft.len <= FEW_CONSTS)
        draft_emit_alone(c, 0, c->draft.len, 0.2f);
    draft_discard(c);
}

void propose_qualifiers(struct pass_context *c) {
    propose_no_const(c);
    FOR_TOKENS (t, c) {
        uint32_t word = c->at[t].word, before = c->at[t - 1].word, past = skip_attribute(c->tokens, t);
        const struct node *owner = &c->nodes[c->unit->owner[t]];
        draft_set_exact(c, is_only_a_hint(c, t) || is_needless_class_key(c, t));
        if (c->runs && is_only_a_hint(c, t))
            propose_deletion(c, t, past != t ? past : t + 1, 0.9f);
        else if (is_needless_class_key(c, t))
            propose_deletion(c, t, t + 1, 0.95f);
        else if (past != t)
            propose_deletion(c, t, past, 0.8f);
        else if (word_class(word) == WORD_SPECIFIER && word != KW_TYPEDEF && !needs_own_space(c, t))
            propose_deletion(c, t, t + 1 + (word == KW_EXTERN && c->at[t + 1].kind == TOKEN_STRING),
                             specifier_prior(word));
        else if (word_class(word) == WORD_TYPE && word_class(c->at[t + 1].word) == WORD_TYPE)
            propose_deletion(c, t, t + 1, 0.7f);
        else if (word == KW_REQUIRES && before != KW_REQUIRES && before != '=')
            propose_deletion(c, t, skip_requires(c->tokens, t), 0.8f);
        else if ((word == KW_TYPENAME && !(owner->flags & NODE_IS_TYPE)) ||
                 (word == KW_TEMPLATE && (before == KW_SCOPE || before == '.' || before == KW_ARROW)) ||
                 word == KW_ELLIPSIS)
            propose_deletion(c, t, t + 1, 0.25f);
        else if (word == KW_PUBLIC || word == KW_PRIVATE || word == KW_PROTECTED)
            propose_deletion(c, t, t + 1 + (c->at[t + 1].word == ':'), word == KW_PUBLIC ? 0.4f : 0.85f);
        else if (word == KW_THIS && c->at[t + 1].word == KW_ARROW)
            propose_deletion(c, t, t + 2,
                             c->nodes[node_around(c->unit, c->unit->owner[t], NODE_CLASS)].value ? 0.2f
                                                                                                 : 0.8f);
        else if (token_opens(c->tokens, t, KW_LAUNCH))
            propose_deletion(c, t, token_skip(c->tokens, t), 0.05f);
    }
}

// As a struct, a class needs no access specifiers.
static void propose_struct(struct pass_context *c, uint32_t n) {
    FOR_CHILDREN (child, c->nodes, n) {
        const struct node *node = &c->nodes[child];
        if (node->kind == NODE_LABEL)
            draft_delete_node(c, child);
        else if (node->kind == NODE_BASE && c->at[node->first].word == KW_PUBLIC)
            draft_delete(c, node->first, node->first + 1);
    }
    if (c->draft.len && c->at[c->nodes[n].type].word == KW_CLASS)
        draft_replace(c, c->nodes[n].type, c->nodes[n].type + 1, "struct");
    draft_set_exact(c, true);
    draft_emit(c, c->nodes[n].type, 0, 0.9f);
}

// What is private stands in the way of other edits.
void propose_open_classes(struct pass_context *c) {
    FOR_NODES (n, c)
        if (c->nodes[n].kind == NODE_CLASS && c->at[c->nodes[n].type].word == KW_CLASS &&
            c->nodes[n].after > n + 1)
            draft_replace(c, c->nodes[n].type, c->nodes[n].type + 1, "struct");
    draft_emit(c, 0, 0, 0.9f);
}

// Whoever gets its address may go past it, which no guard sees in registers.
static bool lends_an_element(const struct pass_context *c, const index_vec *uses) {
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t t = uses->items[i];
        if (c->at[t - 1].word == '&' && !ends_operand(c->tokens, t - 2) &&
            c->at[token_skip(c->tokens, t + 1)].word != '[')
            return true;
    }
    return false;
}

static bool use_one_element(const struct pass_context *c, const index_vec *uses) {
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t t = uses->items[i];
        if (c->at[t + 1].word != '[' || c->at[t + 1].partner != t + 3 || !token_is(c->tokens, t + 2, "0"))
            return false;
    }
    return uses->len;
}

// Takes a level of indirection off a variable, and off its uses.
static void propose_scalar(struct pass_context *c, uint32_t n, uint32_t first, index_vec *uses) {
    if (!find_outside_uses(c, n, uses) || (c->runs && first > c->nodes[n].name && lends_an_element(c, uses)))
        return;
    draft_delete(c, first, token_skip(c->tokens, first));
    draft_set_exact(c, first > c->nodes[n].name && c->nodes[n].kind == NODE_VARIABLE &&
                           (!c->nodes[n].value || c->at[c->nodes[n].value + 2].word == '}') &&
                           !node_has_word(c->unit, n, KW_EXTERN) && use_one_element(c, uses));
    for (size_t i = 0; i < uses->len && c->at[first].word != '&' && c->at[first].word != KW_AND; i++) {
        uint32_t t = uses->items[i];
        if (token_opens(c->tokens, t + 1, '['))
            draft_delete(c, t + 1, token_skip(c->tokens, t + 1));
        else if (c->at[t - 1].word == '*' && !ends_operand(c->tokens, t - 2))
            draft_delete(c, t - 1, t);
        else if (c->at[t + 1].word == KW_ARROW)
            draft_replace(c, t + 1, t + 2, ".");
    }
    draft_emit(c, first, 1, 0.35f);
}

static float initializer_prior(const struct pass_context *c, uint32_t n) {
    if (c->at[c->nodes[n].type].word == KW_AUTO || node_has_word(c->unit, n, KW_CONSTEXPR) ||
        node_has_word(c->unit, n, KW_CONST))
        return 0.05f;
    return c->nodes[n].flags & NODE_IN_LIST ? 0.4f : 0.7f;
}

static void propose_declarator(struct pass_context *c, uint32_t n, index_vec *uses) {
    const struct node *node = &c->nodes[n];
    uint32_t end = node->end - (c->at[node->end - 1].word == ';'), stop = node->name    ? node->name
                                                                          : node->value ? node->value
                                                                                        : end;
    for (uint32_t t = node->type_end > node->first ? node->type_end : node->first; node->type && t < stop;
         t = token_skip(c->tokens, t))
        if (c->at[t].word == '*' || c->at[t].word == '&' || c->at[t].word == KW_AND)
            propose_scalar(c, n, t, uses);
    if (node->name && node->kind != NODE_FUNCTION && token_opens(c->tokens, node->name + 1, '['))
        propose_scalar(c, n, node->name + 1, uses);
    if (node->value && node->kind != NODE_ALIAS && (node->kind != NODE_FUNCTION || !node->body)) {
        draft_delete(c, node->value, end);
        draft_emit(c, node->value, 0, prior_of_deletion(c, initializer_prior(c, n)));
    }
    if ((node->kind == NODE_PARAMETER || node->kind == NODE_TEMPLATE_PARAMETER) && node->name &&
        !declares_something_used(c, n)) {
        draft_set_exact(c, true);
        propose_deletion(c, node->name, node->name + 1, 0.97f);
    }
}

void propose_declarators(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (node->kind == NODE_CLASS)
            propose_struct(c, n);
        else if (node->kind != NODE_ENUM && node->kind != NODE_INITIALIZER && node->kind != NODE_BASE)
            propose_declarator(c, n, &uses);
    }
    vec_release(&uses);
}
