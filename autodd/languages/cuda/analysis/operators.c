#include "autodd/languages/cuda/analysis/operators.h"

static bool shifts_right(const struct token *token) {
    return token->word == '>' && token[1].word == '>' && !token[1].follows_space;
}

enum precedence operator_precedence(const struct tokens *tokens, uint32_t t) {
    const struct token *token = &tokens->at[t];
    if (token->kind != TOKEN_PUNCTUATION || token->partner)
        return NO_OPERATOR;
    switch (token->word) {
    case ';':
    case ',':
        return BINDS_COMMA;
    case '?':
    case ':':
        return BINDS_ASSIGNMENT;
    case KW_OR:
        return BINDS_OR;
    case KW_AND:
        return BINDS_AND;
    case '|':
        return BINDS_BIT_OR;
    case '^':
        return BINDS_BIT_XOR;
    case '&':
        return BINDS_BIT_AND;
    case KW_EQUAL:
    case KW_UNEQUAL:
        return BINDS_EQUALITY;
    case '>':
    case '<':
    case KW_AT_MOST:
    case KW_AT_LEAST:
        return shifts_right(token) ? BINDS_SHIFT : BINDS_ORDER;
    case KW_SHIFT:
        return BINDS_SHIFT;
    case '+':
    case '-':
        return BINDS_SUM;
    case '*':
    case '/':
    case '%':
        return BINDS_PRODUCT;
    default:
        return word_assigns(token->word) ? BINDS_ASSIGNMENT : NO_OPERATOR;
    }
}

bool is_cast(const struct tokens *tokens, uint32_t open) {
    const struct token *at = tokens->at;
    if (!token_opens(tokens, open, '('))
        return false;
    uint32_t close = at[open].partner, last = at[close - 1].word;
    return !ends_operand(tokens, open - 1) && at[open - 1].word != KW_SIZEOF &&
           (last == '*' || last == '&' || word_class(last) == WORD_TYPE || at[close + 1].kind == TOKEN_NAME ||
            at[close + 1].kind == TOKEN_NUMBER);
}

enum precedence binary_precedence(const struct tokens *tokens, uint32_t t) {
    const struct token *before = &tokens->at[t - 1];
    bool follows_operand =
        (ends_operand(tokens, t - 1) && !(before->word == ')' && is_cast(tokens, before->partner))) ||
        word_steps(before->word);
    return follows_operand || tokens->at[t].word == ';' ? operator_precedence(tokens, t) : NO_OPERATOR;
}

uint32_t skip_operator(const struct tokens *tokens, uint32_t t) {
    return t + 1 + shifts_right(&tokens->at[t]);
}

bool is_prefix_operator(const struct tokens *tokens, uint32_t t) {
    const struct token *token = &tokens->at[t];
    return (token->kind == TOKEN_PUNCTUATION && !token->partner && token->word != KW_SCOPE &&
            token->word != '.') ||
           token->word == KW_THROW || token->word == KW_DELETE || token->word == KW_NEW || is_cast(tokens, t);
}
