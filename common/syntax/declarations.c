// The outline's declarations.
#include "common/syntax/declarator.h"
#include "common/syntax/outline_parser.h"

static struct node *current(struct parser *parser) {
    return &parser->nodes.items[parser->open];
}

static uint32_t at_most(uint32_t t, uint32_t limit) {
    return t < limit ? t : limit;
}

static void take_declarator(struct parser *parser, const struct declarator *found) {
    struct node *node = current(parser);
    node->type = found->type;
    node->type_end = found->type_end;
    node->name = found->name;
    node->flags |= found->flags;
    if (found->name && !(found->flags & NODE_IS_OPERATOR) &&
        token_opens(parser->tokens, found->name + 1, '<'))
        node->flags |= NODE_SPECIALIZES;
}

static void parse_parameter(struct parser *parser, uint32_t t, uint32_t end) {
    const struct token *at = parser->at;
    uint32_t equals = token_find(parser->tokens, t, end, '=');
    struct node *node = current(parser);
    node->value = equals < end ? equals : 0;
    if (at[t].word == KW_TEMPLATE)
        t = at_most(token_skip(parser->tokens, t + 1), equals);
    uint32_t name = t + 1 + (at[t + 1].word == KW_ELLIPSIS);
    if (node->kind == NODE_TEMPLATE_PARAMETER && (at[t].word == KW_CLASS || at[t].word == KW_TYPENAME) &&
        name + 1 >= equals) {
        node->flags |= NODE_IS_TYPE | (name > t + 1 ? NODE_IS_PACK : 0);
        node->name = name < equals && at[name].kind == TOKEN_NAME ? name : 0;
        return;
    }
    struct declarator found = {0};
    scan_declarator(parser->tokens, t, equals, &found);
    found.flags &= NODE_IS_PACK;
    take_declarator(parser, &found);
}

// Adds a node for each item of the list in [t, end), and lets `fill` look into it.
static void parse_list(struct parser *parser, uint32_t t, uint32_t end, enum node_kind kind,
                       void (*fill)(struct parser *parser, uint32_t t, uint32_t end)) {
    for (uint32_t comma; t < end; t = comma + 1) {
        while (t < end && parser->at[t].kind == TOKEN_DIRECTIVE)
            t++;
        comma = token_find(parser->tokens, t, end, ',');
        if (comma == t)
            continue;
        node_open(parser, kind, t);
        current(parser)->flags = NODE_IN_LIST;
        fill(parser, t, comma);
        node_close(parser, comma);
    }
}

void parse_parameters(struct parser *parser, uint32_t open, enum node_kind kind) {
    parse_list(parser, open + 1, parser->at[open].partner, kind, parse_parameter);
}

static void parse_enumerator(struct parser *parser, uint32_t t, uint32_t end) {
    uint32_t equals = token_find(parser->tokens, t, end, '=');
    current(parser)->name = parser->at[t].kind == TOKEN_NAME ? t : 0;
    current(parser)->value = equals < end ? equals : 0;
}

static void parse_base(struct parser *parser, uint32_t t, uint32_t end) {
    while (t < end && parser->at[t].kind == TOKEN_KEYWORD && word_class(parser->at[t].word) != WORD_TYPE_OF)
        t++;
    current(parser)->type = t < end ? t : 0;
    current(parser)->type_end = end;
}

static void parse_members(struct parser *parser, uint32_t open) {
    uint32_t close = parser->at[open].partner;
    current(parser)->body = open;
    for (uint32_t t = open + 1; t < close;)
        t = parse_declaration(parser, t, close, false);
}

// The end of a class or enum: past its body, or past its name and bases if it has none.
static uint32_t class_end(const struct parser *parser, uint32_t key, uint32_t limit) {
    uint32_t name, t = scan_class_head(parser->tokens, key, &name);
    while (t < limit && parser->at[t].word != '{' && parser->at[t].word != ';')
        t = token_skip(parser->tokens, t);
    return at_most(parser->at[t].word == '{' ? token_skip(parser->tokens, t) : t, limit);
}

static void fill_class(struct parser *parser, uint32_t key, uint32_t end) {
    const struct token *at = parser->at;
    struct node *node = current(parser);
    uint32_t t = scan_class_head(parser->tokens, key, &node->name);
    uint32_t body = at[end - 1].word == '}' ? at[end - 1].partner : 0;
    bool is_enum = at[key].word == KW_ENUM;
    node->kind = is_enum ? NODE_ENUM : NODE_CLASS;
    node->type = key;
    node->type_end = key + 1;
    if (node->name && token_opens(parser->tokens, node->name + 1, '<'))
        node->flags |= NODE_SPECIALIZES;
    if (at[t].word == ':' && t < end) {
        node->value = t;
        parse_list(parser, t + 1, body ? body : end, NODE_BASE, parse_base);
    }
    if (body && is_enum) {
        current(parser)->body = body;
        parse_list(parser, body + 1, end - 1, NODE_ENUMERATOR, parse_enumerator);
    } else if (body) {
        parse_members(parser, body);
    }
}

static uint32_t parse_initializers(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    do {
        uint32_t first = ++t;
        while (t < limit && at[t].word != '(' && at[t].word != '{' && at[t].word != ';')
            t = token_skip(parser->tokens, t);
        t += word_class(at[t - 1].word) == WORD_TYPE_OF && t < limit ? token_skip(parser->tokens, t) - t : 0;
        if (t >= limit || t == first || at[t].partner < t)
            return t;
        node_open(parser, NODE_INITIALIZER, first);
        current(parser)->flags = NODE_IN_LIST;
        current(parser)->value = t;
        t = token_skip(parser->tokens, t);
        parse_expression(parser, first, t);
        t = node_close(parser, t + (t < limit && at[t].word == KW_ELLIPSIS));
    } while (t < limit && at[t].word == ',');
    return t;
}

// Whether a use of a macro, which has no semicolon, ends before `t`.
static bool ends_macro_use(const struct token *token) {
    uint32_t word = token->word;
    return token->kind == TOKEN_DIRECTIVE ||
           (token->starts_line && (token->kind == TOKEN_NAME || token->kind == TOKEN_KEYWORD) &&
            word != KW_NOEXCEPT && word != KW_REQUIRES && word != KW_TRY && word != KW_ATTRIBUTE &&
            word != KW_THROW && word != KW_CONST);
}

static uint32_t parse_function(struct parser *parser, uint32_t open, uint32_t limit) {
    const struct token *at = parser->at;
    struct node *node = current(parser);
    uint32_t t = token_skip(parser->tokens, open);
    if (!node->type && node->first == node->name && (t >= limit || ends_macro_use(&at[t]))) {
        node->name = 0;
        return t;
    }
    node->kind = NODE_FUNCTION;
    node->parameters = open;
    node->flags |= node->type ? 0 : NODE_IS_STRUCTOR;
    parse_parameters(parser, open, NODE_PARAMETER);
    while (t < limit && at[t].word != ';' && at[t].word != '{' && at[t].word != ':' && at[t].word != '=')
        t = at[t].word == KW_REQUIRES ? skip_requires(parser->tokens, t) : token_skip(parser->tokens, t);
    if (t < limit && (at[t].word == ':' || at[t].word == '='))
        current(parser)->value = t;
    if (t < limit && at[t].word == ':')
        t = parse_initializers(parser, t, limit);
    if (t >= limit || !token_opens(parser->tokens, t, '{'))
        return past_semicolon(parser, t, limit);
    current(parser)->body = t;
    parse_statements(parser, t);
    return parse_handlers(parser, token_skip(parser->tokens, t), limit);
}

static bool holds_arguments(const struct parser *parser, uint32_t open) {
    const struct token *first = &parser->at[open + 1];
    return first->kind == TOKEN_NUMBER || first->kind == TOKEN_STRING ||
           word_class(first->word) == WORD_VALUE || first->word == '&' || first->word == '-' ||
           first->word == '{' || first->word == KW_NEW;
}

static void fill_variable(struct parser *parser, const struct declarator *found, uint32_t end) {
    const struct token *at = parser->at;
    take_declarator(parser, found);
    current(parser)->kind = found->is_typedef ? NODE_ALIAS : NODE_VARIABLE;
    uint32_t t = found->stop;
    bool has_signature = found->is_nested || found->is_typedef;
    while (t < end && at[t].word != '=' && at[t].word != '{' && at[t].word != ':' &&
           (at[t].word != '(' || has_signature || skip_attribute(parser->tokens, t - 1) != t - 1))
        t = token_skip(parser->tokens, t);
    if (t < end) {
        current(parser)->value = t;
        parse_expression(parser, t, end);
    }
}

static uint32_t parse_variables(struct parser *parser, struct declarator found, uint32_t limit) {
    uint32_t semicolon = token_find(parser->tokens, found.stop, limit, ';');
    uint32_t comma = token_find(parser->tokens, found.stop, semicolon, ',');
    if (comma == semicolon) {
        fill_variable(parser, &found, semicolon);
        return at_most(semicolon + 1, limit);
    }
    current(parser)->kind = NODE_GROUP;
    current(parser)->type = found.type;
    current(parser)->type_end = found.type_end;
    for (uint32_t first = found.start; first < semicolon; first = comma + 1) {
        comma = token_find(parser->tokens, first, semicolon, ',');
        if (comma == first)
            continue;
        struct declarator one = {
            .type = found.type, .type_end = found.type_end, .is_typedef = found.is_typedef};
        scan_declarator(parser->tokens, first, comma, &one);
        one.flags = NODE_IN_LIST;
        node_open(parser, NODE_VARIABLE, first);
        fill_variable(parser, &one, comma);
        node_close(parser, comma);
    }
    return at_most(semicolon + 1, limit);
}

static uint32_t parse_specified(struct parser *parser, uint32_t t, uint32_t limit, bool is_local) {
    struct declarator found = {0};
    scan_declarator(parser->tokens, t, limit, &found);
    if (found.class_key) {
        uint32_t key = found.class_key, end = class_end(parser, key, limit);
        uint32_t next = end;
        while (next < limit && skip_attribute(parser->tokens, next) != next)
            next = skip_attribute(parser->tokens, next);
        if (next >= limit || parser->at[next].word == ';') {
            current(parser)->flags |= found.flags;
            fill_class(parser, key, end);
            return at_most(next + 1, limit);
        }
        node_open(parser, NODE_CLASS, key);
        current(parser)->flags = NODE_EMBEDDED;
        fill_class(parser, key, end);
        node_close(parser, end);
        found = (struct declarator){.type = key, .type_end = end, .is_typedef = found.is_typedef};
        scan_declarator(parser->tokens, end, limit, &found);
    }
    uint32_t stop = found.stop;
    if (found.name && stop < limit && token_opens(parser->tokens, stop, '(') && !found.is_nested &&
        !found.is_typedef && !is_local && !(found.type && holds_arguments(parser, stop))) {
        take_declarator(parser, &found);
        return parse_function(parser, stop, limit);
    }
    if (found.type && (found.name || is_local))
        return parse_variables(parser, found, limit);
    // Whatever it is, it ends with a semicolon or with a block.
    for (t = stop; t < limit && parser->at[t].word != ';'; t = token_skip(parser->tokens, t))
        if (parser->at[t].word == '{' || parser->at[t].word == '}')
            return token_skip(parser->tokens, t);
    return at_most(t + 1, limit);
}

static uint32_t parse_namespace(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    struct node *node = current(parser);
    while (t < limit && at[t].word != '{' && at[t].word != '=' && at[t].word != ';') {
        if (at[t].kind == TOKEN_NAME && at[t + 1].word != '(')
            node->name = t;
        t = token_skip(parser->tokens, t);
    }
    if (t < limit && token_opens(parser->tokens, t, '{')) {
        node->kind = NODE_NAMESPACE;
        parse_members(parser, t);
        return token_skip(parser->tokens, t);
    }
    if (t < limit && at[t].word == '=') {
        node->kind = NODE_ALIAS;
        node->value = t;
        return past_semicolon(parser, t, limit);
    }
    node->name = 0;
    return at_most(t + 1, limit);
}

// Also a concept, which has the shape of an alias.
static uint32_t parse_using(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    struct node *node = current(parser);
    uint32_t semicolon = token_find(parser->tokens, t, limit, ';');
    uint32_t equals = token_find(parser->tokens, t, semicolon, '=');
    if (equals < semicolon && at[t + 1].kind == TOKEN_NAME && at[equals - 1].word != KW_OPERATOR) {
        node->kind = at[t].word == KW_USING ? NODE_ALIAS : NODE_VARIABLE;
        node->name = t + 1;
        node->value = equals;
    } else {
        node->kind = NODE_USING;
        if (at[t + 1].word != KW_NAMESPACE && at[semicolon - 1].kind == TOKEN_NAME)
            node->name = semicolon - 1;
    }
    return at_most(semicolon + 1, limit);
}

static uint32_t parse_template_headers(struct parser *parser, uint32_t t, uint32_t limit) {
    while (t + 1 < limit && parser->at[t].word == KW_TEMPLATE && token_opens(parser->tokens, t + 1, '<')) {
        current(parser)->header = t + 1;
        if (parser->at[t + 2].word == '>')
            current(parser)->flags |= NODE_SPECIALIZES;
        parse_parameters(parser, t + 1, NODE_TEMPLATE_PARAMETER);
        t = token_skip(parser->tokens, t + 1);
        if (t < limit && parser->at[t].word == KW_REQUIRES)
            t = at_most(skip_requires(parser->tokens, t), limit);
    }
    return current(parser)->head = t;
}

static uint32_t parse_any(struct parser *parser, uint32_t t, uint32_t limit, bool is_local) {
    const struct token *at = parser->at;
    if (at[t].kind == TOKEN_DIRECTIVE ||
        (at[t].word == KW_PRAGMA && token_opens(parser->tokens, t + 1, '('))) {
        current(parser)->kind = NODE_DIRECTIVE;
        return at[t].kind == TOKEN_DIRECTIVE ? t + 1 : token_skip(parser->tokens, t + 1);
    }
    if (parser_is_too_deep(parser))
        return past_semicolon(parser, t, limit);
    t = parse_template_headers(parser, t + (at[t].word == KW_EXTENSION), limit);
    if (t >= limit)
        return limit;
    uint32_t word = at[t].word, next = at[t + 1].word;
    if ((word == KW_PUBLIC || word == KW_PROTECTED || word == KW_PRIVATE) && next == ':') {
        current(parser)->kind = NODE_LABEL;
        return t + 2;
    }
    if (word == KW_NAMESPACE || (word == KW_INLINE && next == KW_NAMESPACE) ||
        (word == KW_EXTERN && at[t + 1].kind == TOKEN_STRING && at[t + 2].word == '{'))
        return parse_namespace(parser, t, limit);
    if (word == KW_USING || word == KW_CONCEPT)
        return parse_using(parser, t, limit);
    if (word == KW_STATIC_ASSERT || word == KW_TEMPLATE || (word == KW_EXTERN && next == KW_TEMPLATE))
        return past_semicolon(parser, t, limit);
    return parse_specified(parser, t, limit, is_local);
}

uint32_t parse_declaration(struct parser *parser, uint32_t t, uint32_t limit, bool is_local) {
    node_open(parser, NODE_OTHER, t);
    uint32_t end = at_most(parse_any(parser, t, limit, is_local), limit);
    return node_close(parser, end > t ? end : t + 1);
}
