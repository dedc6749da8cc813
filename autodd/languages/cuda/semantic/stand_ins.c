#include "autodd/languages/cuda/semantic/stand_ins.h"

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/str.h"

void draft_stand_in(struct pass_context *c, uint32_t use, bool is_value, const char *text) {
    struct span extent = use_extent(c, use);
    bool is_number = is_value && char_is_digit(*text);
    for (uint32_t t; is_number && (t = extent.end) < c->tokens->end;) {
        if (c->at[t].word == '.' || c->at[t].word == KW_ARROW)
            extent.end += 1 + (c->at[t + 1].kind == TOKEN_NAME);
        else if (token_opens(c->tokens, t, '[') || token_opens(c->tokens, t, '('))
            extent.end = token_skip(c->tokens, t);
        else
            break;
    }
    extent.first -=
        is_number && c->at[extent.first - 1].word == '*' && !ends_operand(c->tokens, extent.first - 2);
    uint32_t owner = c->unit->owner[use], after = c->at[extent.end].word;
    if ((c->nodes[owner].kind == NODE_BASE && extent.first == c->nodes[owner].type) ||
        (c->nodes[owner].kind == NODE_INITIALIZER && extent.first == c->nodes[owner].first))
        draft_delete_node(c, owner);
    else if (is_number && word_assigns(after))
        draft_delete(c, extent.first, extent.end + 1);
    else
        draft_replace(c, extent.first, extent.end, text);
}

// A call becomes a new object of the class that the function returns.
static void propose_new_object(struct pass_context *c, uint32_t n, const index_vec *uses) {
    const struct node *node = &c->nodes[n];
    if (c->at[node->type].kind != TOKEN_NAME || node->type_end - node->type > 16 ||
        !is_closed(c, (struct span){node->type, node->type_end}))
        return;
    const char *object = text_format(c, "%s()", text_of(c, node->type, node->type_end));
    for (size_t i = 0; i < uses->len; i++)
        if (call_parentheses(c, uses->items[i]))
            draft_replace(c, use_extent(c, uses->items[i]).first,
                          token_skip(c->tokens, call_parentheses(c, uses->items[i])), object);
    draft_delete_declarations(c, names_declared_by(c->unit, n));
    draft_emit(c, node->name, 1, prior_of_deletion(c, 0.6f));
}

void propose_stand_ins(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        bool is_type = node->kind == NODE_CLASS || node->kind == NODE_ALIAS || node->kind == NODE_ENUM;
        bool is_value =
            node->kind == NODE_VARIABLE || (node->kind == NODE_FUNCTION && c->at[node->type].word != KW_VOID);
        if (!(is_type || is_value) || node->flags & (NODE_EMBEDDED | NODE_IS_OPERATOR) ||
            !leads_few_declarations(c, n) || !find_outside_uses(c, n, &uses) || !uses.len)
            continue;
        bool has_members_used = false;
        for (size_t i = 0; i < uses.len; i++)
            has_members_used |= c->at[use_extent(c, uses.items[i]).end].word == KW_SCOPE;
        if (has_members_used)
            continue;
        if (node->kind == NODE_FUNCTION)
            propose_new_object(c, n, &uses);
        const char *text = is_type ? "int" : node_has_word(c->unit, n, KW_CONSTEXPR) ? "1" : "0";
        for (size_t i = 0; i < uses.len; i++)
            draft_stand_in(c, uses.items[i], is_value, text);
        draft_delete_declarations(c, names_declared_by(c->unit, n));
        draft_emit(c, node->name, 0, prior_of_deletion(c, node->kind == NODE_FUNCTION ? 0.45f : 0.3f));
    }
    vec_release(&uses);
}
