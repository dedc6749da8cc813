// Macros hide keywords, so the rule is loose: the declared name is the last one before the declarator's end.
#include "common/syntax/declarator.h"

uint32_t last_name(const struct tokens *tokens, uint32_t t, uint32_t end) {
    uint32_t name = 0;
    for (; t < end; t = token_skip(tokens, t))
        if (tokens->at[t].kind == TOKEN_NAME)
            name = t;
    return name;
}

uint32_t scan_class_head(const struct tokens *tokens, uint32_t key, uint32_t *name) {
    const struct token *at = tokens->at;
    uint32_t t = key + 1 + (at[key].word == KW_ENUM && word_class(at[key + 1].word) == WORD_CLASS_KEY);
    for (uint32_t next; (next = skip_attribute(tokens, t)) != t;)
        t = next;
    // A macro may stand before the name, as in "struct EXPORT name {" and "struct ALIGN(8) name {".
    if (at[t].kind == TOKEN_NAME) {
        uint32_t second = token_opens(tokens, t + 1, '(') ? token_skip(tokens, t + 1) : t + 1;
        if (at[second].kind == TOKEN_NAME && (at[second + 1].word == '{' || at[second + 1].word == ':'))
            t = second;
    }
    uint32_t end = skip_qualified_name(tokens, t);
    *name = last_name(tokens, t, end);
    return end + (at[end].word == KW_FINAL);
}

// The name in (*name), (&name) or (Class::*name), or the closing parenthesis if it has none; else 0.
static uint32_t nested_name(const struct tokens *tokens, uint32_t open) {
    const struct token *at = tokens->at;
    uint32_t close = at[open].partner, t = skip_qualified_name(tokens, open + 1);
    if (at[close + 1].word != '(' && at[close + 1].word != '[')
        return 0;
    if (t > open + 1 && t != close && at[t++].word != KW_SCOPE)
        return 0;
    if (t != close && at[t].word != '*' && at[t].word != '&' && at[t].word != KW_AND)
        return 0;
    uint32_t name = last_name(tokens, t == close ? open + 1 : t, close);
    return name ? name : close;
}

static void add_to_type(struct declarator *found, uint32_t first, uint32_t end) {
    if (found->type_end != first || !found->type)
        found->type = first;
    found->type_end = end;
    found->start = 0;
}

static uint32_t scan_operator(const struct tokens *tokens, uint32_t t, uint32_t limit,
                              struct declarator *found) {
    found->flags |= NODE_IS_OPERATOR;
    found->name = ++t;
    if (t >= limit)
        return limit;
    return token_find(tokens, token_skip(tokens, t), limit, '(');
}

static void note_specifier(const struct tokens *tokens, uint32_t t, uint32_t end, struct declarator *found) {
    uint32_t word = tokens->at[t].word;
    found->is_typedef |= word == KW_TYPEDEF;
    if (word == KW_FRIEND)
        found->flags |= NODE_IS_FRIEND;
    if (word == KW_GLOBAL || (word == KW_ATTRIBUTE && end > t + 3 && token_is(tokens, t + 3, "global")))
        found->flags |= NODE_IS_KERNEL;
}

static uint32_t scan_name(const struct tokens *tokens, uint32_t t, uint32_t limit, struct declarator *found) {
    const struct token *at = tokens->at;
    uint32_t first = t;
    t += at[t].word == KW_TYPENAME || word_class(at[t].word) == WORD_CLASS_KEY;
    uint32_t end = skip_qualified_name(tokens, t), next = end;
    if (end == t || end > limit)
        return first + 1;
    if (at[end].word == KW_SCOPE) // before ~, operator or *
        return end + 1;
    for (uint32_t past; (past = skip_attribute(tokens, next)) != next;)
        next = past;
    uint32_t word = at[next].word;
    bool more_follows =
        next < limit &&
        (at[next].kind == TOKEN_NAME || word == '*' || word == '&' || word == KW_AND || word == KW_ELLIPSIS ||
         word == '~' || (at[next].kind == TOKEN_KEYWORD && word != KW_GNU_ASM && word != KW_ASM) ||
         (token_opens(tokens, next, '(') && nested_name(tokens, next) && !found->type));
    if (more_follows || (!found->type && word != '(') || word_class(at[t].word) == WORD_TYPE_OF) {
        found->type = 0;
        add_to_type(found, first, end);
    } else {
        found->name = last_name(tokens, t, end);
        found->start = found->start ? found->start : first;
    }
    return end;
}

static bool declares_class(const struct tokens *tokens, uint32_t key) {
    uint32_t name, word = tokens->at[scan_class_head(tokens, key, &name)].word;
    return word == '{' || word == ':' || word == ';';
}

void scan_declarator(const struct tokens *tokens, uint32_t t, uint32_t limit, struct declarator *found) {
    const struct token *at = tokens->at;
    while (t < limit) {
        uint32_t word = at[t].word, past = skip_attribute(tokens, t);
        enum word_class class = word_class(word);
        if (past != t || class == WORD_SPECIFIER) {
            note_specifier(tokens, t, past, found);
            t = past != t ? past : t + 1;
            continue;
        }
        if (found->name)
            break;
        if (class == WORD_TYPE) {
            if (word_class(at[t - 1].word) != WORD_TYPE)
                found->type = 0;
            add_to_type(found, t, t + 1);
            t++;
        } else if (class == WORD_CLASS_KEY && declares_class(tokens, t)) {
            found->class_key = t;
            break;
        } else if (word == KW_OPERATOR) {
            t = scan_operator(tokens, t, limit, found);
        } else if (at[t].kind == TOKEN_NAME || word == KW_SCOPE || word == KW_TYPENAME ||
                   class == WORD_CLASS_KEY || class == WORD_TYPE_OF) {
            t = scan_name(tokens, t, limit, found);
        } else if (token_opens(tokens, t, '(') && nested_name(tokens, t)) {
            uint32_t name = nested_name(tokens, t);
            found->name = at[name].kind == TOKEN_NAME ? name : 0;
            found->start = found->start ? found->start : t;
            found->is_nested = true;
            t = token_skip(tokens, t);
            break;
        } else if (word == '*' || word == '&' || word == KW_AND || word == KW_ELLIPSIS || word == '~') {
            found->flags |= word == KW_ELLIPSIS ? NODE_IS_PACK : 0;
            found->start = found->start ? found->start : t;
            t++;
        } else if (at[t].kind == TOKEN_STRING || at[t].kind == TOKEN_DIRECTIVE) {
            t++;
        } else {
            break;
        }
    }
    found->stop = t < limit ? t : limit;
    if (found->name >= limit)
        found->name = 0;
    if (!found->start)
        found->start = found->name ? found->name : found->stop;
}
