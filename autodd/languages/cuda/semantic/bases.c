// Folds a base into its derived class, or lets a base or an only field stand in for the class.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/binding.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_MERGED_TOKENS = 2000 };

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

// Of a base or a field.
static struct span type_of_part(const struct node *part) {
    return (struct span){part->type, part->kind == NODE_BASE ? part->end : part->name};
}

// Lets a base, or the type of the only field, stand in for the class.
static void propose_yielding(struct pass_context *c, uint32_t part, index_vec *uses) {
    const struct node *node = &c->nodes[part];
    const char *texts[MAX_COUPLED_USES];
    struct span range = type_of_part(node);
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

// A class that nothing names may be there only to instantiate that part, as a variable does too.
static void propose_variable(struct pass_context *c, uint32_t part) {
    const struct node *node = &c->nodes[part], *class = &c->nodes[node->parent];
    if (!node->type || class->header || class->flags & NODE_EMBEDDED ||
        names_is_used_outside(c->unit, node->parent))
        return;
    struct span type = type_of_part(node);
    draft_replace(
        c, class->first, c->at[class->body].partner + 1,
        text_format(c, "%s %s", text_of(c, type.first, type.end), text_of(c, class->name, class->name + 1)));
    draft_emit(c, node->first, 2, 0.3f);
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
        if (node->kind == NODE_BASE || is_only_field) {
            propose_yielding(c, n, &uses);
            propose_variable(c, n);
        }
    }
    vec_release(&uses);
}
