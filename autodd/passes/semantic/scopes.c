// Flattens namespaces and class hierarchies, and merges declarations of a kind.
#include "autodd/passes/passes.h"
#include "autodd/passes/semantic/binding.h"
#include "autodd/passes/semantic/uses.h"

enum { MERGE_CANDIDATES = 2, MAX_MERGED_TOKENS = 2000 };

static void draft_unqualify(struct pass_context *c, uint32_t use) {
    const struct node *owner = &c->nodes[c->unit->owner[use]];
    uint32_t start = qualified_name_start(c->tokens, use);
    bool is_first = start + (c->at[start].word == KW_TYPENAME) + (c->at[use - 1].word == KW_SCOPE) == use;
    bool names_member = c->at[use + 1].word == KW_SCOPE;
    if (owner->kind == NODE_USING && (!names_member || (is_first && use + 2 == owner->name)))
        draft_delete_node(c, c->unit->owner[use]);
    else if (names_member)
        draft_delete(c,
                     use - (is_first && c->at[start].word == KW_TYPENAME &&
                            c->at[use - 1].word == KW_TYPENAME &&
                            c->at[use_extent(c, use + 2).end].word != KW_SCOPE),
                     use + 2 + (c->at[use + 2].word == KW_TEMPLATE));
}

static void draft_unwrap(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_NAMESPACE && node->name && c->at[node->name - 1].word == KW_SCOPE)
        draft_delete(c, node->name - 1, node->name + 1);
    else if (node->body)
        draft_keep_only(c, (struct span){node->first, node->end},
                        (struct span){node->body + 1, c->at[node->body].partner});
    else
        draft_delete_node(c, n);
    if (node->kind == NODE_CLASS)
        FOR_CHILDREN (child, c->nodes, n)
            if (c->nodes[child].kind == NODE_LABEL)
                draft_delete_node(c, child);
}

// A class that is only ever a qualifier is a namespace in all but name.
static bool serves_as_namespace(const struct pass_context *c, uint32_t n, const index_vec *uses) {
    if (c->nodes[n].kind != NODE_CLASS)
        return c->nodes[n].kind == NODE_NAMESPACE;
    for (size_t i = 0; i < uses->len; i++)
        if (c->at[uses->items[i] + 1].word != KW_SCOPE)
            return false;
    return uses->len && !c->nodes[n].header && !c->nodes[n].value && !(c->nodes[n].flags & NODE_EMBEDDED);
}

// Joins a namespace to the one just before it.
static void propose_joining(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n], *before = &c->nodes[c->unit->owner[node->first - 1]];
    if (before->kind != NODE_NAMESPACE || before->end != node->first || !node->name ||
        c->names->symbol_of[before->name] != c->names->symbol_of[node->name])
        return;
    draft_delete(c, node->first - 1, node->body + 1);
    draft_emit(c, node->first, 1, 0.99f);
}

void propose_flatten(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        uint32_t symbol = names_declared_by(c->unit, n);
        if (node->kind == NODE_NAMESPACE)
            propose_joining(c, n);
        if ((node->kind != NODE_NAMESPACE && node->kind != NODE_CLASS) ||
            (symbol && c->names->symbols.items[symbol].declaration != n) ||
            !names_uses(
                c->names, symbol,
                node->kind == NODE_CLASS ||
                        c->names->symbols.items[c->names->first_of_word[c->at[node->name].word]].next_of_word
                    ? 4096
                    : SIZE_MAX,
                &uses) ||
            !serves_as_namespace(c, n, &uses))
            continue;
        if (!symbol)
            draft_unwrap(c, n);
        FOR_DECLARATIONS (other, c->names, symbol)
            draft_unwrap(c, other);
        for (size_t i = 0; i < uses.len; i++)
            draft_unqualify(c, uses.items[i]);
        draft_emit(c, node->first, 0, token_is(c->tokens, node->name, "std") ? 0.3f : 0.8f);
    }
    vec_release(&uses);
}

static uint32_t definition_of_base(const struct pass_context *c, uint32_t base, uint32_t *use) {
    const struct node *node = &c->nodes[base];
    *use = node->end - 1;
    if (c->at[*use].word == '>' && c->at[*use].partner)
        *use = c->at[*use].partner - 1;
    uint32_t first = names_declaration_of(c->unit, *use);
    for (uint32_t n = leads_few_declarations(c, first) ? first : 0; n; n = c->names->next_declaration[n])
        if (c->nodes[n].kind == NODE_CLASS && c->nodes[n].body && n != node->parent)
            return n;
    return 0;
}

// Moves the base's members into the derived class, which takes over its bases.
static void propose_absorbing(struct pass_context *c, uint32_t base, index_vec *uses) {
    uint32_t use, n = definition_of_base(c, base, &use);
    const struct node *old = &c->nodes[n], *derived = &c->nodes[c->nodes[base].parent];
    if (!n || old->end - old->first > MAX_MERGED_TOKENS || !find_outside_uses(c, n, uses) || uses->len > 4)
        return;
    struct binding binding;
    if (binding_init(&binding, c, n)) {
        binding_read_use(&binding, c, use, false);
        draft_binding(c, &binding, (struct span){old->head, old->end});
    }
    const char *name = text_of(c, derived->name, derived->name + 1);
    for (uint32_t t = old->body; t < old->end; t++)
        if (c->at[t].word == c->at[old->name].word)
            draft_replace(c, t, use_extent(c, t).end, name);
    FOR_CHILDREN (member, c->nodes, n)
        if (c->nodes[member].flags & NODE_IS_STRUCTOR)
            draft_delete_node(c, member);
    const char *bases = old->value ? draft_take(c, old->value + 1, old->body) : NULL;
    const char *members = draft_take(c, old->body + 1, c->at[old->body].partner);
    draft_discard(c);
    if (bases)
        draft_replace(c, c->nodes[base].first, c->nodes[base].end, bases);
    else
        draft_delete_node(c, base);
    draft_insert_after(c, derived->body, text_format(c, " %s ", members));
    if (uses->len == 1)
        draft_delete_declarations(c, names_declared_by(c->unit, n));
    draft_emit(c, c->nodes[base].first, 0, 0.4f);
}

static void draft_without_field(struct pass_context *c, uint32_t field, index_vec *uses) {
    if (!find_outside_uses(c, field, uses))
        return;
    for (size_t i = 0; i < uses->len; i++)
        if (c->at[uses->items[i] - 1].word == '.')
            draft_delete(c, uses->items[i] - 1, uses->items[i] + 1);
        else if (c->at[uses->items[i] - 1].word == KW_ARROW)
            draft_replace(c, uses->items[i] - 1, uses->items[i] + 1, "[0]");
}

// Lets a base, or the type of the only field, stand in for the class.
static void propose_yielding(struct pass_context *c, uint32_t part, index_vec *uses) {
    const struct node *node = &c->nodes[part];
    const char *texts[MAX_COUPLED_USES];
    struct span range = {node->type, node->kind == NODE_BASE ? node->end : node->name};
    if (!node->type ||
        !leads_few_declarations(
            c, c->names->symbols.items[names_declared_by(c->unit, node->parent)].declaration) ||
        !find_outside_uses(c, node->parent, uses) || range.end - range.first > 64)
        return;
    for (size_t i = 0; i < uses->len; i++) {
        struct binding binding;
        if (binding_init(&binding, c, node->parent)) {
            binding_read_use(&binding, c, uses->items[i], false);
            draft_binding(c, &binding, range);
        }
        texts[i] = draft_take(c, range.first, range.end);
    }
    for (size_t i = 0; i < uses->len; i++) {
        struct span extent = use_extent(c, uses->items[i]);
        draft_replace(c, extent.first + (c->at[extent.first].word == KW_TYPENAME), extent.end, texts[i]);
    }
    draft_delete_declarations(c, names_declared_by(c->unit, node->parent));
    if (node->kind == NODE_VARIABLE)
        draft_without_field(c, part, uses);
    draft_emit(c, node->first, 1,
               node->kind == NODE_VARIABLE || c->at[c->nodes[node->parent].body + 1].word == '}' ? 0.5f
                                                                                                 : 0.2f);
}

void propose_bases(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *derived = &c->nodes[c->nodes[n].parent];
        const struct node *node = &c->nodes[n];
        if (derived->kind != NODE_CLASS || !derived->body || !derived->name)
            continue;
        bool is_only_field = node->kind == NODE_VARIABLE && node->first == derived->body + 1 &&
                             node->after == derived->after && node->name + 2 == node->end;
        if (node->kind == NODE_BASE)
            propose_absorbing(c, n, &uses);
        if (node->kind == NODE_BASE || is_only_field)
            propose_yielding(c, n, &uses);
    }
    vec_release(&uses);
}

static void propose_merging(struct pass_context *c, uint32_t n, uint32_t into, const index_vec *uses) {
    const char *name = text_of(c, c->nodes[into].name, c->nodes[into].name + 1);
    for (size_t i = 0; i < uses->len; i++)
        draft_replace(c, uses->items[i], uses->items[i] + 1, name);
    draft_delete_declarations(c, names_declared_by(c->unit, n));
    draft_emit(c, c->nodes[n].name, unit_origin(c->unit, c->nodes[into].name), 0.15f);
}

void propose_merges(struct pass_context *c) {
    uint32_t recent[NODE_EXPRESSION + 1][MERGE_CANDIDATES] = {{0}};
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        enum node_kind kind = node->kind == NODE_PARAMETER ? NODE_VARIABLE
                              : node->kind == NODE_ALIAS   ? NODE_CLASS
                                                           : node->kind;
        if ((kind != NODE_CLASS && kind != NODE_FUNCTION && kind != NODE_VARIABLE) ||
            node->flags & (NODE_IS_OPERATOR | NODE_IS_KERNEL) || !leads_few_declarations(c, n))
            continue;
        for (int i = 0; i < MERGE_CANDIDATES; i++) {
            const struct node *other = &c->nodes[recent[kind][i]];
            bool is_visible = recent[kind][i] && node_holds(&c->nodes[other->parent], node->first) &&
                              !node_holds(other, node->first);
            if (is_visible && !other->header == !node->header && node->kind != NODE_PARAMETER &&
                find_outside_uses(c, n, &uses) && uses.len)
                propose_merging(c, n, recent[kind][i], &uses);
        }
        recent[kind][1] = recent[kind][0];
        recent[kind][0] = n;
    }
    vec_release(&uses);
}
