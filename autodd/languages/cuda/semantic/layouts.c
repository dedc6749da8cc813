#include "autodd/languages/cuda/semantic/layouts.h"

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/alloc.h"
#include "common/syntax/declarator.h"

enum { OUTERMOST = 1, NESTED };

static bool is_launched_by_address(const struct unit *unit, uint32_t kernel) {
    index_vec uses = {0};
    bool found = false;
    names_uses(&unit->names, names_declared_by(unit, kernel), MAX_COUPLED_USES, &uses);
    for (size_t i = 0; i < uses.len; i++) {
        uint32_t t = uses.items[i] + 1;
        found |=
            unit->at[token_opens(&unit->tokens, t, '<') ? token_skip(&unit->tokens, t) : t].word != KW_LAUNCH;
    }
    vec_release(&uses);
    return found;
}

static void mark_type(const struct unit *unit, const struct node *declaration, uint8_t depth,
                      uint8_t *depths) {
    uint32_t class =
        names_declaration_of(unit, last_name(&unit->tokens, declaration->type, declaration->type_end));
    if (unit->nodes[class].kind == NODE_CLASS && unit->at[declaration->name - 1].word != '*' &&
        depths[class] < depth)
        depths[class] = depth;
}

// A class comes before those that hold it.
uint8_t *find_laid_out_classes(const struct unit *unit) {
    const struct node *nodes = unit->nodes;
    uint8_t *depths = xcalloc(unit->outline.count, 1);
    for (uint32_t n = unit->outline.count; --n;) {
        bool takes_bytes = nodes[n].flags & NODE_IS_KERNEL && is_launched_by_address(unit, n);
        for (uint32_t inner = n + 1; (takes_bytes || depths[n]) && inner < nodes[n].after;
             inner = nodes[inner].after) {
            const struct node *node = &nodes[inner + (nodes[inner].kind == NODE_GROUP)];
            if (node->kind == (takes_bytes ? NODE_PARAMETER : NODE_VARIABLE) && node->name)
                mark_type(unit, node, takes_bytes ? OUTERMOST : NESTED, depths);
        }
    }
    return depths;
}

static bool is_field(const struct pass_context *c, uint32_t n) {
    return (c->nodes[n].kind == NODE_VARIABLE || c->nodes[n].kind == NODE_GROUP) &&
           !node_has_word(c->unit, n, KW_STATIC);
}

bool holds_a_place(const struct pass_context *c, uint32_t n) {
    uint32_t parent = c->nodes[n].parent;
    return c->laid_out && is_field(c, n) &&
           c->laid_out[c->nodes[parent].kind == NODE_GROUP ? c->nodes[parent].parent : parent];
}

// Removes the fields after the last that is used.
void propose_last_fields(struct pass_context *c) {
    FOR_NODES (n, c) {
        if (!c->laid_out || !c->laid_out[n])
            continue;
        FOR_CHILDREN (member, c->nodes, n) {
            if (is_field(c, member) && declares_something_used(c, member))
                draft_discard(c);
            else if (is_field(c, member))
                draft_delete_node(c, member);
        }
        uint64_t count = c->draft.len;
        prior_of_deletion(c, 1); // for what it releases
        draft_emit(c, c->nodes[n].body, count, c->laid_out[n] == OUTERMOST ? 0.9f : 0.2f);
    }
}
