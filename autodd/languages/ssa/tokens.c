#include "autodd/languages/ssa/tokens.h"

#include "autodd/model/candidate.h"
#include "common/base/str.h"

enum { TOKENS_AFTER_END = 4 };

static bool is_name_char(enum ir_syntax syntax, char c) {
    return char_is_word(c) || c == '.' || c == '$' || c & 0x80 || (syntax == IR_LLVM && c == '\\');
}

// A dash may be part of a name, but not of an arrow.
static const char *skip_name(enum ir_syntax syntax, const char *at, bool with_dashes) {
    while (is_name_char(syntax, *at) || (with_dashes && *at == '-' && at[1] != '>'))
        at++;
    return at;
}

static const char *skip_string(enum ir_syntax syntax, const char *at) {
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += syntax == IR_MLIR && *at == '\\' && at[1];
    return at + (*at == '"');
}

static const char *skip_number(enum ir_syntax syntax, const char *at) {
    at = skip_name(syntax, at + 1, false);
    bool has_exponent = (at[-1] | 0x20) == 'e' && (*at == '+' || *at == '-') && char_is_digit(at[1]);
    return has_exponent ? skip_name(syntax, at + 1, false) : at;
}

// An MLIR value takes in the size of its pack, or its place in one: %r:2 and %r#1.
static const char *skip_sigil_name(enum ir_syntax syntax, const char *at) {
    const char *end = at[1] == '"' ? skip_string(syntax, at + 1) : skip_name(syntax, at + 1, true);
    if (syntax == IR_MLIR && *at == '%' && (*end == ':' || *end == '#') && char_is_digit(end[1]))
        end += 1 + strspn(end + 1, "0123456789");
    return end;
}

static char scan(enum ir_syntax syntax, const char *at, const char **end) {
    if (strchr("%@!#^$", *at))
        return (*end = skip_sigil_name(syntax, at)) > at + 1 ? *at : IR_OTHER;
    if (*at == '"')
        return *end = skip_string(syntax, at), IR_STRING;
    if (char_is_digit(at[*at == '-']))
        return *end = skip_number(syntax, at), IR_NUMBER;
    if (is_name_char(syntax, *at))
        return *end = skip_name(syntax, at, syntax == IR_LLVM), IR_WORD;
    if (*at == '-' && at[1] == '>')
        return *end = at + 2, IR_ARROW;
    if ((*at == '<' || *at == '>') && at[1] == '=')
        return *end = at + 2, IR_OTHER;
    return *end = at + 1, *at;
}

static const char *skip_comment(enum ir_syntax syntax, const char *at) {
    if (syntax == IR_LLVM ? *at == ';' : str_starts_with(at, "//"))
        return at + strcspn(at, "\r\n");
    if (syntax != IR_LLVM || !str_starts_with(at, "/*"))
        return at;
    const char *close = strstr(at + 2, "*/");
    return close ? close + 2 : at + strlen(at);
}

// Angle brackets may be comparisons, so those without a partner are no fault.
static bool match_brackets(struct ir_token *at, uint32_t end) {
    static const char openers[] = "([{<", closers[] = ")]}>";
    ir_index_vec open = {0};
    bool is_balanced = true;
    for (uint32_t t = 1; t < end; t++) {
        const char *closer = strchr(closers, at[t].kind);
        if (strchr(openers, at[t].kind) && open.len < SOURCE_MAX_NESTING)
            vec_push(&open, t);
        if (!closer)
            continue;
        while (*closer != '>' && open.len && at[vec_last(&open)].kind == '<')
            open.len--;
        if (open.len && at[vec_last(&open)].kind == openers[closer - closers]) {
            at[t].partner = vec_pop(&open);
            at[at[t].partner].partner = t;
        } else {
            is_balanced &= *closer == '>';
        }
    }
    for (size_t i = 0; i < open.len; i++)
        is_balanced &= at[open.items[i]].kind == '<';
    vec_release(&open);
    return is_balanced;
}

struct ir_tokens ir_tokens_read(enum ir_syntax syntax, const char *text) {
    struct ir_tokens tokens = {.text = text};
    VEC(struct ir_token) all = {0};
    vec_push(&all, (struct ir_token){0});
    bool starts_line = true;
    const char *at = text + (str_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    for (const char *end; *at; at = end) {
        if (isspace((unsigned char)*at)) {
            starts_line |= *at == '\n';
            end = at + 1;
        } else if ((end = skip_comment(syntax, at)) > at) {
            vec_push(&tokens.comments, (struct ir_span){at - text, end - text});
        } else {
            char kind = scan(syntax, at, &end);
            vec_push(&all,
                     (struct ir_token){at - text, end - text, .kind = kind, .starts_line = starts_line});
            starts_line = false;
        }
    }
    tokens.end = (uint32_t)all.len;
    for (int i = 0; i < TOKENS_AFTER_END; i++)
        vec_push(&all, (struct ir_token){at - text, at - text, .starts_line = true});
    tokens.at = all.items;
    tokens.is_balanced = match_brackets(tokens.at, tokens.end);
    return tokens;
}

void ir_tokens_release(struct ir_tokens *tokens) {
    free(tokens->at);
    vec_release(&tokens->comments);
}

static bool matches(const struct ir_tokens *tokens, uint32_t t, const char *words, bool whole) {
    const char *text = ir_text(tokens, t);
    size_t len = tokens->at[t].stop - tokens->at[t].start;
    for (size_t word; *words; words += word + (words[word] == ' ')) {
        word = (size_t)(strchrnul(words, ' ') - words);
        if (whole ? word == len && !memcmp(text, words, len) : memmem(text, len, words, word) != NULL)
            return true;
    }
    return false;
}

bool ir_is(const struct ir_tokens *tokens, uint32_t t, const char *words) {
    return matches(tokens, t, words, true);
}

bool ir_contains(const struct ir_tokens *tokens, uint32_t t, const char *words) {
    return matches(tokens, t, words, false);
}

uint32_t ir_find(const struct ir_tokens *tokens, uint32_t first, uint32_t end, char kind) {
    for (uint32_t t = first; t < end; t = ir_skip(tokens, t))
        if (tokens->at[t].kind == kind)
            return t;
    return 0;
}

void ir_split(const struct ir_tokens *tokens, uint32_t first, uint32_t end, ir_span_vec *items) {
    items->len = 0;
    while (first < end) {
        uint32_t comma = ir_find(tokens, first, end, ','), stop = comma ? comma : end;
        if (stop > first)
            vec_push(items, (struct ir_span){first, stop});
        first = stop + 1;
    }
}

void ir_split_group(const struct ir_tokens *tokens, uint32_t open, ir_span_vec *items) {
    ir_split(tokens, open + 1, tokens->at[open].partner, items);
}
