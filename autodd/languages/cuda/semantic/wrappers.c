// Replaces a class that holds one variable and nothing else by that variable's type.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

static uint32_t only_field(const struct pass_context *c, uint32_t n) {
    const struct node *class = &c->nodes[n], *field = class + 1;
    bool is_plain = class->kind == NODE_CLASS && class->name && !class->header && class->after == n + 2;
    return is_plain && field->kind == NODE_VARIABLE && field->name && field->type && !field->value ? n + 1
                                                                                                   : 0;
}

static uint32_t skip_bounds(const struct pass_context *c, uint32_t t) {
    while (token_opens(c->tokens, t, '['))
        t = token_skip(c->tokens, t);
    return t;
}

// An array's bounds go after the name that is declared. A parameter, and a pointer or a reference to the
// class, become pointers to its items.
static bool draft_array_use(struct pass_context *c, uint32_t t, const char *bounds) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    if (c->at[t + 1].word == '&' || c->at[t + 1].word == '*')
        draft_replace(c, t + 1, t + 2, "*");
    else if (owner->kind == NODE_PARAMETER)
        draft_insert_after(c, t, " *");
    else if (owner->name == t + 1)
        draft_insert_after(c, skip_bounds(c, t + 2) - 1, bounds);
    else
        return false;
    return true;
}

static bool draft_type_uses(struct pass_context *c, const struct node *field, const index_vec *uses) {
    const char *type = text_of(c, field->type, field->name),
               *bounds = text_of(c, field->name + 1, field->end - 1);
    for (size_t i = 0; i < uses->len; i++) {
        draft_replace(c, uses->items[i], uses->items[i] + 1, type);
        if (*bounds && !draft_array_use(c, uses->items[i], bounds))
            return false;
    }
    return true;
}

static void draft_field_uses(struct pass_context *c, const struct node *field, const index_vec *uses) {
    bool is_array = token_opens(c->tokens, field->name + 1, '[');
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t t = uses->items[i];
        if (c->at[t - 1].word == '.' || c->at[t - 1].word == KW_ARROW)
            draft_replace(c, t - 1, t + 1, is_array || c->at[t - 1].word == '.' ? "" : "[0]");
    }
}

void propose_wrappers(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        uint32_t field = only_field(c, n);
        if (field && find_outside_uses(c, n, &uses) && uses.len &&
            draft_type_uses(c, &c->nodes[field], &uses) && find_outside_uses(c, field, &uses)) {
            draft_field_uses(c, &c->nodes[field], &uses);
            draft_delete_node(c, n);
            draft_emit(c, c->nodes[n].name, 0, 0.5f);
        }
        draft_discard(c);
    }
    vec_release(&uses);
}
