#include "common/syntax/tokens.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

enum { TRAILING_BLANKS = 8 };

typedef VEC(struct token) token_vec;
typedef VEC(uint32_t) index_vec;

static bool ends_line(const char *space, size_t len) {
    for (size_t i = 0; i < len; i++) {
        if (space[i] == '\n')
            return true;
        if (space[i] == '\\')
            i += space[i + 1] == '\r' ? 2 : 1;
    }
    return false;
}

// Leaves the lexer after the last lexeme of the directive that is no space or comment.
static void skip_directive(struct lexer *lexer) {
    const char *end = lexer->at;
    for (struct lexeme lexeme; lexer_next(lexer, &lexeme);) {
        if (lexeme.kind == LEXEME_SPACE && ends_line(lexer->at - lexeme.len, lexeme.len))
            break;
        if (lexeme.kind > LEXEME_COMMENT)
            end = lexer->at;
    }
    lexer->at = end;
}

static enum token_kind kind_of(enum lexeme_kind kind, uint32_t word, enum lexer_language language) {
    if (kind == LEXEME_WORD)
        return language == LANGUAGE_CUDA && word_class(word) != WORD_FREE ? TOKEN_KEYWORD : TOKEN_NAME;
    return kind == LEXEME_NUMBER        ? TOKEN_NUMBER
           : kind == LEXEME_PUNCTUATION ? TOKEN_PUNCTUATION
                                        : TOKEN_STRING;
}

static void lex_all(struct tokens *tokens, enum lexer_language language, size_t len) {
    struct lexer lexer = {.language = language, .at = tokens->text, .end = tokens->text + len};
    token_vec list = {0};
    vec_reserve(&list, len / 4 + TRAILING_BLANKS);
    vec_push(&list, (struct token){0});
    struct token token = {.starts_line = true};
    bool in_launch = false;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *start = lexer.at - lexeme.len;
        if (lexeme.kind <= LEXEME_COMMENT) {
            token.follows_space = true;
            token.starts_line |= lexeme.kind == LEXEME_SPACE && ends_line(start, lexeme.len);
            continue;
        }
        bool is_directive = *start == '#' && token.starts_line;
        if (is_directive)
            skip_directive(&lexer);
        if (*start == '>' && lexeme.len > 1 && lexer.at[-1] == '>' && !(in_launch && lexeme.len == 3))
            lexer.at = start + 1;
        token.start = (uint32_t)(start - tokens->text);
        token.word = word_intern(&tokens->table, start, (size_t)(lexer.at - start));
        token.kind = is_directive ? TOKEN_DIRECTIVE : kind_of(lexeme.kind, token.word, language);
        if (token.word == KW_LAUNCH || token.word == KW_LAUNCH_END || token.word == ';')
            in_launch = token.word == KW_LAUNCH && vec_last(&list).word != KW_OPERATOR;
        vec_push(&list, token);
        token = (struct token){0};
    }
    tokens->end = (uint32_t)list.len;
    for (int i = 0; i < TRAILING_BLANKS; i++)
        vec_push(&list, (struct token){.start = (uint32_t)len, .starts_line = true});
    tokens->at = list.items;
}

// 1 to 4 for an opening bracket, the negative for its closing one, else 0. Stronger brackets rank higher.
static int bracket_rank(uint32_t word) {
    switch (word) {
    case KW_LAUNCH:
        return 1;
    case KW_LAUNCH_END:
        return -1;
    case '[':
        return 2;
    case ']':
        return -2;
    case '(':
        return 3;
    case ')':
        return -3;
    case '{':
        return 4;
    case '}':
        return -4;
    default:
        return 0;
    }
}

static void pair(struct token *at, uint32_t open, uint32_t close) {
    at[open].partner = close;
    at[close].partner = open;
}

// A closing bracket gives up weaker brackets that are still open, but never reaches past a stronger one.
static void match_brackets(struct tokens *tokens) {
    index_vec open = {0};
    for (uint32_t t = 1; t < tokens->end; t++) {
        int rank = bracket_rank(tokens->at[t].word);
        if (rank > 0)
            vec_push(&open, t);
        if (rank >= 0)
            continue;
        while (open.len && bracket_rank(tokens->at[vec_last(&open)].word) < -rank)
            open.len--;
        if (open.len && bracket_rank(tokens->at[vec_last(&open)].word) == -rank)
            pair(tokens->at, vec_pop(&open), t);
    }
    vec_release(&open);
}

static bool may_open_template(const struct token *less, const bool *names_type) {
    const struct token *before = less - 1;
    if (before->word == KW_TEMPLATE || word_class(before->word) == WORD_CAST)
        return true;
    if (before->word == ']' || (before->kind && before[-1].word == KW_OPERATOR) ||
        (before->word == ')' && before[-1].word == '(' && before[-2].word == KW_OPERATOR))
        return before->word != ']' || less[1].word == KW_CLASS || less[1].word == KW_TYPENAME;
    if (before->kind != TOKEN_NAME)
        return false;
    // Without the types, only the spacing tells "a < b" from "a<b>".
    bool spaced = less->follows_space && less[1].follows_space && !less[1].starts_line;
    return !spaced || names_type[before->word] || word_class(less[1].word) == WORD_TYPE ||
           less[1].word == KW_TYPENAME;
}

// Tells the end of "enable_if<a && b> c" from that of "a<b && c>d".
static bool looks_like_comparison(const struct token *greater) {
    bool operand_follows = greater[1].kind == TOKEN_NAME || greater[1].word == '(';
    return operand_follows && greater->follows_space == greater[1].follows_space && !greater[1].starts_line &&
           greater[1].word != '(';
}

// For each word, whether the text declares a class or an alias of that name. The caller frees it.
static bool *find_type_names(const struct tokens *tokens) {
    bool *names_type = xcalloc(tokens->table.words.len, sizeof *names_type);
    for (uint32_t t = 1; t < tokens->end; t++)
        if (tokens->at[t].word == KW_USING || tokens->at[t].word == KW_STRUCT ||
            tokens->at[t].word == KW_CLASS)
            names_type[tokens->at[t + 1].word] = true;
    return names_type;
}

static void match_angles(struct tokens *tokens) {
    bool *names_type = find_type_names(tokens);
    struct pending {
        uint32_t token;
        bool holds_logic;
    };
    VEC(struct pending) open = {0};
    struct token *at = tokens->at;
    for (uint32_t t = 1; t < tokens->end; t++) {
        uint32_t word = at[t].word;
        bool in_angle = open.len && at[vec_last(&open).token].word == '<';
        if (at[t].partner > t || (word == '<' && may_open_template(&at[t], names_type))) {
            vec_push(&open, (struct pending){t, false});
        } else if (at[t].partner) {
            while (open.len && vec_pop(&open).token != at[t].partner)
                continue;
        } else if (word == ';') {
            while (open.len && at[vec_last(&open).token].word == '<')
                open.len--;
        } else if (in_angle && (word == KW_AND || word == KW_OR || word == '?')) {
            vec_last(&open).holds_logic = true;
        } else if (in_angle && word == '>' && at[t - 1].word != KW_OPERATOR) {
            struct pending less = vec_pop(&open);
            if (at[t + 1].kind != TOKEN_NUMBER && !(less.holds_logic && looks_like_comparison(&at[t])))
                pair(at, less.token, t);
        }
    }
    vec_release(&open);
    free(names_type);
}

void tokens_read(struct tokens *tokens, enum lexer_language language, const char *text, size_t len) {
    *tokens = (struct tokens){.text = text};
    word_table_init(&tokens->table);
    lex_all(tokens, language, len);
    match_brackets(tokens);
    if (language == LANGUAGE_CUDA)
        match_angles(tokens);
}

void tokens_release(struct tokens *tokens) {
    free(tokens->at);
    word_table_release(&tokens->table);
}

bool token_is(const struct tokens *tokens, uint32_t t, const char *spelling) {
    struct word word = token_text(tokens, t);
    return strlen(spelling) == word.len && memcmp(word.text, spelling, word.len) == 0;
}

uint32_t token_find(const struct tokens *tokens, uint32_t t, uint32_t end, uint32_t word) {
    while (t < end && tokens->at[t].word != word)
        t = token_skip(tokens, t);
    return t < end ? t : end;
}

uint32_t token_at_offset(const struct tokens *tokens, uint32_t offset) {
    uint32_t low = 1, high = tokens->end;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (tokens->at[middle].start < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *directive_rest(const struct tokens *tokens, uint32_t t, const char *name) {
    if (tokens->at[t].kind != TOKEN_DIRECTIVE)
        return NULL;
    const char *end = tokens->text + token_stop(tokens, t),
               *at = directive_name(tokens->text + tokens->at[t].start, end);
    size_t len = strlen(name);
    if ((size_t)(end - at) < len || memcmp(at, name, len) != 0)
        return NULL;
    at += len;
    if (at < end && char_is_word(*at))
        return NULL;
    while (at < end && isblank((unsigned char)*at))
        at++;
    return at;
}
