// Puts the definition of an alias, a constant or a variable in place of its uses.
#include <string.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/binding.h"
#include "autodd/languages/cuda/semantic/effects.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"

// Longer definitions are copied only for a single use, which keeps the pass linear.
enum { MAX_COPIED_TOKENS = 64 };

static struct span definition_of(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t end = node->end - (c->at[node->end - 1].word == ';');
    if (node->value)
        return (struct span){node->value + (c->at[node->value].word == '='), end};
    if (node->kind == NODE_VARIABLE)
        return node->type_end == node->name && node->name + 1 == end
                   ? (struct span){node->type, node->type_end}
                   : (struct span){0, 0};
    bool is_plain =
        c->at[node->head].word == KW_TYPEDEF && node->name + 1 == end && c->at[node->name - 1].word != '}';
    return is_plain ? (struct span){node->head + 1, node->name} : (struct span){0, 0};
}

// Outside its class, a member's definition needs the class's arguments, and its siblings need qualifying.
static bool draft_leaving_class(struct pass_context *c, uint32_t n, uint32_t use, struct span definition) {
    uint32_t class = c->nodes[n].parent, scope = use - 1 - (c->at[use - 1].word == KW_TEMPLATE);
    if (c->nodes[class].kind != NODE_CLASS || node_holds(&c->nodes[class], use))
        return true;
    if (c->at[scope].word != KW_SCOPE)
        return is_closed(c, definition);
    uint32_t start = qualified_name_start(c->tokens, use);
    for (uint32_t t = definition.first; t < definition.end; t++)
        if (c->at[t - 1].word != KW_SCOPE && c->nodes[names_declaration_of(c->unit, t)].parent == class &&
            c->nodes[names_declaration_of(c->unit, t)].kind != NODE_TEMPLATE_PARAMETER)
            draft_replace(c, t, t + 1,
                          text_format(c, "%s%s", text_of(c, start, scope + 1), text_of(c, t, t + 1)));
    struct binding binding;
    if (!binding_init(&binding, c, class))
        return true;
    if (c->at[scope - 1].word == '>' && c->at[scope - 1].partner &&
        !(c->nodes[class].flags & NODE_SPECIALIZES))
        binding_read_use(&binding, c, c->at[scope - 1].partner - 1, false);
    return draft_binding(c, &binding, definition);
}

static const char *value_text(struct pass_context *c, uint32_t n, struct span definition, struct span extent,
                              const char *text) {
    const struct node *node = &c->nodes[n];
    if (!node->value)
        return text_format(c, "%s()", text);
    if (c->at[definition.first].word == '{' || c->at[node->value].word == '(')
        return typed_list(c, node, text);
    return is_simple_operand(c, definition) || stands_alone(c, extent) ? text : text_format(c, "(%s)", text);
}

// NULL if the definition cannot be written at that use.
static const char *expansion(struct pass_context *c, uint32_t n, uint32_t use) {
    struct span definition = definition_of(c, n), extent = use_extent(c, use);
    struct binding binding;
    bool fits = true;
    if (binding_init(&binding, c, n)) {
        binding_read_use(&binding, c, use, false);
        fits = draft_binding(c, &binding, definition);
    }
    fits = fits && draft_leaving_class(c, n, use, definition);
    const char *text = draft_take(c, definition.first, definition.end);
    if (!fits)
        return NULL;
    if (c->nodes[n].kind == NODE_VARIABLE)
        return value_text(c, n, definition, extent, text);
    bool has_typename = strncmp(text, "typename ", 9) == 0, is_qualifier = c->at[extent.end].word == KW_SCOPE;
    if (is_qualifier && c->at[extent.first].word == KW_TYPENAME)
        return has_typename ? text : text_format(c, "typename %s", text);
    return has_typename && (is_qualifier || c->nodes[c->unit->owner[use]].type == extent.first) &&
                   (is_qualifier || c->nodes[c->unit->owner[use]].kind == NODE_BASE)
               ? text + 9
               : text;
}

static bool is_assigned(const struct pass_context *c, uint32_t use) {
    uint32_t after = c->at[use + 1].word, before = c->at[use - 1].word;
    return word_assigns(after) || word_steps(after) || word_steps(before);
}

// Whether the definition would give, at each use, what it gave where it stands.
static bool keeps_its_value(const struct pass_context *c, uint32_t n, const index_vec *uses) {
    const struct node *node = &c->nodes[n];
    struct span definition = definition_of(c, n);
    if (node->kind == NODE_ALIAS || node_has_word(c->unit, n, KW_CONSTEXPR))
        return true;
    if (!node->value || c->at[node->value].word != '=' || node_is_item(c->unit, n))
        return false;
    bool is_reference = c->at[node->name - 1].word == '&', is_pointer = c->at[node->name - 1].word == '*';
    for (size_t i = 0; i < uses->len && !is_reference; i++)
        if (is_pointer ? is_changed_at(c, uses->items[i]) : is_written_at(c, uses->items[i]))
            return false;
    uint32_t statement = c->nodes[node->parent].kind == NODE_GROUP ? node->parent : n,
             last = c->unit->owner[vec_last(uses)];
    while (last && c->nodes[last].parent != c->nodes[statement].parent)
        last = c->nodes[last].parent;
    bool is_loop = c->nodes[last].kind == NODE_CONTROL && c->at[c->nodes[last].first].word != KW_IF;
    if (has_effects(c, definition))
        return uses->len == 1 && last == c->nodes[statement].after && c->nodes[last].kind != NODE_BLOCK &&
               has_no_branches(c->unit, &c->nodes[last]);
    return is_reference ||
           stays_the_same(c, definition,
                          (struct span){node->end, is_loop ? c->nodes[last].end
                                                           : c->nodes[c->unit->owner[vec_last(uses)]].first});
}

static void propose_inlining(struct pass_context *c, uint32_t n, const index_vec *uses) {
    const char *texts[MAX_COUPLED_USES];
    bool fits = true;
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t use = uses->items[i];
        texts[i] = c->nodes[n].kind == NODE_VARIABLE && is_assigned(c, use) ? NULL : expansion(c, n, use);
        fits &= texts[i] != NULL;
        if (texts[i] && uses->len > 1 && use_extent(c, use).end > use_extent(c, use).first + 1) {
            draft_replace(c, use_extent(c, use).first, use_extent(c, use).end, texts[i]);
            if (c->pass->stage != STAGE_GROW)
                draft_emit(c, use, 0, 0.6f);
            draft_discard(c);
        }
    }
    if (!fits)
        return;
    for (size_t i = 0; i < uses->len; i++)
        draft_replace(c, use_extent(c, uses->items[i]).first, use_extent(c, uses->items[i]).end, texts[i]);
    draft_delete_node(c, n);
    draft_set_exact(c, c->runs && keeps_its_value(c, n, uses));
    bool is_constant = c->nodes[n].kind == NODE_ALIAS || node_has_word(c->unit, n, KW_CONSTEXPR) ||
                       node_has_word(c->unit, n, KW_CONST);
    draft_emit(c, c->nodes[n].name, uses->len, is_constant ? 0.75f : c->nodes[n].value ? 0.5f : 0.3f);
}

void propose_inline_values(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        bool is_field = node->kind == NODE_VARIABLE && c->nodes[node->parent].kind == NODE_CLASS &&
                        !node_has_word(c->unit, n, KW_STATIC);
        if ((node->kind != NODE_ALIAS && node->kind != NODE_VARIABLE) || !node->name || is_field ||
            node->flags & (NODE_EMBEDDED | NODE_SPECIALIZES) || c->at[node->value].word == ':' ||
            c->at[node->name + 1].word == '[')
            continue;
        struct span definition = definition_of(c, n);
        if (definition.first < definition.end && find_outside_uses(c, n, &uses) && uses.len &&
            (uses.len == 1 || (definition.end - definition.first <= MAX_COPIED_TOKENS &&
                               (node->value || node->kind == NODE_ALIAS))))
            propose_inlining(c, n, &uses);
    }
    vec_release(&uses);
}

// "typedef struct { ... } name;" is a longer way to write "struct name { ... };".
void propose_typedef_names(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n], *class = &c->nodes[n + (node->after > n + 1)];
        if (node->kind != NODE_ALIAS || !(class->flags & NODE_EMBEDDED) || !class->body ||
            class->end != node->name)
            continue;
        draft_delete(c, node->head, class->first);
        draft_replace(c, class->name ? class->name : class->body, class->name ? class->name + 1 : class->body,
                      text_format(c, "%s ", text_of(c, node->name, node->name + 1)));
        draft_delete(c, node->name, node->name + 1);
        draft_emit(c, node->name, 0, 0.7f);
    }
}
