#include "autodd/languages/cuda/semantic/aggregates.h"

#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_MEMBER_NODES = 400, MAX_RETURN_NODES = 400 };

bool list_plain_fields(const struct pass_context *c, uint32_t class, index_vec *fields) {
    fields->len = 0;
    if (c->nodes[class].kind != NODE_CLASS || c->nodes[class].after - class > MAX_MEMBER_NODES)
        return false;
    FOR_CHILDREN (member, c->nodes, class) {
        const struct node *node = &c->nodes[member];
        if (node->kind == NODE_BASE || (node->flags & NODE_IS_STRUCTOR && c->at[node->name - 1].word != '~'))
            return false;
        for (uint32_t n = member; n < (node->kind == NODE_GROUP ? node->after : member + 1); n++)
            if (c->nodes[n].kind == NODE_VARIABLE &&
                token_find(c->tokens, node->first, node->end, KW_STATIC) == node->end)
                vec_push(fields, n);
    }
    return true;
}

// Which of the fields a declaration holds.
static struct span fields_in(const struct pass_context *c, uint32_t class, uint32_t declaration) {
    struct span held = {0};
    index_vec fields = {0};
    for (uint32_t i = 0, is_plain = list_plain_fields(c, class, &fields); is_plain && i < fields.len; i++)
        if (fields.items[i] == declaration || c->nodes[fields.items[i]].parent == declaration)
            held = (struct span){held.end ? held.first : i, i + 1};
    vec_release(&fields);
    return held;
}

static void drop_from_list(struct pass_context *c, uint32_t open, struct span fields) {
    if (!token_opens(c->tokens, open, '{') || c->at[open + 1].word == '.')
        return;
    span_vec items = {0};
    split_list(c->unit, open, &items);
    for (size_t i = fields.first; i < fields.end && i < items.len; i++)
        draft_delete_item(c, items.items[i].first, items.items[i].end);
    vec_release(&items);
}

static void drop_from_variable(struct pass_context *c, uint32_t n, uint32_t before, struct span fields) {
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_VARIABLE && node->name == before + 1 && node->value == node->name + 1)
        drop_from_list(c, node->value + (c->at[node->value].word == '='), fields);
}

// `S{...}`, `S s{...}, t = {...}`, or the returns of `S f()`.
static void drop_at_use(struct pass_context *c, uint32_t use, struct span fields) {
    uint32_t owner = c->unit->owner[use], end = use_extent(c, use).end;
    const struct node *node = &c->nodes[owner];
    if (node->body != end)
        drop_from_list(c, end, fields);
    drop_from_variable(c, owner, end - 1, fields);
    if (node->kind == NODE_GROUP)
        FOR_CHILDREN (n, c->nodes, owner)
            drop_from_variable(c, n, c->nodes[n].first - 1, fields);
    bool is_result = node->kind == NODE_FUNCTION && node->name == end;
    for (uint32_t n = owner; is_result && n < node->after && n < owner + MAX_RETURN_NODES; n++)
        if (c->nodes[n].kind == NODE_RETURN && !node_around(c->unit, n, NODE_LAMBDA))
            drop_from_list(c, c->nodes[n].first + 1, fields);
}

static uint32_t class_of(const struct pass_context *c, uint32_t member) {
    uint32_t parent = c->nodes[member].parent;
    return c->nodes[parent].kind == NODE_GROUP ? c->nodes[parent].parent : parent;
}

static bool is_assigned_a_list(const struct pass_context *c, uint32_t variable) {
    index_vec uses = {0};
    bool is_assigned = !find_outside_uses(c, variable, &uses);
    for (size_t i = 0; i < uses.len; i++)
        is_assigned |= c->at[uses.items[i] + 1].word == '=' && c->at[uses.items[i] + 2].word == '{';
    vec_release(&uses);
    return is_assigned;
}

bool may_take_unseen_values(const struct pass_context *c, uint32_t n) {
    uint32_t class = class_of(c, n);
    index_vec uses = {0};
    if (!c->runs || !fields_in(c, class, n).end)
        return false;
    bool may = !names_uses(c->names, names_declared_by(c->unit, class), MAX_COUPLED_USES, &uses);
    for (size_t i = 0; i < uses.len; i++) {
        uint32_t owner = c->unit->owner[uses.items[i]];
        may |= is_assigned_a_list(c, owner);
        may |= c->nodes[owner].kind == NODE_PARAMETER
                   ? !word_is_one_of(c->at[uses.items[i] + 1].word, "*&")
                   : c->nodes[owner].kind != NODE_FUNCTION && c->nodes[class_of(c, owner)].kind == NODE_CLASS;
    }
    vec_release(&uses);
    return may;
}

void draft_drop_field_values(struct pass_context *c, uint32_t n) {
    uint32_t class = class_of(c, n);
    if (c->nodes[n].kind != NODE_VARIABLE && c->nodes[n].kind != NODE_GROUP)
        return;
    struct span fields = fields_in(c, class, n);
    index_vec uses = {0};
    if (fields.end && names_uses(c->names, names_declared_by(c->unit, class), MAX_COUPLED_USES, &uses))
        for (size_t i = 0; i < uses.len; i++)
            drop_at_use(c, uses.items[i], fields);
    vec_release(&uses);
}
