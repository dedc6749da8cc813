// Removes a function's parameter together with its arguments.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/roles.h"
#include "autodd/languages/cuda/semantic/stand_ins.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_PARAMETERS = 64, NEARBY_NODES = 16 };

struct signature {
    index_vec declarations, calls; // nodes; opening brackets
    size_t count;
    index_vec parameters, uses; // scratch
    span_vec arguments;
};

// A constructor is called by its class's name, or by a variable of that class.
static uint32_t construction_at(const struct pass_context *c, uint32_t t) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    uint32_t next = token_opens(c->tokens, t + 1, '<') ? token_skip(c->tokens, t + 1) : t + 1;
    if (owner->kind == NODE_FUNCTION && t <= owner->name)
        return 0;
    next += owner->kind == NODE_VARIABLE && next == owner->name;
    return token_opens(c->tokens, next, '(') || token_opens(c->tokens, next, '{') ? next : 0;
}

static bool find_calls(struct pass_context *c, uint32_t n, struct signature *signature) {
    bool constructs = c->nodes[n].flags & NODE_IS_STRUCTOR;
    signature->calls.len = 0;
    if (c->nodes[n].flags & NODE_IS_OPERATOR)
        return true;
    if (!names_uses(c->names, c->names->symbol_of[c->nodes[n].name], MAX_COUPLED_USES, &signature->uses))
        return false;
    for (size_t i = 0; i < signature->uses.len; i++) {
        uint32_t open = (constructs ? construction_at : call_parentheses)(c, signature->uses.items[i]);
        if (open)
            split_list(c->unit, open, &signature->arguments);
        if (open && signature->arguments.len <= signature->count)
            vec_push(&signature->calls, open);
    }
    return true;
}

// A definition takes its prototypes along; overloads that have bodies go their own ways.
static bool find_declarations(struct pass_context *c, uint32_t n, struct signature *signature) {
    uint32_t first = c->names->symbols.items[names_declared_by(c->unit, n)].declaration;
    signature->declarations.len = 0;
    vec_push(&signature->declarations, n);
    for (uint32_t other = leads_few_declarations(c, first) ? first : 0; other;
         other = c->names->next_declaration[other]) {
        list_children(c, other, NODE_PARAMETER, &signature->parameters);
        if (other == n || signature->parameters.len != signature->count)
            continue;
        if (!c->nodes[n].body && (c->nodes[other].body || other < n))
            return false;
        if (!c->nodes[other].body)
            vec_push(&signature->declarations, other);
    }
    return true;
}

static void draft_removal(struct pass_context *c, struct signature *signature, size_t index) {
    for (size_t i = 0; i < signature->declarations.len; i++) {
        list_children(c, signature->declarations.items[i], NODE_PARAMETER, &signature->parameters);
        draft_delete_node(c, signature->parameters.items[index]);
    }
    for (size_t i = 0; i < signature->calls.len; i++) {
        uint32_t open = signature->calls.items[i];
        split_list(c->unit, open, &signature->arguments);
        // "T x();" would declare a function.
        if (signature->arguments.len == 1 && !index && c->nodes[c->unit->owner[open]].name == open - 1)
            draft_delete(c, open, token_skip(c->tokens, open));
        else if (index < signature->arguments.len)
            draft_delete_item(c, signature->arguments.items[index].first,
                              signature->arguments.items[index].end);
    }
}

// The argument of the first call, if it would mean the same inside the function.
static const char *portable_argument(struct pass_context *c, struct signature *signature, size_t index) {
    if (!signature->calls.len)
        return "0";
    split_list(c->unit, signature->calls.items[0], &signature->arguments);
    if (index >= signature->arguments.len || !is_closed(c, signature->arguments.items[index]))
        return "0";
    return operand_text(c, signature->arguments.items[index]);
}

// The overload that a call could no longer tell from `n`, once that has lost a parameter without a default;
// or 0.
static uint32_t find_rival(struct pass_context *c, uint32_t n, struct signature *signature) {
    size_t required = 0;
    FOR_CHILDREN (p, c->nodes, n)
        required += c->nodes[p].kind == NODE_PARAMETER && !c->nodes[p].value;
    for (uint32_t other = n > NEARBY_NODES ? n - NEARBY_NODES : 1;
         other < n + NEARBY_NODES && other < c->unit->outline.count; other++) {
        const struct node *node = &c->nodes[other];
        if (node->kind != NODE_FUNCTION || node->parent != c->nodes[n].parent ||
            c->at[node->name].word != c->at[c->nodes[n].name].word || c->at[node->name - 1].word == '~')
            continue;
        list_children(c, other, NODE_PARAMETER, &signature->parameters);
        if (signature->parameters.len + 1 == required)
            return other;
    }
    return 0;
}

static void propose_parameter(struct pass_context *c, uint32_t n, struct signature *signature, size_t index) {
    list_children(c, n, NODE_PARAMETER, &signature->parameters);
    uint32_t p = signature->parameters.items[index];
    const struct node *parameter = &c->nodes[p];
    if (!declares_something_used(c, p)) {
        draft_removal(c, signature, index);
        draft_set_exact(c, c->nodes[n].kind == NODE_FUNCTION && is_the_callee(c, n) && !c->nodes[n].header &&
                               !(c->nodes[n].flags & NODE_IS_KERNEL));
        draft_emit(c, parameter->first, 0,
                   prior_of_deletion(c, is_overloaded(c, n)  ? 0.35f
                                        : c->nodes[n].header ? 0.65f
                                                             : 0.9f));
        uint32_t rival = parameter->value ? 0 : find_rival(c, n, signature);
        if (rival) {
            draft_removal(c, signature, index);
            draft_delete_node(c, rival);
            draft_emit(c, parameter->first, 3, prior_of_deletion(c, 0.15f));
        }
        return;
    }
    if (!c->nodes[n].body || parameter->flags & NODE_IS_PACK || !find_outside_uses(c, p, &signature->uses))
        return;
    uint32_t reference = token_find(c->tokens, parameter->first, parameter->name, '&');
    draft_delete(c, reference, reference + (reference < parameter->name));
    const char *local = draft_take(c, parameter->first, parameter->value ? parameter->value : parameter->end);
    draft_insert_after(c, c->nodes[n].body, text_format(c, c->sound ? " %s{};" : " %s;", local));
    draft_removal(c, signature, index);
    draft_emit(c, parameter->first, 1, 0.4f);

    const char *value = portable_argument(c, signature, index);
    for (size_t i = 0; i < signature->uses.len; i++)
        draft_stand_in(c, signature->uses.items[i], true, value);
    draft_removal(c, signature, index);
    draft_emit(c, parameter->first, 2, 0.3f);
}

void propose_parameters(struct pass_context *c) {
    struct signature signature = {0};
    FOR_NODES (n, c) {
        if (c->nodes[n].kind != NODE_FUNCTION && c->nodes[n].kind != NODE_LAMBDA)
            continue;
        list_children(c, n, NODE_PARAMETER, &signature.parameters);
        signature.count = signature.parameters.len;
        if (!signature.count || signature.count > MAX_PARAMETERS || !find_declarations(c, n, &signature) ||
            !find_calls(c, n, &signature))
            continue;
        for (size_t i = 0; i < signature.count; i++)
            propose_parameter(c, n, &signature, i);
    }
    vec_release(&signature.declarations);
    vec_release(&signature.calls);
    vec_release(&signature.parameters);
    vec_release(&signature.uses);
    vec_release(&signature.arguments);
}
