// Replaces a function or a class that nothing names by a variable of a class that it uses. To a front end,
// having that class instantiated may be all that it is there for.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_TYPES = 2, MAX_NODES_READ = 32, MAX_TYPE_TOKENS = 24 };

static bool has_outer_class_type(const struct pass_context *c, uint32_t inner, uint32_t n) {
    const struct node *node = &c->nodes[inner];
    if (!node->type || node->type_end <= node->type || node->type_end - node->type > MAX_TYPE_TOKENS ||
        node->kind == NODE_CLASS || !is_closed(c, (struct span){node->type, node->type_end}))
        return false;
    const struct node *class = &c->nodes[names_declaration_of(c->unit, node->type_end - 1)];
    return c->at[node->type_end - 1].word == '>' ||
           (class->kind == NODE_CLASS && !node_holds(&c->nodes[n], class->first));
}

static void propose_variables(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    int count = 0;
    for (uint32_t inner = n; inner < node->after && inner < n + MAX_NODES_READ && count < MAX_TYPES;
         inner++) {
        if (!has_outer_class_type(c, inner, n))
            continue;
        const char *type = text_of(c, c->nodes[inner].type, c->nodes[inner].type_end);
        draft_replace(c, node->first, node->end,
                      text_format(c, "%s %s_;", type, text_of(c, node->name, node->name + 1)));
        draft_emit_alone(c, node->name, hash_text(type), 0.1f);
        count++;
    }
}

void propose_instances(struct pass_context *c) {
    for (uint32_t n = 1; !c->runs && n < c->unit->outline.count;) {
        const struct node *node = &c->nodes[n];
        if ((node->kind == NODE_FUNCTION || node->kind == NODE_CLASS) && node->name && node->body &&
            !node->header && !(node->flags & NODE_IS_KERNEL) && !node_has_word(c->unit, n, KW_DEVICE) &&
            !declares_something_used(c, n))
            propose_variables(c, n);
        n = node->kind == NODE_NAMESPACE ? n + 1 : node->after;
    }
}
