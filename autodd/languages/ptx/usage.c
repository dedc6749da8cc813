#include "autodd/languages/ptx/usage.h"

#include <ctype.h>
#include <string.h>

#include "common/base/alloc.h"

// The word of the declaration that a token refers to: "%r" for "%r12", "%v" for "%v.x".
static uint32_t declared_word(const struct pass_context *c, uint32_t t, const bool *is_family) {
    struct word name = token_text(c->tokens, t);
    const char *dot = memchr(name.text + 1, '.', name.len - 1);
    uint32_t len = dot ? (uint32_t)(dot - name.text) : name.len, stem = len;
    while (stem && isdigit((unsigned char)name.text[stem - 1]))
        stem--;
    uint32_t family = stem < len ? word_find(&c->tokens->table, name.text, stem) : 0;
    return is_family[family] ? family : dot ? word_find(&c->tokens->table, name.text, len) : c->at[t].word;
}

void ptx_usage_init(struct ptx_usage *usage, const struct pass_context *c) {
    size_t words = c->tokens->table.words.len;
    *usage = (struct ptx_usage){c, xcalloc(c->tokens->end, sizeof *usage->next),
                                xcalloc(words, sizeof *usage->first), xcalloc(c->tokens->end, 1)};
    bool *is_family = xcalloc(words, 1);
    FOR_STATEMENTS (statement, c) {
        if (!statement->name || statement->kind == PTX_INSTRUCTION)
            continue;
        usage->declares[statement->name] = true;
        is_family[c->at[statement->name].word] |= c->at[statement->name + 1].word == '<';
    }
    for (uint32_t t = c->tokens->end; --t;) {
        uint32_t word = c->at[t].kind == TOKEN_NAME && !ptx_is_directive(c->tokens, t)
                            ? declared_word(c, t, is_family)
                            : 0;
        usage->next[t] = word ? usage->first[word] : 0;
        usage->first[word] = t;
    }
    free(is_family);
}

void ptx_usage_release(struct ptx_usage *usage) {
    free(usage->next);
    free(usage->first);
    free(usage->declares);
}

uint32_t ptx_next_use(const struct ptx_usage *usage, uint32_t t, uint32_t end) {
    t = usage->next[t];
    return t < end && !usage->declares[t] ? t : 0;
}

bool ptx_is_used(const struct ptx_usage *usage, const struct ptx_statement *statement) {
    const struct pass_context *c = usage->c;
    if (!statement->name)
        return false;
    if (statement->kind == PTX_DECLARATION)
        return ptx_next_use(usage, statement->name, c->tokens->end) ||
               token_find(c->tokens, statement->name, statement->end, ',') < statement->end;
    // Labels and functions may be used before they are declared.
    int budget = 16;
    for (uint32_t t = usage->first[c->at[statement->name].word]; t; t = usage->next[t])
        if (!budget-- || (!usage->declares[t] && (t < statement->first || t >= statement->end)))
            return true;
    return false;
}

bool ptx_is_frozen(const struct pass_context *c, const struct ptx_statement *statement) {
    return unit_is_frozen(c->unit, c->at[statement->first].start, token_stop(c->tokens, statement->end - 1));
}
