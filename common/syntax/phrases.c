// Short runs of tokens that the outline and its users step over.
#include "common/syntax/outline.h"

enum { MAX_QUALIFIERS = 64 };

uint32_t skip_attribute(const struct tokens *tokens, uint32_t t) {
    const struct token *at = tokens->at;
    if (token_opens(tokens, t, '[') && at[t + 1].word == '[')
        return token_skip(tokens, t);
    if (word_class(at[t].word) == WORD_ATTRIBUTE)
        return token_opens(tokens, t + 1, '(') ? token_skip(tokens, t + 1) : t + 1;
    if (at[t].word == KW_EXPLICIT && token_opens(tokens, t + 1, '('))
        return token_skip(tokens, t + 1);
    return t;
}

uint32_t skip_qualified_name(const struct tokens *tokens, uint32_t t) {
    const struct token *at = tokens->at;
    uint32_t end = t;
    for (t += at[t].word == KW_SCOPE;; t = end + 1 + (at[end + 1].word == KW_TEMPLATE)) {
        if (word_class(at[t].word) == WORD_TYPE_OF && token_opens(tokens, t + 1, '('))
            end = token_skip(tokens, t + 1);
        else if (at[t].kind == TOKEN_NAME)
            end = token_opens(tokens, t + 1, '<') ? token_skip(tokens, t + 1) : t + 1;
        else
            return end;
        if (at[end].word != KW_SCOPE)
            return end;
    }
}

uint32_t skip_requires(const struct tokens *tokens, uint32_t t) {
    const struct token *at = tokens->at;
    do {
        t += 1 + (at[t + 1].word == '!');
        if (at[t].word == KW_REQUIRES)
            t = token_opens(tokens, t + 1, '(') ? token_skip(tokens, t + 1) : t + 1;
        uint32_t end = skip_qualified_name(tokens, t);
        bool is_builtin = end == t + 1 && token_opens(tokens, end, '(') && *token_text(tokens, t).text == '_';
        t = end == t ? token_skip(tokens, t) : is_builtin ? token_skip(tokens, end) : end;
    } while (at[t].word == KW_AND || at[t].word == KW_OR);
    return t < tokens->end ? t : tokens->end;
}

uint32_t qualified_name_start(const struct tokens *tokens, uint32_t t) {
    const struct token *at = tokens->at;
    for (int parts = 0; parts < MAX_QUALIFIERS; parts++) {
        uint32_t scope = t - 1 - (at[t - 1].word == KW_TEMPLATE);
        if (at[scope].word != KW_SCOPE)
            break;
        uint32_t before = scope - 1;
        bool in_parentheses = at[before].word == ')';
        if ((at[before].word == '>' || in_parentheses) && at[before].partner)
            before = at[before].partner - 1;
        if (in_parentheses ? word_class(at[before].word) != WORD_TYPE_OF : at[before].kind != TOKEN_NAME) {
            t = scope;
            break;
        }
        t = before;
    }
    return t - (at[t - 1].word == KW_TYPENAME);
}

bool ends_operand(const struct tokens *tokens, uint32_t t) {
    const struct token *token = &tokens->at[t];
    if (token->kind == TOKEN_KEYWORD)
        return word_class(token->word) == WORD_VALUE;
    if (token->kind == TOKEN_PUNCTUATION)
        return token->partner && token->partner < t;
    return token->kind != TOKEN_NONE && token->kind != TOKEN_DIRECTIVE;
}
