// Shrinks asm statements: their instructions, and their operands with the renumbering that takes.
#include <ctype.h>
#include <string.h>

#include "autodd/languages/cuda/passes.h"

// Removing one operand rewrites the whole text, so their product is bounded.
enum { MAX_RENUMBERING = 1 << 20 };

struct assembly {
    struct span strings;
    span_vec operands;
    uint32_t close;
};

static bool read_assembly(const struct pass_context *c, uint32_t t, struct assembly *assembly) {
    if (!word_is_asm(c->at[t].word))
        return false;
    while (word_class(c->at[++t].word) == WORD_SPECIFIER)
        continue;
    if (!token_opens(c->tokens, t, '('))
        return false;
    assembly->close = c->at[t].partner;
    assembly->strings.first = ++t;
    while (c->at[t].kind == TOKEN_STRING && *token_text(c->tokens, t).text == '"')
        t++;
    assembly->strings.end = t;
    for (assembly->operands.len = 0; t < assembly->close; t = token_skip(c->tokens, t))
        if (c->at[t].kind == TOKEN_STRING && token_opens(c->tokens, t + 1, '('))
            vec_push(&assembly->operands, (struct span){t, token_skip(c->tokens, t + 1)});
    return assembly->strings.end > assembly->strings.first;
}

// The strings joined, with references to operands [first, end) turned into the nearest other one.
static const char *renumbered(struct pass_context *c, const struct assembly *assembly, size_t first,
                              size_t end) {
    struct strbuf text = {0};
    for (uint32_t t = assembly->strings.first; t < assembly->strings.end; t++) {
        struct word word = token_text(c->tokens, t);
        for (const char *at = word.text + 1, *stop = word.text + word.len - 1; at < stop;) {
            bool is_reference = *at == '%' && isdigit((unsigned char)at[1]);
            size_t plain = *at == '%' && at[1] == '%' ? 2 : 1;
            strbuf_add(&text, at, plain);
            at += plain;
            if (!is_reference)
                continue;
            char *past;
            size_t number = strtoul(at, &past, 10);
            strbuf_addf(&text, "%zu",
                        number >= end     ? number - (end - first)
                        : number >= first ? first - !!first
                                          : number);
            at = past;
        }
    }
    const char *quoted = text_format(c, "\"%s\"", strbuf_text(&text));
    strbuf_release(&text);
    return quoted;
}

static void propose_without(struct pass_context *c, const struct assembly *assembly, size_t first, size_t end,
                            float prior) {
    draft_replace(c, assembly->strings.first, assembly->strings.end, renumbered(c, assembly, first, end));
    for (size_t i = first; i < end; i++)
        draft_delete_item(c, assembly->operands.items[i].first, assembly->operands.items[i].end);
    draft_emit_alone(c, first < end ? assembly->operands.items[first].first : assembly->strings.first,
                     end - first, prior);
}

// Each run of operands with one constraint shrinks to its first, or to half; then they go one by one.
static void propose_operands(struct pass_context *c, const struct assembly *assembly) {
    const struct span *operands = assembly->operands.items;
    size_t count = assembly->operands.len;
    if (count * (c->at[assembly->strings.end].start - c->at[assembly->strings.first].start) > MAX_RENUMBERING)
        return;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && c->at[operands[end].first].word == c->at[operands[first].first].word;)
            end++;
        if (end - first > 2)
            propose_without(c, assembly, first + 1, end, 0.5f);
        if (end - first > 4)
            propose_without(c, assembly, (first + end) / 2, end, 0.4f);
    }
    for (size_t i = 0; i < count; i++)
        propose_without(c, assembly, i, i + 1, 0.3f);
}

static void propose_instructions(struct pass_context *c, uint32_t t) {
    uint32_t start = c->at[t].start + 1, stop = token_stop(c->tokens, t) - 1;
    const char *text = c->unit->text;
    for (uint32_t at = start; at < stop; at++) {
        bool ends_line = text[at] == 'n' && text[at - 1] == '\\';
        if (text[at] != ';' && !ends_line)
            continue;
        const char *instruction = text_format(c, "%.*s", (int)(at + 1 - start), text + start);
        draft_replace_bytes(c, start, at + 1, "");
        draft_emit(c, t, hash_text(instruction), strpbrk(instruction, "{}") && ends_line ? 0.1f : 0.4f);
        start = at + 1;
    }
}

void propose_inline_asm(struct pass_context *c) {
    struct assembly assembly = {0};
    FOR_TOKENS (t, c) {
        if (!read_assembly(c, t, &assembly))
            continue;
        propose_operands(c, &assembly);
        if (assembly.strings.end - assembly.strings.first > 1)
            propose_without(c, &assembly, 0, 0, 0.97f);
        for (uint32_t string = assembly.strings.first; string < assembly.strings.end; string++)
            propose_instructions(c, string);
        // Clobbers, and colons with nothing after them.
        uint32_t end = assembly.operands.len ? vec_last(&assembly.operands).end : assembly.strings.end;
        propose_deletion(c, end, assembly.close, 0.7f);
        t = assembly.close;
    }
    vec_release(&assembly.operands);
}
