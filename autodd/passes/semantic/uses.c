// Removes a declaration with its uses, or puts a constant or a plain type in their place.
#include "autodd/passes/semantic/uses.h"

#include <ctype.h>

#include "autodd/passes/passes.h"

enum { MAX_DEPENDENTS = 48, MAX_DECLARATIONS = 12, MAX_OPERAND_PARTS = 64 };

// The nodes whose names belong to `n` are `n` and, for these, those below it.
static bool shares_names(const struct node *node) {
    return (node->kind == NODE_CLASS && !node->name && !(node->flags & NODE_EMBEDDED)) ||
           node->kind == NODE_GROUP || node->kind == NODE_ENUM || node->kind == NODE_VARIABLE ||
           node->kind == NODE_ALIAS;
}

static bool is_shared_name(const struct node *child) {
    return child->kind == NODE_VARIABLE || child->kind == NODE_ALIAS || child->kind == NODE_ENUMERATOR ||
           child->flags & NODE_EMBEDDED;
}

bool declares_something_used(const struct pass_context *c, uint32_t n) {
    if (c->nodes[n].flags & NODE_IS_OPERATOR)
        return false;
    if (names_is_used_outside(c->unit, n))
        return true;
    if (shares_names(&c->nodes[n]))
        FOR_CHILDREN (child, c->nodes, n)
            if (is_shared_name(&c->nodes[child]) && declares_something_used(c, child))
                return true;
    return false;
}

bool find_outside_uses(const struct pass_context *c, uint32_t n, index_vec *uses) {
    if (!names_uses(c->names, names_declared_by(c->unit, n), MAX_COUPLED_USES, uses))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < uses->len; i++)
        if (!node_holds(&c->nodes[n], uses->items[i]))
            uses->items[kept++] = uses->items[i];
    uses->len = kept;
    return true;
}

static uint32_t removable_around(const struct pass_context *c, uint32_t t) {
    uint32_t n = c->unit->owner[t];
    while (c->nodes[n].flags & NODE_EMBEDDED || c->nodes[n].kind == NODE_PARAMETER ||
           c->nodes[n].kind == NODE_TEMPLATE_PARAMETER || c->nodes[n].kind == NODE_LAMBDA)
        n = c->nodes[n].parent;
    return n;
}

// A loop need not go with what only its bound uses.
static bool draft_plain_bound(struct pass_context *c, uint32_t use) {
    const struct node *loop = &c->nodes[c->unit->owner[use]];
    if (loop->kind != NODE_CONTROL || c->at[loop->first].word != KW_FOR || !loop->parameters)
        return false;
    uint32_t close = c->at[loop->parameters].partner;
    uint32_t start = token_find(c->tokens, loop->parameters + 1, close, ';');
    uint32_t end = token_find(c->tokens, start + 1, close, ';'),
             less = token_find(c->tokens, start, end, '<');
    if (use <= less || use >= end || c->at[less].partner)
        return false;
    draft_replace(c, less + 1, end, "2");
    return true;
}

static bool add_dependents(struct pass_context *c, uint32_t n, index_vec *doomed) {
    index_vec uses = {0};
    bool fits = names_uses(c->names, names_declared_by(c->unit, n), MAX_COUPLED_USES, &uses);
    for (size_t i = 0; i < uses.len && fits; i++) {
        bool is_covered = false;
        for (size_t k = 0; k < doomed->len && !is_covered; k++)
            is_covered = node_holds(&c->nodes[doomed->items[k]], uses.items[i]);
        if (!is_covered && !draft_plain_bound(c, uses.items[i]))
            vec_push(doomed, removable_around(c, uses.items[i]));
        fits = vec_last(doomed) && doomed->len <= MAX_DEPENDENTS;
    }
    vec_release(&uses);
    if (shares_names(&c->nodes[n]))
        FOR_CHILDREN (child, c->nodes, n)
            fits = fits && (!is_shared_name(&c->nodes[child]) || add_dependents(c, child, doomed));
    return fits;
}

bool holds_deduced_result(const struct pass_context *c, uint32_t n) {
    enum { MAX_NODES_SEARCHED = 256 };
    uint32_t type = c->at[c->nodes[node_around(c->unit, c->nodes[n].parent, NODE_FUNCTION)].type].word;
    for (uint32_t inner = n; (type == KW_AUTO || type == KW_DECLTYPE) && inner < c->nodes[n].after &&
                             inner < n + MAX_NODES_SEARCHED;
         inner++)
        if (c->nodes[inner].kind == NODE_RETURN)
            return true;
    return false;
}

float draft_delete_with_uses(struct pass_context *c, uint32_t n) {
    index_vec doomed = {0};
    vec_push(&doomed, n);
    if (leads_few_declarations(c, n))
        for (uint32_t other = n; (other = c->names->next_declaration[other]);)
            vec_push(&doomed, other);
    bool fits = true;
    for (size_t i = 0; i < doomed.len && fits; i++)
        fits = add_dependents(c, doomed.items[i], &doomed);
    size_t count = fits ? doomed.len : 0;
    if (!fits)
        draft_discard(c);
    float compiles = count ? 0.5f + 0.45f / (float)count : 0;
    for (size_t i = 0; i < count; i++) {
        draft_delete_node(c, doomed.items[i]);
        // Nothing shows who needs a constructor or an operator.
        if (c->nodes[doomed.items[i]].flags & (NODE_IS_STRUCTOR | NODE_IS_OPERATOR))
            compiles *= 0.3f;
        else if (holds_deduced_result(c, doomed.items[i]))
            compiles *= 0.15f;
    }
    vec_release(&doomed);
    return compiles;
}

void draft_emit_with_uses(struct pass_context *c, uint32_t anchor, float compiles) {
    uint64_t variant = mix_numbers(c->draft.len, 1);
    draft_emit(c, anchor, variant, prior_of_deletion(c, compiles));
}

static bool ends_head_or_block(const struct pass_context *c, uint32_t t) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    return c->at[t].partner && (c->at[t].partner == owner->parameters || c->at[t].partner == owner->body);
}

// Where the postfix expression starts that ends with the token `last`.
static uint32_t operand_start(const struct pass_context *c, uint32_t last) {
    uint32_t t = last;
    for (int parts = 0; parts < MAX_OPERAND_PARTS; parts++) {
        bool is_group = c->at[t].partner && c->at[t].partner < t;
        t = is_group ? c->at[t].partner : qualified_name_start(c->tokens, t);
        uint32_t before = t - 1 - (c->at[t - 1].word == KW_TEMPLATE);
        if (!is_group && (c->at[before].word == '.' || c->at[before].word == KW_ARROW))
            t = before - 1;
        else if (is_group && !ends_head_or_block(c, before) &&
                 (ends_operand(c->tokens, before) || word_class(c->at[before].word) == WORD_CAST))
            t = before;
        else
            break;
    }
    return t;
}

struct span use_extent(const struct pass_context *c, uint32_t t) {
    uint32_t before = c->at[t - 1 - (c->at[t - 1].word == KW_TEMPLATE)].word;
    return (struct span){before == '.' || before == KW_ARROW ? operand_start(c, t)
                                                             : qualified_name_start(c->tokens, t),
                         token_opens(c->tokens, t + 1, '<') ? token_skip(c->tokens, t + 1) : t + 1};
}

uint32_t call_parentheses(const struct pass_context *c, uint32_t t) {
    t = token_opens(c->tokens, t + 1, '<') ? token_skip(c->tokens, t + 1) : t + 1;
    t = token_opens(c->tokens, t, KW_LAUNCH) ? token_skip(c->tokens, t) : t;
    return token_opens(c->tokens, t, '(') ? t : 0;
}

bool is_closed(const struct pass_context *c, struct span range) {
    for (uint32_t t = range.first; t < range.end; t++)
        if (c->at[t].word == KW_THIS || symbol_is_local(&c->names->symbols.items[c->names->symbol_of[t]]))
            return false;
    return true;
}

bool is_simple_operand(const struct pass_context *c, struct span range) {
    return range.end > range.first && ends_operand(c->tokens, range.end - 1) &&
           operand_start(c, range.end - 1) <= range.first;
}

bool stands_alone(const struct pass_context *c, struct span range) {
    uint32_t before = c->at[range.first - 1].word, after = c->at[range.end].word;
    bool opens = c->at[range.first - 1].partner >= range.end || before == ',' || before == '=' ||
                 before == ';' || before == '}' || before == KW_RETURN || word_class(before) == WORD_ASSIGN;
    return opens && (after == ',' || after == ';' ||
                     (c->at[range.end].partner && c->at[range.end].partner < range.first));
}

void draft_delete_declarations(struct pass_context *c, uint32_t symbol) {
    FOR_DECLARATIONS (n, c->names, symbol)
        draft_delete_node(c, n);
}

void list_children(const struct pass_context *c, uint32_t n, enum node_kind kind, index_vec *children) {
    children->len = 0;
    FOR_CHILDREN (child, c->nodes, n)
        if (c->nodes[child].kind == kind &&
            (kind != NODE_TEMPLATE_PARAMETER || c->nodes[child].first > c->nodes[n].header))
            vec_push(children, child);
}

bool leads_few_declarations(const struct pass_context *c, uint32_t n) {
    uint32_t symbol = names_declared_by(c->unit, n), count = 0;
    if (!symbol || c->names->symbols.items[symbol].declaration != n)
        return false;
    for (; n && count <= MAX_DECLARATIONS; n = c->names->next_declaration[n])
        count++;
    return count <= MAX_DECLARATIONS;
}

void propose_declarations_with_uses(struct pass_context *c) {
    FOR_NODES (n, c) {
        if (c->nodes[n].kind == NODE_NAMESPACE || !node_is_item(c->unit, n) ||
            !declares_something_used(c, n) || (c->nodes[n].name && !leads_few_declarations(c, n)))
            continue;
        float compiles = draft_delete_with_uses(c, n);
        if (compiles > 0)
            draft_emit_with_uses(c, c->nodes[n].first, compiles * 0.9f);
    }
}

const char *operand_text(struct pass_context *c, struct span range) {
    const char *text = text_of(c, range.first, range.end);
    return is_simple_operand(c, range) ? text : text_format(c, "(%s)", text);
}

void draft_stand_in(struct pass_context *c, uint32_t use, bool is_value, const char *text) {
    struct span extent = use_extent(c, use);
    bool is_number = is_value && isdigit((unsigned char)*text);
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
    else if (is_number && (after == '=' || word_class(after) == WORD_ASSIGN))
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
