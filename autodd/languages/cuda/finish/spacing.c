#include "autodd/languages/cuda/finish/spacing.h"

static bool is_body_brace(const struct unit *unit, uint32_t t) {
    uint32_t body = unit->nodes[unit->owner[t]].body;
    return body && (body == t || body == unit->at[t].partner);
}

// The * or & of a declarator or a type, as against a product.
static bool is_declarator_mark(const struct unit *unit, uint32_t t) {
    const struct token *token = &unit->at[t];
    const struct node *owner = &unit->nodes[unit->owner[t]];
    if (!word_is_one_of(token->word, "*&") && token->word != KW_AND)
        return false;
    return word_is_one_of(token[1].word, ",)>;=") || token[1].word == KW_ELLIPSIS ||
           word_class(token[1].word) == WORD_SPECIFIER ||
           (owner->type && t >= owner->type_end && t < owner->name);
}

static bool is_prefix_operator(const struct unit *unit, uint32_t t) {
    uint32_t word = unit->at[t].word, before = unit->at[t - 1].word;
    if (word_is_one_of(word, "!~") || is_declarator_mark(unit, t))
        return true;
    const struct node *owner = &unit->nodes[unit->owner[t]];
    bool follows_head =
        (before == ')' && owner->first == t) || (before == '}' && is_body_brace(unit, t - 1)) ||
        (before == ')' &&
         (word_is_one_of(unit->at[t - 2].word, "*&") || word_class(unit->at[t - 2].word) == WORD_TYPE) &&
         unit->at[t - 1].partner && unit->at[unit->at[t - 1].partner - 1].word != KW_SIZEOF);
    bool follows_operand = (ends_operand(&unit->tokens, t - 1) && !follows_head) || word_steps(before);
    return !follows_operand && (word_is_one_of(word, "*&+-") || word_steps(word));
}

// Pairs that are one token to a compiler, or that this file knows nothing of, stay as they were.
static bool keeps_its_spacing(const struct token *token) {
    const struct token *before = token - 1;
    bool is_literal_part = (token->kind == TOKEN_STRING && before->kind == TOKEN_NAME) ||
                           (token->kind == TOKEN_NAME && before->kind == TOKEN_STRING);
    return is_literal_part ||
           (token->word == '>' && !token->partner && (before->word == '>' || before->word == KW_AT_MOST)) ||
           word_is_one_of(token->word, "$@#\\`\"'") || word_is_one_of(before->word, "$@#\\`\"'") ||
           (token->word == '*' && (before->word == '.' || before->word == KW_ARROW));
}

static bool hugs_what_precedes(const struct unit *unit, uint32_t t) {
    const struct token *token = &unit->at[t], *before = token - 1;
    const struct node *owner = &unit->nodes[unit->owner[t]];
    bool after_operand = ends_operand(&unit->tokens, t - 1) && owner->first != t;
    enum word_class class = word_class(before->word);
    bool after_callable = class == WORD_TYPE || class == WORD_ATTRIBUTE || class == WORD_TYPE_OF ||
                          before->word == KW_SIZEOF || before->word == KW_ALIGNOF ||
                          before->word == KW_STATIC_ASSERT || before->word == KW_ASM ||
                          before->word == KW_ELLIPSIS || (before->kind && before[-1].word == KW_OPERATOR);
    if (before->word == KW_OPERATOR)
        return token->kind == TOKEN_PUNCTUATION;
    switch (token->word) {
    case '(':
    case '[':
        return after_operand || after_callable;
    case '{':
        return !is_body_brace(unit, t) && (after_operand || class == WORD_TYPE);
    case '}':
        return !is_body_brace(unit, t) || before->word == '{';
    case '<':
        return token->partner && before->word != KW_TEMPLATE;
    case '>':
        return token->partner;
    case ':':
        return owner->kind == NODE_LABEL;
    case KW_SCOPE:
        return after_operand && (before->word != ')' || qualified_name_start(&unit->tokens, t + 1) < t) &&
               before->partner != owner->header + !owner->header;
    case KW_ARROW:
        return owner->kind != NODE_FUNCTION && owner->kind != NODE_LAMBDA;
    case KW_INCREMENT:
    case KW_DECREMENT:
    case '.':
        return after_operand && before->kind != TOKEN_NUMBER;
    case KW_ELLIPSIS:
        return before->word != ',' && before->kind != TOKEN_NUMBER;
    default:
        return word_is_one_of(token->word, ",;)]") || token->word == KW_LAUNCH ||
               token->word == KW_LAUNCH_END;
    }
}

static bool hugs_what_follows(const struct unit *unit, uint32_t t) {
    const struct token *token = &unit->at[t];
    enum node_kind owner = unit->nodes[unit->owner[t]].kind;
    if (token->word == KW_ARROW)
        return owner != NODE_FUNCTION && owner != NODE_LAMBDA;
    if (token->partner > t)
        return token->word != '{' || !is_body_brace(unit, t);
    if (token->word == ')' && token->partner &&
        (token[1].kind == TOKEN_NAME || token[1].kind == TOKEN_NUMBER || is_prefix_operator(unit, t + 1)))
        return (owner >= NODE_RETURN || owner == NODE_VARIABLE) &&
               unit->nodes[unit->owner[t + 1]].first != t + 1 &&
               unit->at[token->partner - 1].kind == TOKEN_PUNCTUATION;
    bool would_fuse = token[1].word == '=' ||
                      (token[1].kind == TOKEN_PUNCTUATION && token[1].word != '*' &&
                       *token_text(&unit->tokens, t).text == *token_text(&unit->tokens, t + 1).text);
    return token->word == KW_SCOPE || token->word == '.' || (is_prefix_operator(unit, t) && !would_fuse);
}

bool wants_space_before(const struct unit *unit, uint32_t t) {
    if (keeps_its_spacing(&unit->at[t]))
        return unit->at[t].follows_space;
    return !hugs_what_precedes(unit, t) && !hugs_what_follows(unit, t - 1);
}
