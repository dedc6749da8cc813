#include "autodd/languages/cuda/semantic/roles.h"

#include "autodd/languages/cuda/values/values.h"
#include "common/base/alloc.h"

bool is_qualified(const struct pass_context *c, const struct node *node) {
    uint32_t before = node->name - 1;
    before -= node->name && (c->at[before].word == KW_OPERATOR || c->at[before].word == '~');
    return node->name && node->kind != NODE_USING && !(node->flags & NODE_IS_FRIEND) &&
           c->at[before].word == KW_SCOPE;
}

bool has_namesake(const struct pass_context *c, uint32_t n) {
    const struct symbol *symbols = c->names->symbols.items, *symbol = &symbols[names_declared_by(c->unit, n)];
    return symbol->declaration != symbol->last_declaration ||
           symbols[c->names->first_of_word[symbol->word]].next_of_word;
}

bool is_overloaded(const struct pass_context *c, uint32_t n) {
    return c->nodes[n].flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR) || has_namesake(c, n);
}

// One that never ran may stand beside a library's.
bool is_the_callee(const struct pass_context *c, uint32_t function) {
    return !is_overloaded(c, function) && (c->nodes[c->nodes[function].parent].kind != NODE_NAMESPACE ||
                                           values_coverage(c->values, c->unit, function) == COVERAGE_RAN);
}

bool is_implicit_member(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_FUNCTION) {
        uint32_t end = node->body ? node->body : node->end;
        return node->flags & NODE_IS_STRUCTOR || node_has_word(c->unit, n, KW_VIRTUAL) ||
               token_find(c->tokens, node->parameters, end, KW_OVERRIDE) < end;
    }
    if (node->kind == NODE_VARIABLE || node->kind == NODE_GROUP)
        return !node_has_word(c->unit, n, KW_STATIC);
    if (node->kind == NODE_USING && node->name)
        return !names_is_used_outside(c->unit, n) || c->at[node->name - 2].word == c->at[node->name].word;
    return node->kind == NODE_CLASS ? !node->name || node->flags & NODE_IS_FRIEND
                                    : !node->name && c->at[node->head].word != KW_STATIC_ASSERT;
}

static bool is_weak(const struct pass_context *c, const struct node *node) {
    for (uint32_t t = node->first; t < node->type; t++)
        if (token_is(c->tokens, t, "weak"))
            return true;
    return false;
}

bool is_entry_point(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t word = c->at[node->head].word;
    if (node->kind == NODE_OTHER)
        return word != KW_STATIC_ASSERT && word != KW_EXTERN && word != ';';
    if (node->kind == NODE_USING)
        return !node->name;
    if (node->header || node_has_word(c->unit, n, KW_CONSTEXPR) || is_weak(c, node))
        return false;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_GROUP)
        return !node_has_word(c->unit, n, KW_CONST) && !node_has_word(c->unit, n, KW_EXTERN) &&
               !node_has_word(c->unit, n, KW_TYPEDEF) && !node_has_word(c->unit, n, KW_STATIC) &&
               (node->value || c->at[node->name + 1].word != '(');
    if (node->kind != NODE_FUNCTION || !node->body || is_qualified(c, node))
        return false;
    static const uint32_t private_words[] = {KW_INLINE,      KW_GNU_INLINE, KW_OLD_INLINE,
                                             KW_FORCEINLINE, KW_STATIC,     KW_CONSTEVAL};
    uint32_t first = c->names->symbols.items[names_declared_by(c->unit, n)].declaration;
    for (size_t i = 0; i < COUNT_OF(private_words); i++)
        if (node_has_word(c->unit, n, private_words[i]) ||
            (first && !c->nodes[first].body && node_has_word(c->unit, first, private_words[i])))
            return node->flags & NODE_IS_KERNEL;
    return true;
}

uint32_t next_item(const struct pass_context *c, uint32_t n) {
    bool enters = c->nodes[n].kind == NODE_NAMESPACE || c->nodes[n].kind == NODE_CLASS || !n;
    for (n = enters ? n + 1 : c->nodes[n].after;
         n < c->unit->outline.count && c->nodes[n].flags & NODE_IN_LIST;)
        n = c->nodes[n].after;
    return n < c->unit->outline.count ? n : 0;
}
