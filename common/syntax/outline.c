// The outline's nodes, and its statements.
#include "common/syntax/outline_parser.h"

// Far past real code, whose else-if chains nest too, and well within a thread's stack.
enum { MAX_DEPTH = 1200 };

uint32_t node_open(struct parser *parser, enum node_kind kind, uint32_t first) {
    vec_push(&parser->nodes,
             (struct node){.kind = kind, .parent = parser->open, .first = first, .head = first});
    parser->depth++;
    return parser->open = (uint32_t)parser->nodes.len - 1;
}

uint32_t node_close(struct parser *parser, uint32_t end) {
    struct node *node = &parser->nodes.items[parser->open];
    node->end = end;
    node->after = (uint32_t)parser->nodes.len;
    parser->open = node->parent;
    parser->depth--;
    return end;
}

bool parser_is_too_deep(const struct parser *parser) {
    return parser->depth > MAX_DEPTH;
}

uint32_t past_semicolon(const struct parser *parser, uint32_t t, uint32_t limit) {
    t = token_find(parser->tokens, t, limit, ';');
    return t < limit ? t + 1 : limit;
}

// The body's brace if a lambda starts at `t`, else 0.
static uint32_t lambda_body(const struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    if (!token_opens(parser->tokens, t, '[') || ends_operand(parser->tokens, t - 1) ||
        at[t + 1].word == '[' || at[t - 1].word == '[' || word_class(at[t - 1].word) == WORD_TYPE)
        return 0;
    int budget = 64;
    for (t = at[t].partner + 1; t < limit && budget--; t = token_skip(parser->tokens, t)) {
        if (token_opens(parser->tokens, t, '{'))
            return t;
        if (at[t].word == ';' || at[t].word == ',' || at[t].word == '=')
            break;
    }
    return 0;
}

static uint32_t parse_lambda(struct parser *parser, uint32_t t, uint32_t body) {
    uint32_t n = node_open(parser, NODE_LAMBDA, t);
    parser->nodes.items[n].body = body;
    t = token_skip(parser->tokens, t);
    if (token_opens(parser->tokens, t, '<')) {
        parse_parameters(parser, t, NODE_TEMPLATE_PARAMETER);
        t = token_skip(parser->tokens, t);
    }
    while (word_class(parser->at[t].word) == WORD_SPECIFIER)
        t++;
    if (token_opens(parser->tokens, t, '(')) {
        parser->nodes.items[n].parameters = t;
        parse_parameters(parser, t, NODE_PARAMETER);
    }
    parse_statements(parser, body);
    return node_close(parser, token_skip(parser->tokens, body));
}

static uint32_t parse_block(struct parser *parser, uint32_t t) {
    uint32_t n = node_open(parser, NODE_BLOCK, t);
    parser->nodes.items[n].body = t;
    parse_statements(parser, t);
    return node_close(parser, token_skip(parser->tokens, t));
}

void parse_expression(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    while (t < limit && !parser_is_too_deep(parser)) {
        uint32_t body = lambda_body(parser, t, limit);
        if (body) {
            t = parse_lambda(parser, t, body);
        } else if (at[t - 1].word == '(' && token_opens(parser->tokens, t, '{') &&
                   at[at[t].partner - 1].word == ';') {
            size_t block = parser->nodes.len;
            t = parse_block(parser, t);
            parser->nodes.items[block].flags |= NODE_EMBEDDED;
        } else {
            t++;
        }
    }
}

static bool starts_declaration(const struct parser *parser, uint32_t t) {
    const struct token *at = parser->at;
    t += at[t].word == KW_EXTENSION;
    for (uint32_t next; (next = skip_attribute(parser->tokens, t)) != t;)
        t = next;
    enum word_class class = word_class(at[t].word);
    if (class == WORD_TYPE)
        return at[t + 1].word != '{' &&
               (at[t + 1].word != '(' || at[t + 2].word == '*' || at[t + 2].word == '&');
    if (class == WORD_SPECIFIER || class == WORD_CLASS_KEY || at[t].word == KW_USING ||
        at[t].word == KW_NAMESPACE || at[t].word == KW_STATIC_ASSERT)
        return true;
    t += at[t].word == KW_TYPENAME;
    uint32_t end = skip_qualified_name(parser->tokens, t);
    if (end == t)
        return false;
    while (at[end].word == '*' || at[end].word == '&' || at[end].word == KW_AND ||
           word_class(at[end].word) == WORD_SPECIFIER)
        end++;
    uint32_t next = at[end + 1].word;
    return at[end].kind == TOKEN_NAME && (next == '=' || next == ';' || next == ',' || next == '(' ||
                                          next == '[' || next == '{' || next == ':' || next == KW_ATTRIBUTE);
}

// What is between the parentheses of a control statement.
static uint32_t parse_condition(struct parser *parser, uint32_t t) {
    if (!token_opens(parser->tokens, t, '('))
        return t;
    uint32_t close = parser->at[t].partner;
    parser->nodes.items[parser->open].parameters = t++;
    if (starts_declaration(parser, t)) {
        size_t declaration = parser->nodes.len;
        t = parse_declaration(parser, t, close, true);
        parser->nodes.items[declaration].flags |= NODE_EMBEDDED;
    }
    parse_expression(parser, t, close);
    return close + 1;
}

static uint32_t parse_statement(struct parser *parser, uint32_t t, uint32_t limit);

static uint32_t parse_branch(struct parser *parser, uint32_t t, uint32_t limit) {
    while (t < limit && (parser->at[t].kind == TOKEN_DIRECTIVE || skip_attribute(parser->tokens, t) != t))
        t = parser->at[t].kind == TOKEN_DIRECTIVE ? t + 1 : skip_attribute(parser->tokens, t);
    if (t >= limit)
        return limit;
    size_t branch = parser->nodes.len;
    t = parse_statement(parser, t, limit);
    parser->nodes.items[branch].flags |= NODE_IS_BRANCH;
    return t;
}

uint32_t parse_handlers(struct parser *parser, uint32_t t, uint32_t limit) {
    while (t < limit && parser->at[t].word == KW_CATCH && token_opens(parser->tokens, t + 1, '('))
        t = parse_branch(parser, token_skip(parser->tokens, t + 1), limit);
    return t;
}

static uint32_t parse_control(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    uint32_t keyword = at[t].word;
    node_open(parser, NODE_CONTROL, t++);
    if (keyword != KW_DO && keyword != KW_TRY && t < limit)
        t = parse_condition(parser, t + (at[t].word == KW_CONSTEXPR));
    t = parse_branch(parser, t, limit);
    if (keyword == KW_IF && t < limit && at[t].word == KW_ELSE)
        t = parse_branch(parser, t + 1, limit);
    if (keyword == KW_DO && t < limit && at[t].word == KW_WHILE)
        t = past_semicolon(parser, parse_condition(parser, t + 1), limit);
    if (keyword == KW_TRY)
        t = parse_handlers(parser, t, limit);
    return node_close(parser, t);
}

static bool is_control_keyword(uint32_t word) {
    return word == KW_IF || word == KW_FOR || word == KW_WHILE || word == KW_DO || word == KW_SWITCH ||
           word == KW_TRY;
}

// A statement that lacks its semicolon, as a macro's use may, ends before the next keyword that starts one.
static uint32_t simple_statement_end(const struct parser *parser, uint32_t t, uint32_t limit) {
    for (uint32_t first = t; t < limit; t = token_skip(parser->tokens, t)) {
        uint32_t word = parser->at[t].word;
        if (word == ';')
            return t + 1;
        if (t > first && (is_control_keyword(word) || word == KW_RETURN))
            return t;
    }
    return limit;
}

static uint32_t parse_statement(struct parser *parser, uint32_t t, uint32_t limit) {
    const struct token *at = parser->at;
    uint32_t word = at[t].word;
    if (parser_is_too_deep(parser)) {
        node_open(parser, NODE_OTHER, t);
        return node_close(parser, past_semicolon(parser, t, limit));
    }
    if (token_opens(parser->tokens, t, '{'))
        return parse_block(parser, t);
    if (is_control_keyword(word))
        return parse_control(parser, t, limit);
    if (word == KW_CASE || ((word == KW_DEFAULT || at[t].kind == TOKEN_NAME) && at[t + 1].word == ':')) {
        uint32_t colon = token_find(parser->tokens, t, limit, ':');
        node_open(parser, NODE_LABEL, t);
        return node_close(parser, colon < limit ? colon + 1 : limit);
    }
    if (at[t].kind == TOKEN_DIRECTIVE || word == KW_PRAGMA || starts_declaration(parser, t))
        return parse_declaration(parser, t, limit, true);
    uint32_t n = node_open(parser, word == KW_RETURN ? NODE_RETURN : NODE_EXPRESSION, t);
    // A macro that stands for the head of a loop.
    if (at[t].kind == TOKEN_NAME && token_opens(parser->tokens, t + 1, '(') &&
        token_opens(parser->tokens, token_skip(parser->tokens, t + 1), '{')) {
        parser->nodes.items[n].kind = NODE_CONTROL;
        return node_close(parser, parse_branch(parser, token_skip(parser->tokens, t + 1), limit));
    }
    uint32_t end = simple_statement_end(parser, t, limit);
    parse_expression(parser, t, end);
    return node_close(parser, end);
}

void parse_statements(struct parser *parser, uint32_t open) {
    uint32_t close = parser->at[open].partner;
    for (uint32_t t = open + 1; t < close;)
        t = parse_statement(parser, t, close);
}

void outline_read(struct outline *outline, const struct tokens *tokens) {
    struct parser parser = {.tokens = tokens, .at = tokens->at};
    node_open(&parser, NODE_FILE, 1);
    for (uint32_t t = 1; t < tokens->end;)
        t = parse_declaration(&parser, t, tokens->end, false);
    node_close(&parser, tokens->end);
    *outline = (struct outline){parser.nodes.items, (uint32_t)parser.nodes.len};
}

void outline_release(struct outline *outline) {
    free(outline->at);
}
