// Makes types plainer: by guessing, and by what clang worked out for aliases, deduced types and constants.
#include <string.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/layouts.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

enum { BUILTIN_VARIANT = 16, OWNER_VARIANT }; // beyond those of the other edits at a type

// A function that returns nothing keeps the expressions that it used to return.
static void propose_void(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t name = qualified_name_start(c->tokens, node->name - !!(node->flags & NODE_IS_OPERATOR));
    if (c->at[node->type].word == KW_VOID || name < node->type_end)
        return;
    draft_replace(c, node->type, node->type_end, "void");
    for (uint32_t t = node->type_end; t < name; t = token_skip(c->tokens, t))
        if (c->at[t].kind == TOKEN_PUNCTUATION && !c->at[t].partner)
            draft_delete(c, t, t + 1);
    uint32_t end = node->body ? node->body : node->end - 1;
    draft_delete(c, token_find(c->tokens, node->parameters, end, KW_ARROW), end);
    draft_drop_returns(c, n);
    draft_emit(c, node->name, 1, 0.35f);
}

// A type that is worked out from a template's parameters often comes to one of them, or to a pointer to it.
static void propose_parameter_as_type(struct pass_context *c, uint32_t n, struct span type) {
    enum { MAX_GUESSES = 2 };
    const struct fact *fact = fact_on(c, FACT_TYPE, c->nodes[n].name);
    bool is_pointer = fact && str_ends_with(fact->text, "*") && c->at[type.end].word != '*';
    uint32_t template = n;
    while (template && !c->nodes[template].header)
        template = c->nodes[template].parent;
    if (type.end < type.first + 3 || type.first < c->nodes[n].first || !template || is_closed(c, type))
        return;
    for (uint32_t p = template + 1; p <= template + MAX_GUESSES && p < c->nodes[template].after; p++) {
        for (int stars = is_pointer;
             c->nodes[p].flags & NODE_IS_TYPE && c->nodes[p].name && stars <= (is_pointer || !fact);
             stars++) {
            draft_replace(c, type.first, type.end,
                          text_format(c, "%s%s", text_of(c, c->nodes[p].name, c->nodes[p].name + 1),
                                      stars ? " *" : ""));
            draft_emit(c, type.first, 2 + 2 * (p - template) + (uint32_t)stars,
                       prior_of_deletion(c, p == template + 1 ? 0.35f : 0.15f));
        }
    }
}

// A<T>::type may be there only to name A<T>.
static void propose_owner_as_type(struct pass_context *c, struct span type) {
    if (type.end < type.first + 3 || c->at[type.end - 2].word != KW_SCOPE || c->at[type.end - 3].word != '>')
        return;
    draft_keep_only(c, type,
                    (struct span){type.first + (c->at[type.first].word == KW_TYPENAME), type.end - 2});
    draft_emit(c, type.first, OWNER_VARIANT, 0.2f);
}

// A built-in type of the same width needs no header.
static void propose_builtin_integers(struct pass_context *c) {
    static const struct {
        const char *alias, *builtin;
    } types[] = {{"int8_t", "char"},   {"uint8_t", "char"},  {"int16_t", "short"}, {"uint16_t", "short"},
                 {"int32_t", "int"},   {"uint32_t", "int"},  {"int64_t", "long"},  {"uint64_t", "long"},
                 {"intptr_t", "long"}, {"uintptr_t", "long"}};
    uint32_t words[COUNT_OF(types)];
    for (size_t i = 0; i < COUNT_OF(types); i++)
        words[i] = word_find(&c->tokens->table, types[i].alias, strlen(types[i].alias));
    FOR_TOKENS (t, c) {
        if (c->at[t].kind != TOKEN_NAME || c->nodes[c->unit->owner[t]].name == t)
            continue;
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            if (c->at[t].word == words[i]) {
                draft_replace(c, qualified_name_start(c->tokens, t), t + 1, types[i].builtin);
                draft_emit(c, t, BUILTIN_VARIANT, 0.8f);
            }
        }
    }
}

void propose_types(struct pass_context *c) {
    if (!c->runs) // a built-in type may differ in sign
        propose_builtin_integers(c);
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        uint32_t end = node->end - (c->at[node->end - 1].word == ';');
        if (node->kind == NODE_FUNCTION && node->type)
            propose_void(c, n);
        if (node->kind == NODE_ALIAS || node->kind == NODE_VARIABLE) {
            struct span type = node->type ? (struct span){node->type, node->type_end}
                                          : (struct span){node->value + 1, node->value ? end : 0};
            propose_parameter_as_type(c, n, type);
            propose_owner_as_type(c, type);
        }
        if (node->kind == NODE_ALIAS && node->value && c->at[node->head].word == KW_USING)
            draft_replace(c, node->value + 1, end, "int");
        else if (node->type && node->type >= node->first && node->kind != NODE_CLASS &&
                 node->kind != NODE_ENUM && node->kind != NODE_BASE && c->at[node->type].word != KW_VOID &&
                 c->at[node->type].word != KW_AUTO)
            draft_replace(c, node->type, node->type_end, "int");
        if (c->draft.len && node->type_end == node->type + 1 && c->at[node->type].kind == TOKEN_NAME &&
            token_text(c->tokens, node->type).len <= 3)
            draft_discard(c);
        draft_emit(c, node->type ? node->type : node->first, 0,
                   prior_of_deletion(c, holds_a_place(c, n)                               ? 0.02f
                                        : word_class(c->at[node->type].word) == WORD_TYPE ? 0.6f
                                                                                          : 0.35f));
    }
}

static const char *only_text(struct pass_context *c, enum fact_kind kind, uint32_t t) {
    const struct fact *fact = fact_on(c, kind, t);
    return fact && !facts_next(c->facts, fact) ? fact_text(c, fact) : NULL;
}

// With its type spelt out, a deduced variable can do without its initializer, and a function without its
// body.
static void propose_spelling_out(struct pass_context *c, uint32_t n, const char *type) {
    const struct node *node = &c->nodes[n];
    uint32_t end = node->end - (c->at[node->end - 1].word == ';');
    if (node->kind == NODE_ALIAS) {
        draft_replace(c, node->head, end,
                      text_format(c, "using %s = %s", text_of(c, node->name, node->name + 1), type));
        draft_emit(c, node->name, 1, 0.8f);
        return;
    }
    if (!node->type || node->type < node->first || strpbrk(type, "[("))
        return;
    uint32_t name = qualified_name_start(c->tokens, node->name - !!(node->flags & NODE_IS_OPERATOR));
    uint32_t first = node->type - (c->at[node->type - 1].word == KW_CONST);
    bool is_deduced = c->at[node->type].word == KW_AUTO || c->at[node->type].word == KW_DECLTYPE;
    if (name < node->type_end)
        return;
    draft_replace(c, first, name, text_format(c, "%s ", type));
    if (is_deduced && node->kind == NODE_VARIABLE && node->value)
        draft_replace(c, node->value, end, "{}");
    else if (is_deduced && node->body)
        draft_replace(c, token_skip(c->tokens, node->parameters), node->end,
                      c->at[node->body - 1].word == KW_CONST ? "const { return {}; }" : "{ return {}; }");
    draft_emit(c, node->name, 2, is_deduced ? 0.55f : 0.7f);
}

void propose_known_types(struct pass_context *c) {
    for (uint32_t t = 1; c->facts && t < c->tokens->end; t++) {
        if (c->at[t].kind != TOKEN_NAME)
            continue;
        uint32_t n = c->unit->owner[t];
        const struct node *owner = &c->nodes[n];
        const char *value = only_text(c, FACT_VALUE, t), *type = only_text(c, FACT_TYPE, t);
        if (owner->name != t && (value || type)) {
            struct span extent = use_extent(c, t);
            bool is_qualifier = c->at[extent.end].word == KW_SCOPE;
            draft_replace(c, extent.first + (is_qualifier && c->at[extent.first].word == KW_TYPENAME),
                          extent.end, value ? value : type);
            draft_emit(c, t, 0, 0.8f);
        } else if (value && c->at[owner->value].word == '=') {
            draft_replace(c, owner->value + 1, owner->end - (c->at[owner->end - 1].word == ';'), value);
            draft_emit(c, t, 0, 0.85f);
        } else if (type && !(owner->flags & NODE_IN_LIST && owner->kind != NODE_PARAMETER)) {
            propose_spelling_out(c, n, type);
        }
    }
}
