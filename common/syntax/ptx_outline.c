#include "common/syntax/ptx_outline.h"

#include "common/base/str.h"

static uint32_t line_end(const struct tokens *tokens, uint32_t t) {
    while (!tokens->at[++t].starts_line)
        continue;
    return t;
}

// A declaration or a function. It ends with a semicolon, or with the brace that opens a body.
static void read_declaration(const struct tokens *tokens, struct ptx_statement *statement) {
    const struct token *at = tokens->at;
    uint32_t t = statement->first;
    statement->kind = PTX_DECLARATION;
    for (; t < tokens->end && at[t].word != ';' && at[t].word != '}'; t = token_skip(tokens, t)) {
        if (token_is(tokens, t, ".entry") || token_is(tokens, t, ".func"))
            statement->kind = PTX_FUNCTION;
        if (statement->kind == PTX_FUNCTION && token_is(tokens, t, ".pragma") && at[t + 2].word == ';')
            t += 2; // it may stand between the parameters and the body
        if (!statement->name && at[t].kind == TOKEN_NAME && !ptx_is_directive(tokens, t))
            statement->name = t;
        if (statement->name && t == statement->name + 1 && token_opens(tokens, t, '('))
            statement->parameters = t;
        if (statement->kind == PTX_FUNCTION && token_opens(tokens, t, '{')) {
            statement->body = t;
            break;
        }
    }
    statement->end = statement->body ? token_skip(tokens, t) : t + (at[t].word == ';');
}

static void read_statement(const struct tokens *tokens, struct ptx_statement *statement) {
    const struct token *at = tokens->at;
    uint32_t t = statement->first;
    if (token_opens(tokens, t, '{')) {
        statement->kind = PTX_SCOPE;
        statement->body = t;
        statement->end = token_skip(tokens, t);
    } else if (token_is(tokens, t, ".loc") || token_is(tokens, t, ".file") ||
               token_is(tokens, t, ".section")) {
        statement->kind = PTX_DEBUG;
        statement->end = token_is(tokens, t, ".section") && token_opens(tokens, t + 2, '{')
                             ? token_skip(tokens, t + 2)
                             : line_end(tokens, t);
    } else if (token_is(tokens, t, ".version") || token_is(tokens, t, ".address_size") ||
               token_is(tokens, t, ".target")) {
        for (statement->end = t + 2; at[statement->end].word == ',';)
            statement->end += 2;
    } else if (at[t].kind == TOKEN_NAME && at[t + 1].word == ':') {
        statement->kind = PTX_LABEL;
        statement->name = t;
        statement->end = t + 2;
    } else if (ptx_is_directive(tokens, t)) {
        read_declaration(tokens, statement);
    } else {
        statement->kind = PTX_INSTRUCTION;
        statement->name = at[t].word == '@' ? t + 2 + (at[t + 1].word == '!') : t;
        while (t < tokens->end && at[t].word != ';' && at[t].word != '}' && at[t].kind != TOKEN_DIRECTIVE)
            t = token_skip(tokens, t);
        statement->end = t + (at[t].word == ';');
    }
}

void ptx_outline_read(ptx_statement_vec *statements, const struct tokens *tokens) {
    VEC(uint32_t) closers = {0};
    for (uint32_t t = 1; t < tokens->end;) {
        if (closers.len && t == vec_last(&closers)) {
            closers.len--;
            t++;
            continue;
        }
        uint32_t limit = closers.len ? vec_last(&closers) : tokens->end;
        struct ptx_statement statement = {.first = t, .depth = (uint32_t)closers.len};
        read_statement(tokens, &statement);
        statement.end = statement.end <= t ? t + 1 : statement.end < limit ? statement.end : limit;
        if (statement.name >= statement.end)
            statement.name = 0;
        if (statement.body && tokens->at[statement.body].partner >= limit)
            statement.body = 0;
        vec_push(statements, statement);
        if (statement.body)
            vec_push(&closers, tokens->at[statement.body].partner);
        t = statement.body ? statement.body + 1 : statement.end;
    }
    vec_release(&closers);
}

struct ptx_text ptx_statement_text(const struct tokens *tokens, const struct ptx_statement *statement) {
    uint32_t start = tokens->at[statement->first].start;
    return (struct ptx_text){tokens->text + start, token_stop(tokens, statement->end - 1) - start};
}

bool ptx_is_kernel(const struct tokens *tokens, const struct ptx_statement *function) {
    for (uint32_t t = function->first; t < function->name; t++)
        if (token_is(tokens, t, ".entry"))
            return true;
    return false;
}

// Cuts the text past the next such directive that is not in a comment or a string.
static bool skip_directive(struct ptx_text *text, const char *directive) {
    for (const char *at; (at = memmem(text->at, text->len, directive, strlen(directive)));) {
        const char *line = memrchr(text->at, '\n', (size_t)(at - text->at));
        line = line ? line : text->at;
        bool is_code = !memchr(line, '/', (size_t)(at - line)) && !memchr(line, '"', (size_t)(at - line));
        struct ptx_text word;
        *text = (struct ptx_text){at, text->len - (size_t)(at - text->at)};
        if (ptx_next_name(text, &word) && is_code && ptx_text_is(word, directive))
            return true;
    }
    return false;
}

bool ptx_next_kernel(struct ptx_text *text, struct ptx_text *name) {
    return skip_directive(text, ".entry") && ptx_next_name(text, name);
}

bool ptx_find_kernel(struct ptx_text *text, const char *name) {
    for (struct ptx_text found; ptx_next_kernel(text, &found);)
        if (ptx_text_is(found, name))
            return true;
    return false;
}

struct ptx_text ptx_target(struct ptx_text text) {
    struct ptx_text name;
    for (bool found = skip_directive(&text, ".target");
         found && ptx_next_name(&text, &name) && *name.at != '.';)
        if (bytes_start_with(name.at, name.len, "sm_") && !memchr(name.at, '.', name.len))
            return name;
    return (struct ptx_text){"", 0};
}
