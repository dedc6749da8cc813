// Replaces a local struct, of which only the fields are used, by a variable for each.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/aggregates.h"
#include "autodd/languages/cuda/semantic/uses.h"

// The { of `S s{...}`, `S s = {...}` or `S s = S{...}`; the ; of `S s;`; or else 0.
static uint32_t list_of(const struct pass_context *c, const struct node *variable) {
    uint32_t t = variable->name + 1;
    if (c->at[t].word == '=')
        t += 1 + (c->at[t + 1].word == c->at[variable->type_end - 1].word);
    else if (c->at[t].word == ';')
        return t;
    return token_opens(c->tokens, t, '{') && token_skip(c->tokens, t) + 1 == variable->end ? t : 0;
}

static const char *declaration_for(struct pass_context *c, uint32_t n, const char *name, const char *value) {
    const struct node *field = &c->nodes[n],
                      *whole = c->nodes[field->parent].kind == NODE_GROUP ? &c->nodes[field->parent] : field;
    uint32_t end = field->end - (c->at[field->end - 1].word == ';');
    return text_format(
        c, "%s %s%s%s%s; ", text_of(c, whole->first, field->type_end),
        text_of(c, field->first > field->type_end ? field->first : field->type_end, field->name), name,
        text_of(c, field->name + 1, value && field->value ? field->value : end),
        value ? text_format(c, " = %s", value) : "");
}

// Renames the uses of one field, and returns how many there are.
static size_t draft_field_uses(struct pass_context *c, const index_vec *uses, uint32_t field,
                               const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t t = uses->items[i];
        if (c->at[t + 1].word == '.' && c->at[t + 2].word == c->at[c->nodes[field].name].word) {
            draft_replace(c, t, t + 3, name);
            count++;
        }
    }
    return count;
}

static void propose_split(struct pass_context *c, uint32_t n, const index_vec *fields,
                          const index_vec *uses) {
    const struct node *variable = &c->nodes[n];
    uint32_t list = list_of(c, variable);
    bool has_list = c->at[list].word == '{';
    span_vec items = {0};
    if (has_list)
        split_list(c->unit, list, &items);
    const char *text = "", *space = node_has_word(c->unit, n, KW_SHARED) ? "__shared__ " : "";
    size_t renamed = 0;
    for (size_t i = 0; list && i < fields->len; i++) {
        const struct node *field = &c->nodes[fields->items[i]];
        if (!field->name || !field->type)
            continue;
        const char *name = text_format(c, "%s_%s", text_of(c, variable->name, variable->name + 1),
                                       text_of(c, field->name, field->name + 1)),
                   *value = i < items.len               ? text_of(c, items.items[i].first, items.items[i].end)
                            : has_list && !field->value ? "{}"
                                                        : NULL;
        size_t count = draft_field_uses(c, uses, fields->items[i], name);
        if (count)
            text = text_format(c, "%s%s%s", text, space, declaration_for(c, fields->items[i], name, value));
        renamed += count;
    }
    vec_release(&items);
    if (renamed != uses->len) {
        draft_discard(c);
        return;
    }
    draft_replace(c, variable->first, variable->end, text);
    draft_set_exact(c, true);
    draft_emit(c, variable->name, 0, 0.8f);
}

// S{a, b}.first
static void propose_item(struct pass_context *c, uint32_t t, index_vec *fields) {
    uint32_t dot = token_skip(c->tokens, t + 1);
    if (!token_opens(c->tokens, t + 1, '{') || c->at[dot].word != '.' ||
        !list_plain_fields(c, names_declaration_of(c->unit, t), fields))
        return;
    span_vec items = {0};
    split_list(c->unit, t + 1, &items);
    for (size_t i = 0; i < items.len && i < fields->len; i++)
        if (c->at[c->nodes[fields->items[i]].name].word == c->at[dot + 1].word &&
            c->at[items.items[i].first].word != '{')
            draft_replace(c, t, dot + 2, operand_text(c, items.items[i]));
    draft_set_exact(c, true);
    draft_emit(c, t, 1, 0.9f);
    vec_release(&items);
}

void propose_split_structs(struct pass_context *c) {
    index_vec fields = {0}, uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (node->kind == NODE_VARIABLE && node->type && node->name == node->type_end && !node->flags &&
            c->nodes[node->parent].kind != NODE_CLASS && !node_is_item(c->unit, n) &&
            list_plain_fields(c, names_declaration_of(c->unit, node->name - 1), &fields) &&
            find_outside_uses(c, n, &uses) && uses.len)
            propose_split(c, n, &fields, &uses);
    }
    FOR_TOKENS (t, c)
        if (c->at[t].kind == TOKEN_NAME)
            propose_item(c, t, &fields);
    vec_release(&fields);
    vec_release(&uses);
}
