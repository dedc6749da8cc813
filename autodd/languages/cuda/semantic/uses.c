#include "autodd/languages/cuda/semantic/uses.h"

#include "common/base/str.h"

enum { MAX_DECLARATIONS = 12, MAX_OPERAND_PARTS = 64 };

// Such a node answers for names that its children declare.
static bool shares_names(const struct node *node) {
    return (node->kind == NODE_CLASS && !node->name && !(node->flags & NODE_EMBEDDED)) ||
           node->kind == NODE_GROUP || node->kind == NODE_ENUM || node->kind == NODE_VARIABLE ||
           node->kind == NODE_ALIAS;
}

uint32_t next_shared_name(const struct pass_context *c, uint32_t n, uint32_t child) {
    const struct node *nodes = c->nodes;
    for (child = child ? nodes[child].after : n + 1; shares_names(&nodes[n]) && child < nodes[n].after;
         child = nodes[child].after)
        if (nodes[child].kind == NODE_VARIABLE || nodes[child].kind == NODE_ALIAS ||
            nodes[child].kind == NODE_ENUMERATOR || nodes[child].flags & NODE_EMBEDDED)
            return child;
    return 0;
}

bool declares_something_used(const struct pass_context *c, uint32_t n) {
    if (c->nodes[n].flags & NODE_IS_OPERATOR)
        return false;
    if (names_is_used_outside(c->unit, n))
        return true;
    for (uint32_t child = 0; (child = next_shared_name(c, n, child));)
        if (declares_something_used(c, child))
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
    bool opens = c->at[range.first - 1].partner >= range.end || word_is_one_of(before, ",;}") ||
                 before == KW_RETURN || word_assigns(before);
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

const char *operand_text(struct pass_context *c, struct span range) {
    const char *text = text_of(c, range.first, range.end);
    return is_simple_operand(c, range) ? text : text_format(c, "(%s)", text);
}

bool is_changed_at(const struct pass_context *c, uint32_t t) {
    uint32_t before = c->at[t - 1].word, after = c->at[t + 1].word;
    bool is_asm_output = before == '(' && c->at[t - 2].kind == TOKEN_STRING &&
                         strchr("=+", c->unit->text[c->at[t - 2].start + 1]);
    return word_assigns(after) || word_steps(after) || word_steps(before) || is_asm_output ||
           (before == '&' && !ends_operand(c->tokens, t - 2));
}

const char *typed_list(struct pass_context *c, const struct node *declaration, const char *list) {
    uint32_t type = declaration->type + (word_class(c->at[declaration->type].word) == WORD_CLASS_KEY);
    bool is_built_in = word_class(c->at[type].word) == WORD_TYPE || c->at[declaration->type_end].word == '*';
    return is_built_in && str_equal(list, "{}")
               ? "0"
               : text_format(c, "%s%s", text_of(c, type, declaration->type_end), list);
}
