// Edits that know no grammar, for text that the outline does not understand.
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/passes.h"

static bool is_stray_bracket(const struct token *token) {
    return !token->partner && word_is_one_of(token->word, "()[]{}");
}

static bool is_understood(const struct pass_context *c, uint32_t t) {
    uint32_t word = c->at[c->nodes[c->unit->owner[t]].head].word;
    return c->nodes[c->unit->owner[t]].kind != NODE_OTHER || word == KW_STATIC_ASSERT || word == KW_TEMPLATE;
}

// Where brackets do not match, no structure can be trusted.
static bool has_stray_brackets(const struct pass_context *c) {
    FOR_TOKENS (t, c)
        if (is_stray_bracket(&c->at[t]))
            return true;
    return false;
}

void propose_lines(struct pass_context *c) {
    bool is_broken = has_stray_brackets(c);
    for (uint32_t first = 1, end; first < c->tokens->end; first = end) {
        for (end = first + 1; !c->at[end].starts_line;)
            end++;
        if (!is_broken && is_understood(c, first))
            continue;
        propose_deletion(c, first, end, 0.3f);
    }
}

// Taking one of these from well-formed code may leave it well-formed.
static bool may_be_optional(const struct pass_context *c, uint32_t t) {
    const struct token *token = &c->at[t];
    if (token->partner > t)
        return t != c->nodes[c->unit->owner[t]].body && t != c->nodes[c->unit->owner[t]].parameters &&
               t != c->nodes[c->unit->owner[t]].header;
    if (token->kind == TOKEN_NAME)
        return token[1].kind == TOKEN_NAME ? token[2].kind == TOKEN_NAME || token[-1].kind == TOKEN_KEYWORD
                                           : token[1].word == KW_SCOPE;
    return token->word == KW_RETURN || token->word == KW_ELSE ||
           (token->word == KW_SCOPE && !ends_operand(c->tokens, t - 1)) ||
           (token->word == ';' && (token[-1].word == ';' || token[-1].word == '{'));
}

void propose_tokens(struct pass_context *c) {
    bool is_broken = has_stray_brackets(c);
    FOR_TOKENS (t, c) {
        bool is_optional = may_be_optional(c, t);
        if (!is_optional && !is_broken && is_understood(c, t))
            continue;
        uint32_t end = token_skip(c->tokens, t);
        propose_deletion(
            c, t, end + (is_optional && c->at[t].kind == TOKEN_NAME && c->at[end].word == KW_SCOPE), 0.1f);
    }
}

void propose_stub_files(struct pass_context *c) {
    for (size_t i = 0; c->files_need_code && i < c->unit->parts.len; i++) {
        struct span bytes = c->unit->parts.items[i];
        if (cuda_is_header(c->unit->candidate->files.items[i]->name))
            continue;
        draft_replace_bytes(c, bytes.first, bytes.end, "struct s;\n");
        draft_emit(c, 0, i, 0.5f);
    }
}

void propose_comments(struct pass_context *c) {
    struct lexer lexer = {
        .language = c->unit->language, .at = c->unit->text, .end = c->unit->text + c->unit->len};
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        uint32_t end = (uint32_t)(lexer.at - c->unit->text), start = end - (uint32_t)lexeme.len;
        if (lexeme.kind == LEXEME_COMMENT && !unit_is_frozen(c->unit, start, end))
            draft_replace_bytes(c, start, end, "");
    }
    draft_emit(c, 0, 0, 0.99f);
}
