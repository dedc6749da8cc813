#include "common/syntax/lexer.h"

#include "common/base/str.h"

enum { MAX_RAW_TAG = 16 };

// Bytes past ASCII count as letters, which keeps UTF-8 names whole.
static bool is_word(char c) {
    return char_is_word(c) || (c & 0x80);
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static char peek(const struct lexer *lexer, const char *at, size_t ahead) {
    return (size_t)(lexer->end - at) > ahead ? at[ahead] : '\0';
}

static size_t splice_len(const struct lexer *lexer, const char *at) {
    if (*at != '\\')
        return 0;
    if (peek(lexer, at, 1) == '\n')
        return 2;
    return peek(lexer, at, 1) == '\r' && peek(lexer, at, 2) == '\n' ? 3 : 0;
}

static const char *skip_space(const struct lexer *lexer, const char *at) {
    while (at < lexer->end) {
        if (is_space(*at))
            at++;
        else if (splice_len(lexer, at))
            at += splice_len(lexer, at);
        else if (*at == '\xef' && peek(lexer, at, 1) == '\xbb' && peek(lexer, at, 2) == '\xbf')
            at += 3;
        else
            break;
    }
    return at;
}

// Each skip_ function below returns NULL if its kind of lexeme does not start at `at`.
static const char *skip_comment(struct lexer *lexer, const char *at) {
    char second = peek(lexer, at, 1);
    if (second == '/') {
        const char *end = memchr(at, '\n', (size_t)(lexer->end - at));
        return !end ? lexer->end : end[-1] == '\r' ? end - 1 : end;
    }
    if (second != '*' || lexer->no_comment_end)
        return NULL;
    const char *end = memmem(at + 2, (size_t)(lexer->end - at - 2), "*/", 2);
    lexer->no_comment_end = !end;
    return end ? end + 2 : NULL;
}

static const char *skip_raw_string(struct lexer *lexer, const char *at) {
    if (peek(lexer, at, 1) != '"' || lexer->no_raw_string_end)
        return NULL;
    char closer[MAX_RAW_TAG + 2] = ")";
    size_t len = 1;
    for (at += 2; at < lexer->end && *at != '('; at++) {
        if (len > MAX_RAW_TAG || is_space(*at))
            return NULL;
        closer[len++] = *at;
    }
    closer[len++] = '"';
    const char *end = memmem(at, (size_t)(lexer->end - at), closer, len);
    lexer->no_raw_string_end = !end;
    return end ? end + len : NULL;
}

static const char *skip_quoted(struct lexer *lexer, const char *at) {
    char quote = *at;
    const char **no_end_before = &lexer->no_quote_end_before[quote == '"'];
    if (*no_end_before && at < *no_end_before)
        return NULL;
    for (at++; at < lexer->end && *at != '\n'; at++) {
        if (*at == quote)
            return at + 1;
        if (*at == '\\' && at + 1 < lexer->end)
            at++;
    }
    *no_end_before = at;
    return NULL;
}

static const char *skip_number(const struct lexer *lexer, const char *at) {
    for (at++; at < lexer->end; at++) {
        char next = peek(lexer, at, 1);
        bool exponent = (*at | 0x20) == 'e' || (*at | 0x20) == 'p';
        if ((exponent && (next == '+' || next == '-')) || (*at == '\'' && is_word(next)))
            at++;
        else if (!is_word(*at) && *at != '.')
            break;
    }
    return at;
}

static const char *skip_ptx_word(const struct lexer *lexer, const char *at) {
    for (at++; at < lexer->end; at++) {
        if (*at == ':' && peek(lexer, at, 1) == ':')
            at++;
        else if (!is_word(*at) && *at != '$' && *at != '.')
            break;
    }
    return at;
}

static size_t punctuation_len(const struct lexer *lexer, const char *at) {
    char first = *at, second = peek(lexer, at, 1), third = peek(lexer, at, 2);
    switch (first) {
    case '<':
    case '>':
        if (second == first)
            return third == first || third == '=' ? 3 : 2;
        return second == '=' ? 2 : 1;
    case '.':
        return second == '.' && third == '.' ? 3 : 1;
    case ':':
    case '#':
        return second == first ? 2 : 1;
    case '-':
        return second == '>' || second == '-' || second == '=' ? 2 : 1;
    case '+':
    case '&':
    case '|':
        return second == first || second == '=' ? 2 : 1;
    case '*':
    case '/':
    case '%':
    case '^':
    case '=':
    case '!':
        return second == '=' ? 2 : 1;
    default:
        return 1;
    }
}

static bool starts_ptx_word(const struct lexer *lexer, const char *at) {
    return is_word(*at) || *at == '$' || ((*at == '.' || *at == '%') && is_word(peek(lexer, at, 1)));
}

static enum lexeme_kind scan(struct lexer *lexer, const char *at, const char **end) {
    if ((*end = skip_space(lexer, at)) != at)
        return LEXEME_SPACE;
    if (*at == '/' && (*end = skip_comment(lexer, at)))
        return LEXEME_COMMENT;
    if (*at == 'R' && (*end = skip_raw_string(lexer, at)))
        return LEXEME_STRING;
    if ((*at == '"' || *at == '\'') && (*end = skip_quoted(lexer, at)))
        return *at == '"' ? LEXEME_STRING : LEXEME_CHARACTER;
    if (char_is_digit(*at) || (*at == '.' && char_is_digit(peek(lexer, at, 1)))) {
        *end = skip_number(lexer, at);
        return LEXEME_NUMBER;
    }
    if (lexer->language == LANGUAGE_PTX && starts_ptx_word(lexer, at)) {
        *end = skip_ptx_word(lexer, at);
        return LEXEME_WORD;
    }
    if (is_word(*at)) {
        while (at < lexer->end && is_word(*at))
            at++;
        *end = at;
        return LEXEME_WORD;
    }
    *end = at + (lexer->language == LANGUAGE_PTX ? 1 : punctuation_len(lexer, at));
    return LEXEME_PUNCTUATION;
}

bool lexer_next(struct lexer *lexer, struct lexeme *lexeme) {
    if (lexer->at >= lexer->end)
        return false;
    const char *end;
    lexeme->kind = scan(lexer, lexer->at, &end);
    lexeme->len = (size_t)(end - lexer->at);
    lexer->at = end;
    return true;
}

size_t count_tokens(const char *text, size_t len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + len};
    size_t count = 0;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);)
        count += lexeme.kind > LEXEME_COMMENT;
    return count;
}

bool lexemes_would_fuse(char left, char right) {
    if (char_is_word(left) || left & 0x80)
        return char_is_word(right) || right & 0x80 || right == '"' || right == '\'' ||
               (right == '.' && char_is_digit(left));
    if (left == '.')
        return char_is_digit(right) || right == '.';
    char pair[] = {left, right};
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = pair, .end = pair + 2};
    struct lexeme lexeme;
    lexer_next(&lexer, &lexeme);
    return (lexeme.kind != LEXEME_SPACE && lexeme.len == 2 && !(left == '>' && right == '>')) ||
           (left == '/' && right == '*');
}

const char *directive_name(const char *hash, const char *end) {
    const char *name = hash + 1;
    while (name < end && (*name == ' ' || *name == '\t'))
        name++;
    return name;
}
