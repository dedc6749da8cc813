#include "autodd/languages/python/analysis/lexer.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

enum { MAX_NESTED_STRINGS = 20 };

static bool is_letter(char c) {
    return char_is_word(c) || (unsigned char)c >= 0x80;
}

uint32_t py_word_length(const char *text) {
    uint32_t len = 0;
    while (is_letter(text[len]))
        len++;
    return len;
}

bool py_would_fuse(char left, char right) {
    return is_letter(left) && is_letter(right);
}

static bool looks_at(const struct py_lexer *lexer, const char *text) {
    return bytes_start_with(lexer->text + lexer->at, lexer->end - lexer->at, text);
}

static char peek(const struct py_lexer *lexer, uint32_t ahead) {
    return lexer->at + ahead < lexer->end ? lexer->text[lexer->at + ahead] : '\0';
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

// Starts at the quote. The fields of an f-string may hold strings in the same quotes.
static void skip_string(struct py_lexer *lexer, bool formatted, int nesting) {
    char quote = peek(lexer, 0);
    bool triple = peek(lexer, 1) == quote && peek(lexer, 2) == quote, in_format = false;
    const char closer[] = {quote, triple ? quote : '\0', quote, '\0'};
    lexer->at += (uint32_t)strlen(closer);
    for (int braces = 0; lexer->at < lexer->end;) {
        char c = peek(lexer, 0), next = peek(lexer, 1);
        if (braces && !in_format && is_quote(c) && nesting < MAX_NESTED_STRINGS) {
            skip_string(lexer, false, nesting + 1);
        } else if (looks_at(lexer, closer)) {
            lexer->at += (uint32_t)strlen(closer);
            return;
        } else if (c == '\n' && !triple && !braces) {
            return;
        } else if ((c == '\\' && next && next != '{') || (c == '{' && next == '{' && !braces)) {
            lexer->at += 2 + (next == '\r' && peek(lexer, 2) == '\n');
        } else {
            braces += formatted * ((c == '{') - (c == '}' && braces));
            in_format = braces && (c == ':' || (in_format && c != '{' && c != ']'));
            lexer->at++;
        }
    }
}

static void skip_number(struct py_lexer *lexer) {
    bool hex = looks_at(lexer, "0x") || looks_at(lexer, "0X"), dotted = false;
    for (char c; char_is_word(c = peek(lexer, 0)) || (c == '.' && !dotted); lexer->at++) {
        dotted |= c == '.';
        lexer->at += !hex && (c == 'e' || c == 'E') && (peek(lexer, 1) == '-' || peek(lexer, 1) == '+');
    }
}

static void skip_operator(struct py_lexer *lexer) {
    static const char *const longer[] = {"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "->"};
    char c = peek(lexer, 0);
    for (size_t i = 0; i < COUNT_OF(longer); i++) {
        if (c == longer[i][0] && looks_at(lexer, longer[i])) {
            lexer->at += (uint32_t)strlen(longer[i]);
            return;
        }
    }
    lexer->depth += (c == '(' || c == '[' || c == '{') - (lexer->depth && (c == ')' || c == ']' || c == '}'));
    lexer->at += 1 + (peek(lexer, 1) == '=' && strchr("+-*/%&|^@<>=!:", c));
}

static void skip_space(struct py_lexer *lexer) {
    if (looks_at(lexer, "\xef\xbb\xbf"))
        lexer->at += 3;
    for (; lexer->at < lexer->end; lexer->at++) {
        if (looks_at(lexer, "\\\n") || looks_at(lexer, "\\\r\n"))
            lexer->at += 1 + (peek(lexer, 1) == '\r');
        else if (peek(lexer, 0) == '\n')
            lexer->inside_line &= lexer->depth > 0;
        else if (!isspace((unsigned char)peek(lexer, 0)))
            return;
    }
}

static enum py_token_kind skip_token(struct py_lexer *lexer) {
    char c = peek(lexer, 0);
    if (c == '#') {
        while (lexer->at < lexer->end && !looks_at(lexer, "\n") && !looks_at(lexer, "\r\n"))
            lexer->at++;
        return PY_COMMENT;
    }
    if (char_is_digit(c) || (c == '.' && char_is_digit(peek(lexer, 1)))) {
        skip_number(lexer);
        return PY_NUMBER;
    }
    uint32_t len = 0;
    bool is_prefix = true, formatted = false;
    for (; is_letter(c = peek(lexer, len)); len++) {
        is_prefix &= len < 2 && strchr("rbuftRBUFT", c);
        formatted |= strchr("ftFT", c) != NULL;
    }
    lexer->at += len;
    if (is_prefix && is_quote(c)) {
        skip_string(lexer, formatted, 0);
        return PY_STRING;
    }
    if (len)
        return PY_WORD;
    skip_operator(lexer);
    return PY_OPERATOR;
}

bool py_lex(struct py_lexer *lexer, struct py_token *token) {
    skip_space(lexer);
    if (lexer->at >= lexer->end)
        return false;
    *token = (struct py_token){.start = lexer->at, .starts_line = !lexer->inside_line};
    token->kind = skip_token(lexer);
    token->end = lexer->at;
    lexer->inside_line = true;
    return true;
}

size_t py_count_tokens(const char *text, size_t len) {
    struct py_lexer lexer = {.text = text, .end = (uint32_t)len};
    size_t count = 0;
    for (struct py_token token; py_lex(&lexer, &token);)
        count += token.kind != PY_COMMENT;
    return count;
}
